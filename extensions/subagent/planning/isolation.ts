// Whether a run gets a checkout of its own.

import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { repositoryAbove } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import { findRepository, ignoredAmong } from "../git/repository.ts";
import { canWrite, isReadOnly } from "../protocol/permissions.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { type Order, placesAfter } from "./order.ts";
import { permissionsFor } from "./permissions.ts";
import type { PlanningContext } from "./plan.ts";
import type { Task } from "./tasks.ts";

/** A role's `worktree` cannot be turned off. The setting applies only to roles that can write. */
export function wantsIsolation(
  asked: Task["isolation"],
  role: Role,
  settings: Settings,
  context: PlanningContext,
): boolean {
  if (role.isolation === "worktree") return true;
  const choice = asked ?? role.isolation;
  if (choice) return choice === "worktree";
  // Inside an isolated run, the real tree is out of reach already.
  const inPlace = permissionsFor(role, context);
  return (
    settings.isolation === "worktree" && canWrite(inPlace) && inPlace.writeScope === "anywhere"
  );
}

export async function checkIsolation(
  role: Role,
  cwd: string,
  context: PlanningContext,
): Promise<void> {
  const { cannot } = context.drivers.abilities(role);
  if (cannot.beSandboxed)
    throw new Refusal(`${role.name} cannot be isolated, as it ${cannot.beSandboxed}.`);

  const refusal = (reason: string, options?: ErrorOptions): Refusal =>
    new Refusal(`${role.name} cannot run with isolation: worktree, because ${reason}.`, options);
  const folder = realpathSync(cwd);
  if (!repositoryAbove(folder)) throw refusal(`${cwd} is not in a git repository`);
  const { root } = await findRepository(folder).catch((error) =>
    Promise.reject(refusal(messageOf(error), { cause: error })),
  );

  if (isReadOnly(permissionsFor(role, context)) || folder === root) return;
  const ignored = await ignoredAmong(root, [relative(root, folder)]);
  if (ignored.length > 0) throw refusal(`git ignores ${cwd}, so no change in it would be kept`);
}

/** Without a checkout, there is nothing to set up, and nothing can be held back for review. */
export function checkInPlace(
  { apply, race, setup }: Task,
  role: Role,
  context: PlanningContext,
): void {
  if (setup || role.setup) {
    const owner = setup ? "setup" : `The setup of ${role.name}`;
    throw new Refusal(`${owner} readies a checkout, so it needs isolation: "worktree".`);
  }
  if (apply !== false && !race) return;
  const { cannot } = context.drivers.abilities(role);
  const permissions = permissionsFor(role, context);
  if (cannot.beSandboxed && !isReadOnly(permissions)) {
    const option = race ? "race" : "apply: false";
    throw new Refusal(
      `${option} cannot hold back the changes of ${role.name}, as it ${cannot.beSandboxed}.`,
    );
  }
  if (canWrite(permissions)) {
    throw new Refusal(
      'apply: false needs isolation: "worktree". Without it, changes are made in place.',
    );
  }
}

/** Changes that are kept for review exist only in checkouts, so the tasks after them need one too. */
export function withIsolationAfterKept(
  tasks: Task[],
  order: Order,
  isIsolated: (task: Task) => boolean,
): Task[] {
  const kept = tasks.flatMap((task, place) =>
    task.apply === false && isIsolated(task) ? place : [],
  );
  const later = placesAfter(kept, order);
  return tasks.map((task, place) => (later.has(place) ? { ...task, isolation: "worktree" } : task));
}
