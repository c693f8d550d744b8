import { type Budget, budgetSpent } from "../runs/limits.ts";
import type { Run } from "../runs/run.ts";
import type { Supervisor } from "./supervisor.ts";

/** Charges what these runs spend to the budget, and stops them when it is used up. Returns its off switch. */
export function watchBudget(supervisor: Supervisor, runs: Run[], budget: Budget): () => void {
  const own = new Set(runs);
  // An answer that is paid for is not thrown away, and its check costs nothing.
  const answered = new Set<Run>();

  return supervisor.observe((run, event) => {
    if (event.type !== "usage" || !own.has(run)) return;
    budget.spentUsd += event.usage.cost.total;
    if (event.final) answered.add(run);
    else answered.delete(run);

    if (budget.spentUsd < budget.limitUsd) return;
    for (const other of runs.filter((candidate) => candidate.live && !answered.has(candidate))) {
      void supervisor.stop(other, budgetSpent(budget));
    }
  });
}
