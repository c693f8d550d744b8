// Goes on with all the tasks of a job that have not completed.

import { paragraphs } from "../briefing/prompt.ts";
import { closingLines, jobLine } from "../delivery/job-report.ts";
import type { Engine } from "../engine/engine.ts";
import { clearPause, type Job } from "../jobs/job.ts";
import { checkNotElsewhere } from "../jobs/jobs.ts";
import { withModel } from "../planning/models.ts";
import { placesAfter } from "../planning/order.ts";
import { planTasks } from "../planning/planner.ts";
import type { Task } from "../planning/tasks.ts";
import { type Note, note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import type { StartedTasks } from "../scheduling/scheduler.ts";
import type { RunRecord } from "../store/record.ts";
import { firstBytes, formatCost, KB } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { carryOut } from "./carry-out.ts";
import { findJob } from "./jobs.ts";
import { type BegunTask, begunTask, firstRound, hasHistory, nextRound } from "./next-round.ts";
import { type ActionResult, type Caller, handOver, usersWords } from "./waiting.ts";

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
  const places = placesToResume(engine, job);
  if (places.size === 0) return nothingLeft(engine, job, caller);
  const { message, maxCostUsd, background = job.request.background } = options;
  const model = options.model ?? job.progress.model;
  checkBudget(job, maxCostUsd ?? job.maxCostUsd);

  const rounds = job.tasks().flatMap((task, index) => {
    if (!places.has(index)) return [];
    const run = job.runOf(index);
    const goesOn = run !== undefined && hasHistory(engine.store, run);
    const row = job.stored.tasks[index];
    const again = goesOn
      ? continued(
          begunTask(task, row, run, engine.supervisor.registry),
          lastBegun(engine, run),
          message,
        )
      : firstRound(task, row);
    // An earlier resume's model must not take a run back from the one that it escalated to since.
    const itsModel = goesOn && hasEscalated(engine, run) ? options.model : model;
    return { index, hasHistory: goesOn, task: { ...withModel(again, itsModel), background } };
  });
  const fresh = rounds.filter(({ hasHistory }) => !hasHistory).map(({ task }) => task);
  const remarks = [
    ...notesOnForks(engine, job, fresh),
    ...(caller.isUser && message ? [usersWords("The user resumed this job, with", message)] : []),
  ];
  const { turn } = job;
  const plans = await planTasks(
    rounds.map(({ task }) => task),
    engine,
    remarks,
    { maxCostUsd: maxCostUsd ?? job.maxCostUsd },
  );

  const start = (): StartedTasks => {
    checkAtRest(job);
    if (job.turn !== turn) throw new Refusal(`${job.id} has just been changed. Try again.`);
    const planned = rounds.flatMap(({ index, hasHistory }, at) =>
      plans[at] ? { index, hasHistory, plan: plans[at] } : [],
    );
    return engine.scheduler.goOn(job, planned, () => {
      const { progress } = job;
      // What waits for an open question goes on waiting.
      const { behindQuestions } = progress;
      clearPause(job);
      Object.assign(progress, { isKilled: undefined, model, behindQuestions });
      progress.maxCostUsd = maxCostUsd ?? progress.maxCostUsd;
    });
  };
  const result = await carryOut(engine, plans, caller, start, () => owedOf(engine, job, caller));
  return { ...result, results: job.results(), job: job.summary() };
}

/** A decided race, a discarded or damaged task and an open question are left as they are, with all that comes after them. */
function placesToResume(engine: Engine, job: Job): Set<number> {
  if (job.winner) return new Set();
  const open = [...job.stored.tasks.keys()].filter((index) => job.statusOf(index) !== "completed");
  const settled = new Set(
    open.filter((index) => {
      const { run, damage } = job.taskAt(index);
      const isDiscarded = run && lastBegun(engine, run).changes?.state === "discarded";
      return run?.record.status === "needs_input" || isDiscarded || damage !== undefined;
    }),
  );
  const order = job.stored.tasks.map(({ after }) => after);
  const blocked = placesAfter([...settled], order);
  return new Set(open.filter((index) => !settled.has(index) && !blocked.has(index)));
}

/** A round that was stopped while it was queued says nothing about the work. */
function lastBegun({ supervisor }: Engine, run: Run): RunRecord {
  const rounds = supervisor.registry.rounds(run.record.id);
  return (rounds.findLast(({ record }) => record.startedAt !== undefined) ?? run).record;
}

function hasEscalated({ supervisor }: Engine, { record: { id } }: Run): boolean {
  return supervisor.registry.rounds(id).some(({ record }) => record.escalations);
}

/** The results of a resume name all tasks, and so count as the delivery of those that are still owed. */
function owedOf({ ledger }: Engine, job: Job, caller: Caller): Run[] {
  return caller.isUser ? [] : job.runs().filter((run) => !run.live && ledger.isOwed(run));
}

function nothingLeft(engine: Engine, job: Job, caller: Caller): ActionResult {
  const owed = owedOf(engine, job, caller);
  const state =
    owed.length > 0
      ? handOver(engine, owed, caller).text
      : (closingLines(job, { withAdvice: false }) ?? jobLine(job));
  const why = job.isSuccess
    ? ""
    : " Open questions need send, and discarded or damaged tasks stay so.";
  const text = `${state}\nThere is nothing to resume.${why}`;
  return { text, results: job.results(), job: job.summary(), isError: false };
}

function checkBudget({ id, spentUsd }: Job, limitUsd: number | undefined): void {
  if (limitUsd === undefined || limitUsd > spentUsd) return;
  throw new Refusal(
    `${id} has spent ${formatCost(spentUsd)}, and its budget spans all resumes. Give a maxCostUsd above that.`,
  );
}

/** The next round of a run that has begun. It is told why it stopped. */
function continued(begun: BegunTask, { error }: RunRecord, message: string | undefined): Task {
  const words = paragraphs(
    error && `You did not complete your task: ${firstBytes(error, 3 * KB)}`,
    message ?? "Go on with it from where you are, and then give your whole answer.",
  );
  return { ...nextRound(begun, words, true), isUnchanged: !message && !begun.isReworded };
}

function notesOnForks({ host }: Engine, job: Job, fresh: Task[]): Note[] {
  const { session = host.conversation.id } = job.stored;
  if (session === host.conversation.id || !fresh.some(({ fork }) => fork)) return [];
  const text = `The tasks that had not begun were forked from this conversation, and not from the one that began ${job.id}.`;
  return [note("setup", text)];
}
