// What a run's changes must leave alone, and who has to approve them.

import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { isFolder, isWithin, repositoryAbove, resolveTyped } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import { foldersAbove } from "../git/repository.ts";
import type { Detour } from "../protocol/child-config.ts";
import type { Conditions, Protection } from "../protocol/conditions.ts";
import { inCheckout } from "../protocol/detours.ts";
import { canWrite, isReadOnly } from "../protocol/permissions.ts";
import { Refusal } from "../util/errors.ts";
import { ITEM, itemInPattern } from "./items.ts";
import { refuseMistypedPatterns } from "./mistyped-patterns.ts";
import { permissionsFor } from "./permissions.ts";
import type { Plan, PlanningContext } from "./plan.ts";
import type { Task } from "./tasks.ts";

/** The option that can hold this task's changes back, if it has one. */
function holdingOption(task: Task, role: Role): "protect" | "review" | undefined {
  if (task.protect?.length || role.protect?.length) return "protect";
  return task.review || role.review ? "review" : undefined;
}

/** Whether it needs a checkout, as changes cannot be held back in place. Refuses where it can have none. */
export function mustHoldBack(task: Task, role: Role, context: PlanningContext): boolean {
  const option = holdingOption(task, role);
  const permissions = permissionsFor(role, context);
  if (!option || isReadOnly(permissions)) return false;

  const { cannot } = context.drivers.abilities(role);
  if (cannot.beSandboxed) {
    throw new Refusal(
      `${option} cannot hold back the changes of ${role.name}, as it ${cannot.beSandboxed}.`,
    );
  }
  if (!canWrite(permissions)) return false;
  if ((task.isolation ?? role.isolation) === "none") {
    throw new Refusal(
      `${option} cannot go with isolation: "none", as the changes of ${role.name} would be made in place.`,
    );
  }
  return true;
}

/** The root has other names too: through a link, as `/tmp` is on a Mac, or outside the caller's checkout. */
function namesRoot(start: string, root: string, detours: Detour[]): boolean {
  const folder = inCheckout(resolveTyped(root, start.replace(/\\(.)/g, "$1")), detours);
  return isFolder(folder) && realpathSync(folder) === root;
}

/** People and models write paths as `./a` and `/project/a`, which would match nothing in a `.gitignore`. */
function anchored(pattern: string, root: string, detours: Detour[]): string {
  const [, negation = "", path = ""] = /^(!?)(.*)$/s.exec(pattern) ?? [];
  if (path.split("/").includes(".."))
    throw new Refusal(`protect cannot follow ".." in ${path}. Name it from the repository's root.`);

  const starts = /^[.~]?\//.test(path) ? foldersAbove(path) : [];
  const start = starts.find((folder) => namesRoot(folder, root, detours));
  return start ? `${negation}/${path.slice(start.length)}` : pattern;
}

export async function chooseProtection(
  task: Task,
  role: Role,
  cwd: string,
  { host }: PlanningContext,
): Promise<Protection[]> {
  const lists = [role.protect, task.protect].flatMap((list) => (list?.length ? [list] : []));
  const root = lists.length > 0 && repositoryAbove(realpathSync(cwd));
  if (!root) return [];

  // Whoever wrote a pattern may have had any of these in mind.
  const inMind = [cwd, host.workingDir, root]
    .map((folder) => realpathSync(folder))
    .filter((folder) => isWithin(root, folder))
    .map((folder) => (folder === root ? "" : `${relative(root, folder)}/`));
  const folders = [...new Set(inMind)].sort((one, other) => other.length - one.length);
  const protect = lists.map((list) => ({
    patterns: list.map((pattern) => anchored(pattern, root, host.detours)),
    folders,
  }));
  await refuseMistypedPatterns(protect, root);
  return protect;
}

export function itemInProtection(
  { protect, cwd }: Pick<Plan, "protect" | "cwd">,
  item: string,
  { host }: PlanningContext,
): Protection[] {
  const root = (protect.length > 0 && repositoryAbove(realpathSync(cwd))) || "";
  return protect.map(({ patterns, folders }) => ({
    patterns: patterns.map((pattern) =>
      pattern.includes(ITEM) ? anchored(itemInPattern(pattern, item), root, host.detours) : pattern,
    ),
    folders,
  }));
}

export function conditionsOf({ protect, reviewers }: Plan): Conditions | undefined {
  if (protect.length + reviewers.length === 0) return undefined;
  return { protect: [...protect], review: reviewers.map(({ role }) => role.name), approvedBy: [] };
}
