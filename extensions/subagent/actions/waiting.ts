// A call that waits for runs, and what it gets.

import { paragraphs } from "../briefing/prompt.ts";
import { detailsOfOnly } from "../delivery/job-report.ts";
import { report } from "../delivery/report.ts";
import type { Engine } from "../engine/engine.ts";
import type { Job } from "../jobs/job.ts";
import { type Note, note } from "../protocol/notes.ts";
import {
  type JobOutlook,
  type JobSummary,
  MOST_SHOWN_SINGLY,
  type RunDetails,
  type RunResult,
  tallyOf,
} from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { onProgress } from "../scheduling/progress.ts";
import { firstBytes, KB, listSome } from "../text/format.ts";

/** Whoever asks: a tool call, or the user. */
export interface Caller {
  id: string;
  /** The parent's model does not know what the user asked for, so the result has to say it. */
  isUser?: boolean;
  /** Another extension. What it gets never reaches the parent's transcript. */
  isExtension?: boolean;
  /** The tool calls that this one was made from, innermost first. */
  scripts?: string[];
  signal?: AbortSignal;
  onProgress?(progress: RunDetails): void;
}

export const THE_USER: Caller = { id: "user", isUser: true };

export const isScriptCall = ({ scripts = [] }: Caller): boolean => scripts.length > 0;

export interface ActionResult {
  text: string;
  results: RunResult[];
  /** Set if the results are those of one job. */
  job?: JobSummary;
  outlook?: JobOutlook;
  isError: boolean;
}

export const textOnly = (text: string): ActionResult => ({ text, results: [], isError: false });

export function idsOf(runs: Run[]): string {
  return listSome(
    runs.map(({ record }) => record.id),
    20,
  );
}

/** Lets the parent's model know what the user said to a child. */
export function usersWords(introduction: string, text: string): Note {
  const shown = firstBytes(text, 2 * KB);
  return note("told", `${introduction}: ${shown}${shown === text ? "" : " […]"}`);
}

function promiseOf(live: Run[], [job]: Job[]): string {
  if (live.length === 0) return "";
  const promise =
    job && live.length > MOST_SHOWN_SINGLY
      ? `${job.id}, with ${live.length} tasks. Its results will be sent to you.`
      : `${idsOf(live)}. Each result will be sent to you when it is ready.`;
  return `Running in the background: ${promise} Do not poll: go on with other work, or end your turn.`;
}

/** Gives the results of the runs that have ended, and tells the model to expect the others. */
export function handOver(
  { ledger, store, jobs: allJobs }: Engine,
  runs: Run[],
  caller: Caller,
  chain = false,
): ActionResult {
  const isScript = isScriptCall(caller);
  const live = runs.filter((run) => run.live);
  const ended = runs.filter((run) => !run.live && !run.isWithdrawn);
  const jobs = allJobs.among(runs);
  const repeated = new Set(
    isScript || caller.isUser ? [] : ended.filter((run) => ledger.wasJustSeen(run)),
  );
  const fresh = ended.filter((run) => !repeated.has(run));
  if (caller.isExtension) for (const run of fresh) ledger.settle(run, "delivered");
  // A script that has ended hears nothing, so these stay owed.
  else if (!isScript || !caller.signal?.aborted)
    ledger.hand(fresh, isScript ? { scripts: caller.scripts ?? [] } : "returned");

  // A question is no error.
  const sound = ended.filter(({ record }) =>
    ["completed", "needs_input"].includes(record.status),
  ).length;
  const fellShort = chain ? sound < ended.length : sound === 0 && ended.length > 0;
  const reminder =
    repeated.size > 0 &&
    `You have the result of ${idsOf([...repeated])} already, from earlier in this turn.`;
  return {
    text: paragraphs(report(fresh, store, { jobs }), reminder, promiseOf(live, jobs)),
    results: runs
      .filter((run) => !repeated.has(run))
      .map((run) => (run.live ? run.summary() : run.result())),
    ...detailsOfOnly(jobs),
    isError: live.length === 0 && fellShort,
  };
}

/** Of many runs, only those at work are described, so that an update costs the same at any size. */
export function progressOf(runs: Run[]): RunDetails {
  if (runs.length <= MOST_SHOWN_SINGLY) return { results: runs.map((run) => run.summary()) };
  const running = runs
    .filter(({ record }) => record.status === "running")
    .slice(0, MOST_SHOWN_SINGLY);
  return {
    results: running.map((run) => run.summary()),
    tally: tallyOf(runs.map(({ record }) => record)),
  };
}

type WaitEnding = "done" | "aborted" | "detached";

/** Shows progress until `work` is done, or the call is aborted or detached. */
export async function waitFor(
  { supervisor, detachers, jobs }: Engine,
  runs: Run[],
  work: Promise<unknown>,
  { signal, onProgress: show }: Caller,
  detachAfterMs = 0,
): Promise<WaitEnding> {
  const { promise, resolve } = Promise.withResolvers<WaitEnding>();
  const abort = (): void => resolve("aborted");
  const detach = (): void => resolve("detached");

  const timer = detachAfterMs > 0 ? setTimeout(detach, detachAfterMs) : undefined;
  const stopProgress = onProgress(supervisor, () =>
    show?.({ ...progressOf(runs), ...detailsOfOnly(jobs.among(runs)) }),
  );
  detachers.add(detach);
  signal?.addEventListener("abort", abort);
  if (signal?.aborted) abort();
  // The caller learns of a failure from `work` itself.
  void work.catch(() => {}).then(() => resolve("done"));

  const ending = await promise;
  clearTimeout(timer);
  stopProgress();
  detachers.delete(detach);
  signal?.removeEventListener("abort", abort);
  return ending;
}

/** Keeps the runs from being pushed while `work` lasts. What it leaves is pushed afterwards. */
export async function withClaim<Result>(
  engine: Engine,
  runs: Run[],
  work: () => Promise<Result>,
): Promise<Result> {
  const release = engine.ledger.claim(runs);
  try {
    return await work();
  } finally {
    release();
    void engine.pusher.schedule();
  }
}
