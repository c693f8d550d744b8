// The files of a git folder that a checkout gets copies of: git's own, and what tools keep there.

import { copyFileSync, mkdirSync, readdirSync, type Stats, statSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesIn } from "../../config/paths.ts";
import { MB } from "../../text/format.ts";
import { unlessUnreadable } from "../folders.ts";
import { USERS_INDEX } from "./records.ts";
import type { SourceRepository } from "./source-repositories.ts";

/** History, what leads back to the user's folders, and the state of a command that is under way. */
const NOT_COPIED =
  /^(objects|lfs|refs|packed-refs|reftable|logs|modules|worktrees|commondir|gitdir|locked|config(\.worktree)?|index|sharedindex\..*|rebase-.*|sequencer|gc\..*|fsmonitor--.*|.*\.lock|[A-Z_]+|pi-delegate.*)$/;
/** Keys and settings are small. A tool's folder that is larger is a cache or a store. */
const MOST_TOOL_FILES = 200;
const MOST_TOOL_BYTES = 8 * MB;

/** Links are followed, so that nothing is written through a copy. */
function* filesAt(folder: string, name: string): Generator<[string, Stats]> {
  const stats = unlessUnreadable(() => statSync(join(folder, name)));
  if (stats?.isFile() && !name.endsWith(".sample")) yield [name, stats];
  if (!stats?.isDirectory()) return;
  for (const entry of unlessUnreadable(() => readdirSync(join(folder, name))) ?? [])
    yield* filesAt(folder, join(name, entry));
}

function smallFilesAt(folder: string, name: string): string[] {
  const files: string[] = [];
  let bytes = 0;
  for (const [file, { size }] of filesAt(folder, name)) {
    bytes += size;
    if (files.push(file) > MOST_TOOL_FILES || bytes > MOST_TOOL_BYTES) return [];
  }
  return files;
}

/** Builds watch the time of HEAD, and git distrusts an entry that is as young as its index. */
export function copyTime(from: string, to: string): void {
  unlessUnreadable(() => {
    const { atimeMs, mtimeMs } = statSync(from);
    utimesSync(to, atimeMs / 1000, mtimeMs / 1000);
  });
}

function copyWithTime(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  unlessUnreadable(() => {
    // Read first, so that a file that is replaced meanwhile seems older and not younger.
    const { atimeMs, mtimeMs } = statSync(from);
    copyFileSync(from, to);
    utimesSync(to, atimeMs / 1000, mtimeMs / 1000);
  });
}

export function copyGitFiles({ gitDir, commonDir }: SourceRepository, own: string): void {
  for (const folder of new Set([commonDir, gitDir])) {
    // Another worktree's sparse patterns are not this one's.
    const isWanted = (file: string): boolean =>
      folder === gitDir || file !== "info/sparse-checkout";
    const files = namesIn(folder)
      .filter((name) => !NOT_COPIED.test(name))
      .flatMap((name) => smallFilesAt(folder, name));
    for (const file of files.filter(isWanted)) copyWithTime(join(folder, file), join(own, file));
  }

  const splitIndexes = namesIn(gitDir).filter((name) => name.startsWith("sharedindex."));
  for (const name of ["index", ...splitIndexes]) copyWithTime(join(gitDir, name), join(own, name));
  copyWithTime(join(own, "index"), join(own, USERS_INDEX));
}
