// What a round starts from: the workspace that it asks for, with what earlier rounds and tasks left.

import { type ChangeSet, keptSetsOf, setsOfRound } from "../landing/change-store.ts";
import { conditionsOf } from "../planning/acceptance.ts";
import type { Plan } from "../planning/plan.ts";
import { canWrite, isReadOnly } from "../protocol/permissions.ts";
import type { WorkspaceRequest } from "../workspace/workspaces.ts";
import { commitFor } from "./commit-message.ts";
import type { Run } from "./run.ts";

export function workspaceRequest(
  run: Run,
  plan: Plan,
  earlier: Run[],
): Omit<WorkspaceRequest, "onAccess"> {
  const kept = (names: string[]): ChangeSet[] => (plan.isIsolated ? keptSetsOf(names) : []);
  const writersFate = plan.applies ? "land" : "keep";
  return {
    name: run.changeSetName,
    cwd: plan.cwd,
    isIsolated: plan.isIsolated,
    canWrite: canWrite(plan.permissions),
    fate: isReadOnly(plan.permissions) ? "drop" : writersFate,
    commit: commitFor(run, plan, earlier),
    builtOn: kept(run.record.setup.builtOn ?? []),
    earlier: kept(earlier.map(({ changeSetName }) => changeSetName)).at(-1),
    conditions: conditionsOf(plan),
    commands: [...plan.setup, ...plan.verify],
    signal: run.decided,
  };
}

/** An answer does not stand without its changes, which the user may have undone or discarded since. */
export function areChangesGone(earlier: Run[]): boolean {
  const last = earlier.findLast(({ record }) => record.changes);
  if (!last) return false;
  const sets = setsOfRound(last.changeSetName);
  return sets.at(-1)?.name !== last.changeSetName || sets.some(({ state }) => state === "undone");
}
