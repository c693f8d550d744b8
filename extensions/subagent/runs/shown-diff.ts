import { copyFileSync, readFileSync, statSync } from "node:fs";
import type { ShownDiff } from "../briefing/acceptance.ts";
import { findChangeSet, patchPath } from "../landing/change-store.ts";
import { KB } from "../text/format.ts";
import type { Run } from "./run.ts";

/** The most of a diff, or of all rivals' diffs, that goes into a message. */
export const MOST_DIFF_BYTES = 48 * KB;

/** A run's stored changes, for a reviewer or a judge. What is too large is copied to `file`, and never cut. */
export function shownDiff(run: Run, file: string, most = MOST_DIFF_BYTES): ShownDiff | undefined {
  const set = findChangeSet(run.changeSetName);
  if (!set) return undefined;
  const path = patchPath(set);
  if (statSync(path).size <= most) return { patch: readFileSync(path, "utf8") };

  copyFileSync(path, file);
  return { file, files: set.files.length, added: set.added, removed: set.removed };
}
