// The operations of git that stop halfway and wait for the user.

import { statSync } from "node:fs";
import { join } from "node:path";
import type { Repository } from "./repository.ts";

/** A rebase leaves the marks of a cherry-pick as it goes, so it comes first. */
const MARKS = [
  ["rebase", "rebase-merge"],
  ["rebase", "rebase-apply"],
  ["cherry-pick or revert", "sequencer"],
  ["merge", "MERGE_HEAD"],
  ["cherry-pick", "CHERRY_PICK_HEAD"],
  ["revert", "REVERT_HEAD"],
] as const;
const BISECT = ["bisect", "BISECT_START"] as const;

export interface Operation {
  name: string;
  since: number;
}

export function operationsUnderWay({ gitDir }: Repository): Operation[] {
  const found = ([name, mark]: readonly [string, string]): Operation[] => {
    const stats = statSync(join(gitDir, mark), { throwIfNoEntry: false });
    // Some disks do not say when a file was made.
    return stats ? [{ name, since: stats.birthtimeMs || stats.mtimeMs }] : [];
  };
  return [...MARKS.flatMap(found).slice(0, 1), ...found(BISECT)];
}
