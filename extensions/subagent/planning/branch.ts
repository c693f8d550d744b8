// Whether a call may land on the branch that it names.

import { realpathSync } from "node:fs";
import { repositoryAbove } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import { commitOf, objectionToMoving, refOf } from "../git/branches.ts";
import { git, shownName } from "../git/git.ts";
import { findRepository } from "../git/repository.ts";
import { canWrite, objectionToLanding } from "../protocol/permissions.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { permissionsFor } from "./permissions.ts";
import type { PlanningContext } from "./plan.ts";
import type { Task } from "./tasks.ts";

/** git takes these as the name of a ref, and elsewhere for an option, the current commit or a full ref. */
const MISLEADING_NAME = /^(-|refs\/|@$|HEAD$)/;

async function objectionToName(root: string, branch: string): Promise<string | undefined> {
  const ref = refOf(branch);
  const isValid = await git(["check-ref-format", ref], { cwd: root }).then(
    () => !MISLEADING_NAME.test(branch),
    () => false,
  );
  if (!isValid) return "that is no valid name for a branch";

  const list = ["for-each-ref", "--format=%(refname:lstrip=2) %(symref)", "refs/heads"];
  const lines = shownName(await git(list, { cwd: root })).split("\n");
  const branches = new Map(lines.map((line) => line.split(" ") as [string, string]));
  if (branches.get(branch)) return `it only stands for ${branches.get(branch)}`;
  if (branches.has(branch)) return undefined;

  // Branches are files, and a disk may ignore the case of their names.
  const asFolder = (name: string): string => `${name.normalize().toLowerCase()}/`;
  const clash = [...branches.keys()].find(
    (other) =>
      asFolder(other).startsWith(asFolder(branch)) || asFolder(branch).startsWith(asFolder(other)),
  );
  if (clash) return `it cannot exist beside the branch ${clash}`;
  return (await commitOf(root, "HEAD")) ? undefined : "there is no commit yet for it to start at";
}

async function objectionToCommitting(root: string): Promise<string | undefined> {
  const roles = ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"];
  return Promise.all(roles.map((role) => git(["var", role], { cwd: root }))).then(
    () => undefined,
    () => "git does not know whose commits they are. Set user.name and user.email",
  );
}

async function objectionToBranch(cwd: string, branch: string): Promise<string | undefined> {
  if (!repositoryAbove(realpathSync(cwd))) return `${cwd} is not in a git repository`;
  const repository = await findRepository(cwd);
  const objections = await Promise.all([
    objectionToName(repository.root, branch),
    objectionToMoving(repository, branch),
    objectionToCommitting(repository.root),
  ]);
  return objections.find(Boolean);
}

/** Why a job that lands on this branch has to pause, if it has to. */
export async function branchObstacle(cwd: string, branch: string): Promise<string | undefined> {
  // Any other trouble is for planning to refuse, with its cause.
  const objection = await findRepository(cwd)
    .then((repository) => objectionToMoving(repository, branch))
    .catch(() => undefined);
  return objection && `Nothing can land while ${objection}. Switch to another branch there.`;
}

/** Readers start from it too, or they would miss what has landed. `isolation: none` lets them off. */
export async function startsFromBranch(
  { branch, isolation }: Task,
  role: Role,
  cwd: string,
  context: PlanningContext,
): Promise<boolean> {
  if (branch === undefined) return false;
  const refusal = (reason: string): Refusal =>
    new Refusal(`Nothing can land on "${oneLine(branch, 100)}": ${reason}.`);

  const { permissions } = context.host;
  if (objectionToLanding(permissions, { areOwn: false }))
    throw refusal("you are read-only or isolated, and may not move the user's branches");
  if (isolation === "none" && canWrite(permissionsFor(role, context)))
    throw refusal(`with isolation: none, ${role.name} would write to the working tree`);

  const objection = await objectionToBranch(cwd, branch).catch(messageOf);
  if (objection) throw refusal(objection);
  return isolation !== "none";
}
