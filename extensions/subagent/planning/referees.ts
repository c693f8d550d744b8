// The roles that review a run's work, or judge a race.

import { type Catalog, findRole } from "../config/catalog.ts";
import type { Role } from "../config/role.ts";
import { QUESTION_TOOL } from "../protocol/tool-policy.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import type { PlanningContext } from "./plan.ts";
import type { Task } from "./tasks.ts";

/** It reads a tree that it is given, has nobody to ask, and answers in words that open with its verdict. */
function asReferee(role: Role): Role {
  return {
    ...role,
    readOnly: true,
    denyTools: [...role.denyTools, QUESTION_TOOL],
    autoContext: [],
    isolation: "none",
    setup: undefined,
    checkOn: [],
    outputSchema: undefined,
    protect: undefined,
    review: undefined,
  };
}

/** `where` names the parameter or the field that asks for it. */
function findReferee(
  where: string,
  name: string,
  catalog: Catalog,
  { drivers }: PlanningContext,
): Role {
  try {
    const role = findRole(catalog, name);
    const { beSandboxed } = drivers.abilities(role).cannot;
    if (beSandboxed)
      throw new Refusal(`${role.name} cannot see the changes, as it ${beSandboxed}.`);
    return asReferee(role);
  } catch (cause) {
    throw new Refusal(`${where}: ${messageOf(cause)}`, { cause });
  }
}

/** A role's reviewer holds as well as a call's. */
export function reviewersOf(
  task: Task,
  role: Role,
  catalog: Catalog,
  context: PlanningContext,
): Role[] {
  // allowAgents limits what a caller may ask for, and a role's reviewer is the user's own choice.
  const anyRole = { ...catalog, allowed: ["*"] };
  const reviewers = [
    ...(role.review
      ? [findReferee(`The review of ${role.name}`, role.review, anyRole, context)]
      : []),
    ...(task.review ? [findReferee("review", task.review, catalog, context)] : []),
  ];
  return [...new Map(reviewers.map((reviewer) => [reviewer.name, reviewer])).values()];
}

export function judgeOf(
  { judge, race }: Task,
  catalog: Catalog,
  context: PlanningContext,
): Role | undefined {
  if (!judge) return undefined;
  if (!race)
    throw new Refusal(
      "judge picks the winner of a race, so it needs race: true. To have each task approved, use review.",
    );
  return findReferee("judge", judge, catalog, context);
}
