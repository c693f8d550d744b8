// How each repository in a checkout began, written down where the child's git does not reach.

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GitOptions, git } from "../../git/git.ts";

export interface CheckoutPaths {
  dir: string;
  folder: string;
}

/** One repository in a checkout. Paths are relative to the checkout's folder, which recovery moves. */
export interface RepositoryRecord {
  /** Empty for the project itself. */
  workTree: string;
  gitDir: string;
  /** The full name. Absent where HEAD is detached. */
  branch?: string;
  /** Absent before the first commit. */
  commit?: string;
  /** The commits that were there before the child. */
  known: string[];
}

/** In a copy's git folder: the user's index, whatever the child does to its own. */
export const USERS_INDEX = "users-index";
/** In a copy's git folder: the settings that differ from the user's. */
export const OVERRIDES_FILE = "checkout-overrides";

const recordsFile = ({ dir }: CheckoutPaths): string => join(dir, "repositories.json");

export function writeRecords(checkout: CheckoutPaths, records: RepositoryRecord[]): void {
  const file = recordsFile(checkout);
  writeFileSync(`${file}.new`, JSON.stringify(records));
  renameSync(`${file}.new`, file);
}

/** Without those that the child removed, or replaced with a repository of its own. */
export function readRecords(checkout: CheckoutPaths): RepositoryRecord[] {
  const file = recordsFile(checkout);
  const records: RepositoryRecord[] = existsSync(file)
    ? JSON.parse(readFileSync(file, "utf8"))
    : [];
  return records.filter(({ gitDir }) =>
    ["HEAD", OVERRIDES_FILE].every((name) => existsSync(join(checkout.folder, gitDir, name))),
  );
}

/** It names the git folder, as a `.git` file that was just copied still leads to the user's. */
export function gitInCopy(
  { folder }: CheckoutPaths,
  { workTree, gitDir }: RepositoryRecord,
  args: string[],
  options: Omit<GitOptions, "cwd"> = {},
): Promise<string> {
  // A switch to another branch can take a submodule's folder away.
  const cwd = existsSync(join(folder, workTree)) ? join(folder, workTree) : folder;
  const env = { GIT_DIR: join(folder, gitDir), GIT_WORK_TREE: cwd, ...options.env };
  return git(args, { ...options, cwd, env });
}
