// Continues a run that has ended, as the next round of its task.

import { paragraphs } from "../briefing/prompt.ts";
import type { Engine } from "../engine/engine.ts";
import type { Job } from "../jobs/job.ts";
import { checkNotElsewhere } from "../jobs/jobs.ts";
import { withModel } from "../planning/models.ts";
import { placesAfter } from "../planning/order.ts";
import { planTasks } from "../planning/planner.ts";
import type { Task } from "../planning/tasks.ts";
import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { carryOut, checkStillWanted } from "./carry-out.ts";
import { begunTask, firstRound, hasHistory, nextRound } from "./next-round.ts";
import { type ActionResult, type Caller, usersWords } from "./waiting.ts";

const refusal = ({ record }: Run, reason: string, cause?: unknown): Refusal =>
  new Refusal(`${record.id} cannot be continued: ${reason}. Start a new run.`, { cause });

/** The role is read afresh, so a follow-up gets no more than a new run would. */
export async function followUp(
  engine: Engine,
  target: Run,
  message: string,
  caller: Caller,
  background: boolean,
  model?: string,
): Promise<ActionResult> {
  const { scheduler, supervisor } = engine;
  const { id } = target.record;
  checkStillWanted(engine, caller);
  checkIsWhole(engine, target);
  const job = jobOf(engine, target);
  checkNotElsewhere(job);

  const stored = job.tasks();
  const index = job.indexOf(target);
  const task = stored[index];
  if (!task) throw refusal(target, "its job does not have its task");
  const { damage } = job.taskAt(index);
  if (damage) throw refusal(target, damage);
  // Another pi may have gone on with it since, and a task that a pause held back has no run yet.
  const earlier = job.runOf(index);
  const goesOn = earlier !== undefined && hasHistory(engine.store, earlier);
  if (!goesOn) checkInputs(target, job, index);

  const row = job.stored.tasks[index];
  const own = earlier
    ? nextRound(begunTask(task, row, earlier, supervisor.registry), message, goesOn)
    : { ...firstRound(task, row), task: paragraphs(task.task, message) };
  const later = earlier?.record.status === "needs_input" ? heldBackBy(job, index) : [];
  const laterTasks = later.flatMap((place): Task[] => {
    const held = stored[place];
    return held ? [withModel(firstRound(held, job.stored.tasks[place]), job.progress.model)] : [];
  });
  const tasks = [withModel(own, model), ...laterTasks].map((one) => ({ ...one, background }));
  const plans = await planTasks(tasks, engine, [
    ...(goesOn ? [] : [note("setup", "It had no history yet, so it started over with its task.")]),
    ...(caller.isUser ? [usersWords("The user continued this run, with", message)] : []),
  ]);

  return carryOut(engine, plans, caller, () => {
    if (supervisor.registry.rounds(id).at(-1) !== earlier)
      throw new Refusal(`${id} has just been continued by another message. Send this one again.`);
    const planned = plans.map((plan, at) =>
      at === 0
        ? { index, plan, hasHistory: goesOn, isFollowUp: true }
        : { index: later[at - 1] ?? index, plan },
    );
    // The answer to another question may have started some of them meanwhile.
    const unstarted = planned.filter((one) => one.isFollowUp || job.isHeldBack(one.index));
    return scheduler.goOn(job, unstarted);
  });
}

/** Without it, the task's checks and limits would be unknown. */
function jobOf({ jobs }: Engine, run: Run): Job {
  try {
    return jobs.of(run);
  } catch (error) {
    throw refusal(run, messageOf(error), error);
  }
}

/** The tasks that wait for this one's question. A job that paused for another reason stays paused. */
function heldBackBy(job: Job, index: number): number[] {
  if (job.progress.reason) return [];
  const order = job.stored.tasks.map(({ after }) => after);
  return [...placesAfter([index], order)]
    .filter((place) => job.isHeldBack(place))
    .sort((a, b) => a - b);
}

/** Throws if the run had a conversation, and that is lost. */
function checkIsWhole({ store }: Engine, run: Run): void {
  const { cleanup, delivery, hasGaps } = run.record;
  if (hasGaps && !store.holdsRestOf(run.dir))
    throw refusal(run, "the disk was full, and a part of its history was never saved");
  if (cleanup === "delete" && delivery !== "owed" && !hasHistory(store, run))
    throw refusal(run, "its files were deleted on delivery (cleanup: delete)");
}

/** A run without a history starts with its task, and needs the answers that come before that. */
function checkInputs(run: Run, job: Job, index: number): void {
  const { task, delivery, startedAt } = run.record;
  const lacksAnswer =
    job.before(index).length > 0
      ? job.blockersOf(index).length > 0
      : task.includes("{previous}") ||
        (!job.id && delivery === "skipped" && startedAt === undefined);
  if (!lacksAnswer) return;

  const reason = "it comes after another task, and never got the answer before it";
  if (!job.id) throw refusal(run, reason);
  throw new Refusal(`${run.record.id} cannot be continued: ${reason}. Use resume ${job.id}.`);
}
