// Goes on with all the tasks of a job that have not completed.

import { firstMessage, paragraphs } from "../briefing/prompt.ts";
import { closingLines, jobLine } from "../delivery/job-report.ts";
import type { Engine } from "../engine/engine.ts";
import { clearPause, type Job } from "../jobs/job.ts";
import { checkNotElsewhere } from "../jobs/jobs.ts";
import { withModel } from "../planning/models.ts";
import { placesAfter } from "../planning/order.ts";
import { planTasks } from "../planning/planner.ts";
import type { Task } from "../planning/tasks.ts";
import type { Run } from "../runs/run.ts";
import { firstBytes, formatCost, KB } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { carryOut } from "./carry-out.ts";
import { findJob } from "./jobs.ts";
import { firstRound, hasHistory, nextRound } from "./next-round.ts";
import { type ActionResult, type Caller, usersWords } from "./waiting.ts";

export interface ResumeOptions {
  /** For the runs that have begun. */
  message?: string;
  model?: string;
  /** The new budget of the whole job, with what it has spent so far. */
  maxCostUsd?: number;
  /** By default, a resume blocks if the call did. */
  background?: boolean;
}

export function resume(
  engine: Engine,
  target: string | undefined,
  options: ResumeOptions,
  caller: Caller,
): Promise<ActionResult> {
  return resumeJob(engine, findJob(engine, target), options, caller);
}

export function checkAtRest(job: Job): void {
  checkNotElsewhere(job);
  if (job.isRunning) throw new Refusal(`${job.id} is running. Wait for it, or kill it first.`);
}

export async function resumeJob(
  engine: Engine,
  job: Job,
  options: ResumeOptions,
  caller: Caller,
): Promise<ActionResult> {
  checkAtRest(job);
  const places = placesToResume(job);
  if (places.size === 0) return nothingLeft(job);
  const { message, maxCostUsd, background = job.request.background } = options;
  const model = options.model ?? job.progress.model;
  checkBudget(job, maxCostUsd ?? job.maxCostUsd);

  const rounds = job.tasks().flatMap((task, index) => {
    if (!places.has(index)) return [];
    const run = job.runOf(index);
    const goesOn = run !== undefined && hasHistory(engine.store, run);
    const row = job.stored.tasks[index];
    const again = goesOn
      ? continued(task, run, message, row?.isReworded ?? false)
      : firstRound(task, row);
    const isUnchanged = goesOn && !message && !row?.isReworded;
    // An earlier resume's model must not take a run back from the one that it escalated to since.
    const itsModel = goesOn && hasEscalated(engine, run) ? options.model : model;
    const resumed = { ...withModel(again, itsModel), background, isResumed: true, isUnchanged };
    return { index, hasHistory: goesOn, task: resumed };
  });
  const remarks =
    caller.isUser && message ? [usersWords("The user resumed this job, with", message)] : [];
  const { turn } = job;
  const plans = await planTasks(
    rounds.map(({ task }) => task),
    engine,
    remarks,
    { maxCostUsd: maxCostUsd ?? job.maxCostUsd },
  );

  const result = await carryOut(engine, plans, caller, () => {
    checkAtRest(job);
    if (job.turn !== turn) throw new Refusal(`${job.id} has just been changed. Try again.`);
    const planned = rounds.flatMap(({ index, hasHistory }, at) =>
      plans[at] ? { index, hasHistory, plan: plans[at] } : [],
    );
    return engine.scheduler.goOn(job, planned, () => {
      const { progress } = job;
      clearPause(job);
      Object.assign(progress, { isKilled: undefined, model });
      progress.maxCostUsd = maxCostUsd ?? progress.maxCostUsd;
    });
  });
  return { ...result, results: job.results(), job: job.summary() };
}

/** A decided race, a discarded task and an open question are left as they are, with all that comes after them. */
function placesToResume(job: Job): Set<number> {
  if (job.winner) return new Set();
  const open = [...job.stored.tasks.keys()].filter((index) => job.statusOf(index) !== "completed");
  const settled = new Set(
    open.filter((index) => {
      const { status, changes } = job.runOf(index)?.record ?? {};
      return status === "needs_input" || changes?.state === "discarded";
    }),
  );
  const order = job.stored.tasks.map(({ after }) => after);
  const blocked = placesAfter([...settled], order);
  return new Set(open.filter((index) => !settled.has(index) && !blocked.has(index)));
}

function hasEscalated({ supervisor }: Engine, { record: { id } }: Run): boolean {
  return supervisor.registry.rounds(id).some(({ record }) => record.escalations);
}

function nothingLeft(job: Job): ActionResult {
  const state = closingLines(job, { withAdvice: false }) ?? jobLine(job);
  const why = job.isSuccess ? "" : " Open questions need send, and discarded tasks stay so.";
  const text = `${state}\nThere is nothing to resume.${why}`;
  return { text, results: job.results(), job: job.summary(), isError: false };
}

function checkBudget({ id, spentUsd }: Job, limitUsd: number | undefined): void {
  if (limitUsd === undefined || limitUsd > spentUsd) return;
  throw new Refusal(
    `${id} has spent ${formatCost(spentUsd)}, and its budget spans all resumes. Give a maxCostUsd above that.`,
  );
}

/** The next round of a run that has begun. It is told why it stopped, and what has changed since. */
function continued(task: Task, run: Run, message: string | undefined, isReworded: boolean): Task {
  const { error } = run.record;
  const assignment = { task: task.task, context: task.context, item: task.unplacedItem };
  const words = paragraphs(
    error && `You did not complete your task: ${firstBytes(error, 3 * KB)}`,
    isReworded && `Your task now reads:\n${firstMessage(assignment, undefined, [])}`,
    message ?? "Go on with it from where you are, and then give your whole answer.",
  );
  const next = nextRound(task, run.record, words, true);
  // What the job file asks for now is a restriction too, so it is not dropped.
  if (task.isolation === "worktree")
    Object.assign(next, { isolation: "worktree", apply: task.apply });
  if (!isReworded) return next;
  return { ...next, model: task.model, thinkingLevel: task.thinkingLevel };
}
