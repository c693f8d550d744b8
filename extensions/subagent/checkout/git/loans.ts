// What was lent to a checkout's repositories, written down where the child's git does not reach.

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GitOptions, git } from "../../git/git.ts";

export interface CheckoutPaths {
  dir: string;
  folder: string;
}

/** One repository in a checkout. Paths are relative to the checkout's folder, which recovery moves. */
export interface Loan {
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

/** In a lent git folder: the user's index, whatever the child does to its own. */
export const LENT_INDEX = "lent-index";
/** In a lent git folder: the settings that differ from the user's. */
export const OVERRIDES_FILE = "lent-overrides";

const loansFile = ({ dir }: CheckoutPaths): string => join(dir, "loans.json");

export function writeLoans(checkout: CheckoutPaths, loans: Loan[]): void {
  const file = loansFile(checkout);
  writeFileSync(`${file}.new`, JSON.stringify(loans));
  renameSync(`${file}.new`, file);
}

/** Without those that the child removed, or replaced with a repository of its own. */
export function readLoans(checkout: CheckoutPaths): Loan[] {
  const file = loansFile(checkout);
  const loans: Loan[] = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
  return loans.filter(({ gitDir }) =>
    ["HEAD", OVERRIDES_FILE].every((name) => existsSync(join(checkout.folder, gitDir, name))),
  );
}

/** It names the git folder, as a `.git` file that was just copied still leads to the user's. */
export function lentGit(
  { folder }: CheckoutPaths,
  { workTree, gitDir }: Loan,
  args: string[],
  options: Omit<GitOptions, "cwd"> = {},
): Promise<string> {
  // A switch to another branch can take a submodule's folder away.
  const cwd = existsSync(join(folder, workTree)) ? join(folder, workTree) : folder;
  const env = { GIT_DIR: join(folder, gitDir), GIT_WORK_TREE: cwd, ...options.env };
  return git(args, { ...options, cwd, env });
}
