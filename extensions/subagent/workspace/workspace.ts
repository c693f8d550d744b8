// Where a run works, and what becomes of its changes.

import type { Access } from "../checkout/access.ts";
import type { Drift } from "../checkout/git/drift.ts";
import type { Commands, Judge } from "../checkout/verifier.ts";
import type { ChildEvent } from "../drivers/driver.ts";
import type { Note } from "../protocol/notes.ts";
import type { Changes } from "../protocol/result.ts";

export interface Collected {
  changes?: Changes;
  /** Absolute paths. Unset if the workspace knows no more than the child's tool calls told. */
  files?: string[];
  notes: Note[];
}

export type { Commands, Judge };

export interface Workspace {
  readonly access: Access;
  /** Files that the child is handed with conflict markers in them. */
  readonly conflicts: string[];
  /** Set while the child has left the commit that it started from, or put the user's work away. */
  readonly drift?: Drift;
  /** Runs `setup` for the first time. Only a checkout has this. */
  setUp?(setup: Judge): Promise<void>;
  /** Call before each attempt. */
  beforeAttempt(): void;
  observe(event: ChildEvent | { type: "replied" }): void;
  /**
   * Lands a finished attempt's changes, where they are to land, and calls `onAccepted` in the same
   * tick. It does neither if a command fails, or if it leaves `conflicts` or `drift` to be mended.
   */
  accept(onAccepted: () => void, commands: Commands): Promise<void>;
  /** Call once at the end, whatever became of the run. `named` are the files that its tools edited. */
  collect(named: string[]): Promise<Collected>;
}

export async function acceptInPlace(onAccepted: () => void, { verify }: Commands): Promise<void> {
  if (!verify || (await verify())) onAccepted();
}

/** For a run that cannot write, or that works outside any repository. */
export function untracked(notes: Note[] = []): Workspace {
  return {
    access: { prefix: [] },
    conflicts: [],
    beforeAttempt: () => {},
    observe: () => {},
    accept: acceptInPlace,
    collect: async () => ({ notes }),
  };
}
