// What can be done to a job as a whole, apart from its changes.

import { causeLines, changesLine, jobLine, listedJobLine } from "../delivery/job-report.ts";
import type { Engine } from "../engine/engine.ts";
import { describeForecast, forecastOf } from "../jobs/forecast.ts";
import { clearPause, type Job } from "../jobs/job.ts";
import { checkNotElsewhere } from "../jobs/jobs.ts";
import { costsByModel, describeModelCost } from "../protocol/model-costs.ts";
import type { RunResult } from "../protocol/result.ts";
import { count, formatCost, inert, KB, oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { runLine } from "./inspection.ts";
import {
  type ActionResult,
  type Caller,
  handOver,
  textOnly,
  waitFor,
  withClaim,
} from "./waiting.ts";

/** For the model, if all went well, and if not. */
const INFO_BYTES = { success: 3600, other: 16 * KB };
const MOST_CAUSES = 20;
const MOST_NAMED = 10;

/** The job that this id or label means. A run of this session that has the name comes first. */
export function jobNamed(
  { jobs, supervisor }: Engine,
  target: string | undefined,
): Job | undefined {
  if (!target || target === "all") return undefined;
  const isId = /^job-\d+$/i.test(target);
  const isRuns = supervisor.registry
    .all()
    .some(({ record }) => record.id === target || (!isId && record.label === target));
  return isRuns ? undefined : jobs.find(target);
}

/** Like `jobNamed`, for an action that takes nothing but a job. */
export function findJob({ jobs, supervisor }: Engine, target: string | undefined): Job {
  const job = target ? jobs.find(target) : undefined;
  if (job) return job;

  const run = supervisor.registry.all().find(({ record }) => record.id === target);
  const unfinished = jobs.unfinished().slice(-MOST_NAMED).map(listedJobLine);
  const problem = !target
    ? "Name the job by its id or label."
    : run
      ? `${target} is a run${run.record.job ? ` of ${run.record.job}` : ""}, which send continues.`
      : `No job of this project matches "${oneLine(target, 80)}".`;
  throw new Refusal([problem, ...unfinished].join("\n"));
}

function taskLine(job: Job, result: RunResult, index: number): string {
  const waitsFor = job.waitsFor(index);
  const [cause] = result.error?.split("\n") ?? [];
  const activity = result.activity ?? (waitsFor ? `waits for ${waitsFor}` : cause);
  return runLine({ ...result, activity });
}

function modelLines({ supervisor: { registry } }: Engine, job: Job): string[] {
  const runs = job.runs().map((run) => registry.rounds(run.record.id).map(({ record }) => record));
  return costsByModel(runs).slice(0, MOST_NAMED).map(describeModelCost);
}

/** With a row for each task. `isForModel`: those that do not fit are in a file. */
export function describeJob(engine: Engine, job: Job, isForModel = false): string {
  const results = job.results();
  const forecast = forecastOf(job);
  const { reason } = job.summary();
  const forecastText = forecast && describeForecast(forecast);
  const causes = causeLines(results, MOST_CAUSES);
  const head = [
    jobLine(job),
    job.holder && `It is being run by ${job.holder}.`,
    reason,
    forecastText && !reason?.includes("left would") && forecastText,
    job.maxCostUsd !== undefined && `Budget: ${formatCost(job.maxCostUsd)}`,
    changesLine(job),
    ...modelLines(engine, job),
    ...(causes.length > 0 ? ["Did not complete:", ...causes] : []),
  ].filter((line) => typeof line === "string");

  const rows = results.map((result, index) => ({ result, line: taskLine(job, result, index) }));
  const whole = inert([...head, ...rows.map(({ line }) => line)].join("\n"));
  const isSound = causes.length === 0;
  let room = isForModel ? INFO_BYTES[isSound ? "success" : "other"] : Number.POSITIVE_INFINITY;
  if (Buffer.byteLength(whole) <= room) return whole;

  const file = engine.store.saveAnswer(job.dir, "tasks", whole);
  room -= Buffer.byteLength(head.join("\n") + file);
  const rank = ({ status }: RunResult): number => ["queued", "completed"].indexOf(status);
  const shown = rows
    .toSorted((a, b) => rank(a.result) - rank(b.result))
    .map(({ line }) => line)
    .filter((line) => {
      room -= Buffer.byteLength(line) + 1;
      return room > 0;
    });
  const rest = `[${count(rows.length - shown.length, "more task")} in ${file} ]`;
  return inert([...head, ...shown, rest].join("\n"));
}

/** Stops its runs and drops its questions. The tasks that have not begun never will, unless it is resumed. */
export async function stopJob(engine: Engine, job: Job, cause: string): Promise<void> {
  const { jobs, scheduler, supervisor } = engine;
  checkNotElsewhere(job);
  scheduler.pause(job, cause);
  await Promise.all(job.runs().map((run) => supervisor.stop(run, cause)));
  await scheduler.finished(job);
  // With `cleanup: delete`, it may be gone by now.
  if (job.isAllDeleted) return;
  jobs.change(job, () => {
    clearPause(job);
    job.progress.isKilled = true;
  });
}

/** The parent's model gets the results that are owed to it, in place of their push. */
async function handOverJob(
  engine: Engine,
  job: Job,
  caller: Caller,
  work: () => Promise<boolean>,
): Promise<ActionResult> {
  const { ledger } = engine;
  return withClaim(engine, job.runs(), async () => {
    if (!(await work()))
      return textOnly(`Stopped waiting. ${job.id} goes on, and its results will be sent to you.`);
    const owed = job.runs().filter((run) => run.record.background && ledger.isOwed(run));
    const { text } = owed.length > 0 ? handOver(engine, owed, caller) : { text: "" };
    const results = job.results();
    return {
      text: text || describeJob(engine, job, true),
      results,
      job: job.summary(),
      isError: false,
    };
  });
}

export function killJob(
  engine: Engine,
  job: Job,
  cause: string,
  caller: Caller,
): Promise<ActionResult> {
  return handOverJob(engine, job, caller, () => stopJob(engine, job, cause).then(() => true));
}

/** Until the job is done or paused, or one of its runs has a question. */
export function waitForJob(engine: Engine, job: Job, caller: Caller): Promise<ActionResult> {
  checkNotElsewhere(job);
  // A question that was asked a moment ago has not reached the parent either.
  const unheard = job.runs().filter((run) => run.live || engine.ledger.isOwed(run));
  const asked = new Promise<void>((resolve) => {
    for (const run of unheard)
      void run.ended.then(() => run.record.status === "needs_input" && resolve());
  });
  const over = Promise.race([engine.scheduler.finished(job), asked]);
  return handOverJob(engine, job, caller, async () => {
    const ending = await waitFor(engine, job.runs(), over, caller);
    return ending === "done" || ending === "detached";
  });
}

/** At the start of a session. Nothing resumes unasked. */
export function nameUnfinishedJobs({ jobs, host, store }: Engine): void {
  if (host.inherited) return;
  const unfinished = jobs.unfinished().filter(({ state }) => state !== "running");
  const lines = unfinished
    .slice(-MOST_NAMED)
    .map((job) => `${listedJobLine(job)}. To go on: /subagents resume ${job.id}`);
  if (unfinished.length > MOST_NAMED) lines.push("/subagents list has the others.");
  if (lines.length > 0)
    void host.user.tell(inert(["Unfinished subagent jobs:", ...lines].join("\n")), "warning");

  // A job that was cut off but holds no task back is named once.
  for (const { id, state } of unfinished.slice(-MOST_NAMED)) {
    const dir = store.jobs.dirOf(id);
    if (dir && state === "done") store.jobs.markFinished(dir);
  }
}
