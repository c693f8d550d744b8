import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { refOf, withoutHooks } from "../../git/branches.ts";
import { rawName } from "../../git/git.ts";
import {
  type CheckoutPaths,
  gitInCopy,
  readRecords,
  USERS_INDEX,
  writeRecords,
} from "./records.ts";

/**
 * Puts a checkout's own repository on a branch with nothing staged, as if it had begun there. So
 * `git status` and `git diff` show a child only its own work. The files are the caller's to change.
 */
export async function switchToBranch(
  checkout: CheckoutPaths,
  branch: string,
  commit: string,
): Promise<void> {
  const [project, ...nested] = readRecords(checkout);
  if (!project) return;
  const gitDir = join(checkout.folder, project.gitDir);
  const ref = refOf(branch);

  // Through git, these would leave a reflog, which is taken for the child's doing.
  mkdirSync(dirname(join(gitDir, ref)), { recursive: true });
  writeFileSync(join(gitDir, ref), `${commit}\n`);
  writeFileSync(join(gitDir, "HEAD"), `ref: ${ref}\n`);

  const options = await withoutHooks(checkout.folder);
  const read = ["read-tree", "--reset", "--no-recurse-submodules", commit];
  await gitInCopy(checkout, project, [...options, ...read]);
  copyFileSync(join(gitDir, "index"), join(gitDir, USERS_INDEX));

  const known = [...project.known, commit];
  writeRecords(checkout, [{ ...project, branch: rawName(ref), commit, known }, ...nested]);
}
