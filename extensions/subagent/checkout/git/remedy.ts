// A script that takes a checkout back to where its child started, with the child's own edits.
// No one git command does that from every state, least of all after a stash was dropped.

import { writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { shownName } from "../../git/git.ts";
import { reversed, type ShadowRepository, type Tree } from "../../git/shadow-repository.ts";
import { commandLine, quote } from "../../text/shell.ts";
import { type CheckoutPaths, type RepositoryRecord, USERS_INDEX } from "./records.ts";
import { SETTLED_STASHES } from "./reflog.ts";

function restoreRepository(folder: string, record: RepositoryRecord): string[] {
  const { workTree, gitDir, branch, commit } = record;
  const entry = quote(join(folder, workTree, ".git"));
  const pointer = quote(`gitdir: ${relative(workTree, gitDir)}`);
  const ref = branch && shownName(branch);
  const git = (...args: string[]): string => commandLine(["git", "--git-dir=.", ...args]);
  const head = ref
    ? [
        commit ? git("update-ref", ref, commit) : git("update-ref", "-d", ref),
        git("symbolic-ref", "HEAD", ref),
      ]
    : [git("update-ref", "--no-deref", "HEAD", commit ?? "")];

  return [
    `cd ${quote(join(folder, gitDir))}`,
    ...head,
    // A switch to a branch without this submodule takes its `.git` file away.
    `if [ ! -e ${entry} ]; then printf '%s\\n' ${pointer} > ${entry}; fi`,
    `if [ -f ${USERS_INDEX} ]; then cp -p ${USERS_INDEX} index; else rm -f index; fi`,
    // What the child does from here on is judged afresh.
    "rm -rf logs/HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply sequencer",
    `if [ -f logs/refs/stash ]; then cp logs/refs/stash ${SETTLED_STASHES}; fi`,
  ];
}

/** Returns the command that runs it. */
export async function writeRemedy(
  shadow: ShadowRepository,
  { dir, folder }: CheckoutPaths,
  records: RepositoryRecord[],
  { from, to }: { from: Tree; to: Tree },
): Promise<string> {
  // Trees of only the files that differ, so that all others keep their times.
  const changes = await shadow.compare(from, to);
  const empty = (await shadow.git(["mktree"])).trim();
  const [wrong, right] = await Promise.all([
    shadow.withChanges(empty, reversed(changes)),
    shadow.withChanges(empty, changes),
  ]);

  // Through the shadow repository, no filter or line-ending rule has a say.
  const inShadow = (...args: string[]): string =>
    commandLine([
      ...["env", `GIT_INDEX_FILE=${join(dir, "put-right.index")}`],
      ...["git", `--git-dir=${shadow.dir}`, "--work-tree=.", ...args],
    ]);
  const script = join(dir, "put-right.sh");
  const lines = [
    "set -e",
    `cd ${quote(folder)}`,
    inShadow("read-tree", wrong),
    inShadow("read-tree", "--reset", "-u", "--no-recurse-submodules", right),
    ...records.flatMap((record) => restoreRepository(folder, record)),
    "echo 'You are back where you started, with your own edits.'",
  ];
  writeFileSync(script, `${lines.join("\n")}\n`);
  return commandLine(["sh", script]);
}
