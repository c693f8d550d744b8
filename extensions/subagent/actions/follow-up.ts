// Continues a run that has ended, as the next round of its task.

import { paragraphs } from "../briefing/prompt.ts";
import type { Engine } from "../engine/engine.ts";
import { withModel } from "../planning/models.ts";
import { planTasks } from "../planning/planner.ts";
import { type Task, tasksOf } from "../planning/tasks.ts";
import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import { requestOf } from "../scheduling/scheduler.ts";
import type { Job } from "../store/job.ts";
import type { RunRecord } from "../store/record.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { carryOut, checkStillWanted } from "./delegate.ts";
import { type ActionResult, type Caller, usersWords } from "./waiting.ts";

const refusal = ({ record }: Run, reason: string, cause?: unknown): Refusal =>
  new Refusal(`${record.id} cannot be continued: ${reason}. Start a new run.`, { cause });

/** The role is read afresh, so a follow-up gets no more than a new run would. */
export async function followUp(
  engine: Engine,
  earlier: Run,
  message: string,
  caller: Caller,
  background: boolean,
  model?: string,
): Promise<ActionResult> {
  const { scheduler, supervisor } = engine;
  const { id, status } = earlier.record;
  checkStillWanted(engine, caller);
  const hasHistory = checkHistory(engine, earlier);
  const job = jobOf(engine, earlier);
  const index = job.tasks.findIndex((row) => row.id === id);
  if (!hasHistory) checkInputs(engine, earlier, job, index);

  const places = [index, ...(status === "needs_input" ? scheduler.heldBackBy(job, index) : [])];
  const stored = tasksOf(requestOf(job));
  const tasks = places.map((place): Task => {
    const task = stored[place];
    if (!task) throw refusal(earlier, "its job does not have its task");
    const isolation = job.tasks[place]?.isolated ? "worktree" : task.isolation;
    return place === index
      ? { ...withModel(nextRound(task, earlier.record, message, hasHistory), model), background }
      : { ...task, isolation, background };
  });
  const plans = await planTasks(tasks, engine, [
    ...(hasHistory
      ? []
      : [note("setup", "It had no history yet, so it started over with its task.")]),
    ...(caller.isUser ? [usersWords("The user continued this run, with", message)] : []),
  ]);

  if (supervisor.registry.rounds(id).at(-1) !== earlier) {
    throw new Refusal(`${id} has just been continued by another message. Send this one again.`);
  }
  const planned = plans.map((plan, at) =>
    at === 0 ? { index, plan, earlier, hasHistory } : { index: places[at] ?? index, plan },
  );
  // A rival may have won the job's race meanwhile.
  return carryOut(engine, plans, caller, () => scheduler.resume(jobOf(engine, earlier), planned));
}

/** Without it, the task's checks and limits would be unknown. */
function jobOf({ scheduler }: Engine, run: Run): Job {
  try {
    return scheduler.jobOf(run);
  } catch (error) {
    throw refusal(run, messageOf(error), error);
  }
}

/** Whether the run has a conversation to go on from. Throws if it had one, and that is lost. */
function checkHistory({ store }: Engine, run: Run): boolean {
  const { cleanup, delivery, hasGaps } = run.record;
  if (hasGaps && !store.holdsRestOf(run.dir))
    throw refusal(run, "the disk was full, and a part of its history was never saved");

  const history = store.transcriptOf(run).resume();
  store.releaseTranscript(run.dir);
  if (history.some(({ role }) => role === "user" || role === "compactionSummary")) return true;

  if (cleanup === "delete" && delivery !== "owed")
    throw refusal(run, "its files were deleted on delivery (cleanup: delete)");
  return false;
}

/** A run without a history starts with its task, and needs the answers that come before that. */
function checkInputs({ scheduler }: Engine, run: Run, job: Job, index: number): void {
  const { task, delivery, startedAt } = run.record;
  const before = scheduler.runsBefore(job, index);
  const wasSkipped = delivery === "skipped" && startedAt === undefined;
  const lacksAnswer =
    before.length > 0
      ? before.some((other) => other?.record.status !== "completed")
      : task.includes("{previous}");
  if (wasSkipped || lacksAnswer)
    throw refusal(run, "it is a step of a chain, and never got the answer before it");
}

/** The task as it was given, with the model and the place that its last round came to have. */
function nextRound(task: Task, record: RunRecord, message: string, hasHistory: boolean): Task {
  const { cwd, thinkingLevel = task.thinkingLevel, fork, isolated } = record.setup;
  const words = hasHistory
    ? { task: message, context: undefined, item: undefined, attachments: undefined }
    : { task: paragraphs(task.task, message) };
  return {
    ...task,
    ...words,
    model: record.model || task.model,
    thinkingLevel,
    cwd,
    fork: fork && hasHistory,
    isolation: isolated ? "worktree" : "none",
    apply: isolated ? task.apply : undefined,
  };
}
