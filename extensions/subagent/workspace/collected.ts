import type { ChildEvent } from "../drivers/driver.ts";
import type { Note } from "../protocol/notes.ts";
import type { Changes } from "../protocol/result.ts";

export type WorkspaceEvent = ChildEvent | { type: "replied" };

/** What a workspace has to say when its run ends. */
export interface Collected {
  changes?: Changes;
  /** Absolute paths. Unset if the workspace knows no more than the child's tool calls told. */
  files?: string[];
  notes: Note[];
}
