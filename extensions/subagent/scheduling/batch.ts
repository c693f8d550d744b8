// The runs of one call: side by side, as a race, or as a chain.

import type { Engine } from "../engine/engine.ts";
import type { Plan } from "../planning/plan.ts";
import type { SubagentRequest } from "../planning/request.ts";
import { note } from "../protocol/notes.ts";
import { type Budget, budgetSpent } from "../runs/limits.ts";
import type { Run } from "../runs/run.ts";
import { inOrder } from "./chain.ts";
import type { Lane } from "./queue.ts";
import type { Commission } from "./supervisor.ts";

/** How the runs of a call stand to each other. */
export type Formation = Pick<SubagentRequest, "chain" | "race" | "each" | "maxCostUsd">;

export interface Batch {
  runs: Run[];
  /** Its results mean something only as a whole, so they are pushed together. */
  isWhole: boolean;
  /** Resolves to the runs that have a result to give: all but the steps that a chain skipped. */
  done: Promise<Run[]>;
}

export interface Step {
  run: Run;
  plan: Plan;
}

export interface Shared {
  lane: Lane;
  budget?: Budget;
}

async function sideBySide({ supervisor }: Engine, steps: Step[], shared: Shared): Promise<Run[]> {
  await Promise.all(steps.map(({ run, plan }) => supervisor.perform(run, plan.assignment, shared)));
  return steps.map(({ run }) => run);
}

/** The others are stopped in the tick in which the winner lands, so no second one can. */
function stopLosers({ supervisor }: Engine, rivals: Run[]): void {
  for (const run of rivals) {
    run.decided.addEventListener("abort", () => {
      if (run.verdict !== "completed") return;
      run.note(note("course", "It won the race."));
      for (const loser of rivals.filter((other) => other !== run)) {
        // Or a follow-up would land a second solution.
        loser.amend({ setup: { apply: false } });
        void supervisor.stop(loser, `Stopped, because ${run.record.id} won the race.`);
      }
    });
  }
}

/** Returns the function that ends the watch. */
function watchBudget({ supervisor }: Engine, runs: Run[], budget: Budget): () => void {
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

export function startBatch(engine: Engine, commissions: Commission[], formation: Formation): Batch {
  const { supervisor } = engine;
  const { chain, race, each, maxCostUsd } = formation;
  const {
    maxChildren = 0,
    maxConcurrent = 1,
    maxParallel = 1,
  } = commissions[0]?.plan.settings ?? {};
  const live = supervisor.live().length;
  if (live + commissions.length > maxChildren) {
    throw new Error(
      `${live} live and ${commissions.length} new runs are over the limit of ${maxChildren} (maxChildren).`,
    );
  }

  const steps = commissions.map((commission) => ({
    plan: commission.plan,
    run: supervisor.create(commission),
  }));
  const runs = steps.map(({ run }) => run);
  const budget = maxCostUsd === undefined ? undefined : { limitUsd: maxCostUsd, spentUsd: 0 };
  const unwatch = budget && watchBudget(engine, runs, budget);
  if (race) stopLosers(engine, runs);

  const shared = { budget, lane: supervisor.queue.openLane(maxParallel, maxConcurrent) };
  const done = (chain ? inOrder : sideBySide)(engine, steps, shared).finally(unwatch);
  return { runs, done, isWhole: Boolean(chain || race || each) };
}
