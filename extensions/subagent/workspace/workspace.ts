// Where a run works, and what becomes of its changes.

import type { Access } from "../checkout/access.ts";
import type { Note } from "../protocol/notes.ts";
import type { Collected, WorkspaceEvent } from "./collected.ts";
import type { Isolated } from "./isolated.ts";

export interface Workspace {
  readonly access: Access;
  /** Set for a run in a checkout. In the user's own tree, there is nothing to set up or to land. */
  readonly isolated?: Isolated;
  /** Call before each attempt. */
  beforeAttempt(): void;
  observe(event: WorkspaceEvent): void;
  /** Writes the patch of what this round has changed so far. Absent where nothing is tracked. */
  writeEdits?(file: string): Promise<void>;
  /** Call once at the end, whatever became of the run. `named` are the files that its tools edited. */
  collect(named: string[]): Promise<Collected>;
}

/** For a run that cannot write, or that works outside any repository. */
export function untracked(notes: Note[] = []): Workspace {
  return {
    access: { prefix: [] },
    beforeAttempt: () => {},
    observe: () => {},
    collect: async () => ({ notes }),
  };
}
