// The reasons to pause a job rather than begin its next task.

import { branchObstacle } from "../planning/branch.ts";
import type { Plan } from "../planning/plan.ts";
import type { Services } from "../runs/attempt.ts";

/** Resolves to why the task should not begin now. It may wait for that to pass, until `signal` aborts. */
export type Hold = (
  plan: Plan,
  services: Services,
  signal: AbortSignal,
) => Promise<string | undefined>;

const whileBranchIsCheckedOut: Hold = async ({ cwd, task: { branch } }) =>
  branch === undefined ? undefined : branchObstacle(cwd, branch);

const HOLDS: Hold[] = [whileBranchIsCheckedOut];

export const firstHold: Hold = async (plan, services, signal) => {
  for (const hold of HOLDS) {
    const reason = await hold(plan, services, signal);
    if (reason) return reason;
  }
  return undefined;
};
