// Runs steps one after the other, each with the answer before it.

import { withPreviousAnswer } from "../briefing/prompt.ts";
import type { Engine } from "../engine/engine.ts";
import { chainOf } from "../planning/tasks.ts";
import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import { listSome } from "../text/format.ts";
import type { Shared, Step } from "./batch.ts";

export async function inOrder(engine: Engine, steps: Step[], shared: Shared): Promise<Run[]> {
  const runs = steps.map(({ run }) => run);
  for (const [index, { run, plan }] of steps.entries()) {
    const before = runs[index - 1];
    if (before) run.amend({ setup: { builtOn: keptUpTo(before) } });

    const assignment = before
      ? withPreviousAnswer(plan.assignment, before.record.output)
      : plan.assignment;
    await engine.supervisor.perform(run, assignment, shared);

    if (run.record.status !== "completed") {
      await endChainAt(engine, index, steps, shared);
      return runs.slice(0, index + 1);
    }
  }
  return runs;
}

/** The change sets of the chain so far that have not landed. */
function keptUpTo({ record, changeSetName }: Run): string[] {
  return [
    ...(record.setup.builtOn ?? []),
    ...(record.changes?.state === "kept" ? [changeSetName] : []),
  ];
}

/** After a question, the later steps are kept with it, so that they outlast this pi too. */
async function endChainAt(
  { supervisor, ledger }: Engine,
  index: number,
  steps: Step[],
  { budget }: Shared,
): Promise<void> {
  const [last, ...later] = steps.slice(index);
  if (!last || later.length === 0) return;

  const { id, status } = last.run.record;
  const isPause = status === "needs_input" && later.every(({ run }) => run.live);
  if (isPause) {
    const maxCostUsd = budget && budget.limitUsd - budget.spentUsd;
    const request = { ...chainOf(later.map(({ plan }) => plan.task)), maxCostUsd };
    last.run.amend({ laterSteps: { ids: later.map(({ run }) => run.record.id), request } });
  }

  const names = later.map(({ run }, offset) => `step ${index + offset + 2} (${run.record.id})`);
  const course = isPause
    ? "The chain pauses here. After the answer, it goes on with"
    : "The chain stopped here. Skipped:";
  last.run.note(note("course", `${course} ${listSome(names, 20)}.`));

  for (const { run } of later) {
    await supervisor.stop(
      run,
      `Skipped, because ${id} ${isPause ? "waits for an answer" : "did not complete"}.`,
    );
    ledger.settle(run, "skipped");
    if (isPause) supervisor.registry.withdraw(run);
  }
}
