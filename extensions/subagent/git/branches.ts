// The branches of the user's repository: where they are, who has them checked out, and moving one.

import { readFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { namesIn } from "../config/paths.ts";
import { git, gitSync, shownName, splitNames, withSettings } from "./git.ts";
import type { Repository } from "./repository.ts";

/** In a git folder, these name the branches that a rebase or bisect will come back to, or move. */
const CLAIMS = [
  "rebase-merge/head-name",
  "rebase-merge/update-refs",
  "rebase-apply/head-name",
  "BISECT_START",
];

export const refOf = (branch: string): string => `refs/heads/${branch}`;

/** Options that keep every hook from running: those in a folder, and those that settings name. */
export async function withoutHooks(root: string): Promise<string[]> {
  const list = ["config", "-z", "--name-only", "--get-regexp", "^hook\\..+\\.event$"];
  const keys = splitNames(shownName(await git(list, { cwd: root, mayDisagree: true })));
  const disabled = keys.map((key) => key.replace(/event$/, "enabled=false"));
  return withSettings([`core.hooksPath=${devNull}`, ...disabled]);
}

/** The commit that `HEAD` or a full ref stands for, if any. */
export async function commitOf(root: string, ref: string): Promise<string | undefined> {
  const ask = ["rev-parse", "--quiet", "--verify", `${ref}^{commit}`];
  return (await git(ask, { cwd: root, mayDisagree: true })).trim() || undefined;
}

function linesIn(file: string): string[] {
  try {
    return readFileSync(file, "utf8").split("\n");
  } catch {
    return [];
  }
}

/** Why the branch must not move now, if a worktree is on it. Its files would no longer fit. */
export async function objectionToMoving(
  { root, commonDir }: Repository,
  branch: string,
): Promise<string | undefined> {
  const list = await git(["worktree", "list", "--porcelain", "-z"], { cwd: root });
  const worktrees = shownName(list).split("\0\0").map(splitNames);
  const [holder] = worktrees.find((facts) => facts.includes(`branch ${refOf(branch)}`)) ?? [];
  if (holder) return `the branch ${branch} is checked out in ${holder.slice("worktree ".length)}`;

  const linked = join(commonDir, "worktrees");
  const gitDirs = [commonDir, ...namesIn(linked).map((name) => join(linked, name))];
  const claimed = gitDirs.flatMap((dir) => CLAIMS.flatMap((file) => linesIn(join(dir, file))));
  return claimed.includes(branch) || claimed.includes(refOf(branch))
    ? `the branch ${branch} is checked out for a rebase or bisect`
    : undefined;
}

export interface BranchMove {
  root: string;
  branch: string;
  /** Empty for a new branch. */
  from: string;
  to: string;
}

/** Throws unless the branch is still at `from`. It is over in the tick in which it begins. */
export function moveBranch(move: BranchMove, reason: string, options: string[]): void {
  const { root, branch, from, to } = move;
  const update = ["update-ref", "--no-deref", "-m", `pi-delegate: ${reason}`];
  gitSync([...options, ...update, refOf(branch), to, from], { cwd: root });
}

export async function isOnBranch(root: string, branch: string, commit: string): Promise<boolean> {
  const list = ["for-each-ref", "--format=%(refname)", `--contains=${commit}`, refOf(branch)];
  return (await git(list, { cwd: root })) !== "";
}
