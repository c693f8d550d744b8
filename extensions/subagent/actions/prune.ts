// Deletes old stored runs, of every session.

import { rmSync } from "node:fs";
import { DAY_MS } from "../config/timings.ts";
import type { Engine } from "../engine/engine.ts";
import { changeSetName, forgetApplied, keptNames } from "../landing/change-store.ts";
import { type ArchivedRun, archivedRuns, readArchivedRun } from "../store/archive.ts";
import {
  type ArchivedJob,
  archivedJobs,
  isDone,
  needsItsAnswers,
  removeRunsOf,
} from "../store/job-archive.ts";
import type { JobStore } from "../store/job-store.ts";
import { appendSpending, SpendingLog } from "../store/spending.ts";
import { count } from "../text/format.ts";

function mayGo(run: ArchivedRun, before: number, kept: Set<string>): boolean {
  const isOver = run.rounds.every(
    ({ delivery, endedAt, createdAt }) => delivery !== "owed" && (endedAt ?? createdAt) < before,
  );
  const asks = run.rounds.at(-1)?.status === "needs_input";
  const hasKeptChanges = run.rounds.some((record) => kept.has(changeSetName(record, run.dir)));
  return run.isWhole && isOver && !asks && !hasKeptChanges;
}

/** The folders of the runs that may go, by their job. */
function oldRuns(store: JobStore, before: number): Map<ArchivedJob | undefined, string[]> {
  const kept = new Set(keptNames());
  const jobs = archivedJobs(store);
  const jobOf = new Map(jobs.flatMap((job) => job.runDirs.map((dir) => [dir, job] as const)));
  const dirs: string[] = [];
  const staying = new Set<ArchivedJob | undefined>();
  for (const run of archivedRuns()) {
    if (mayGo(run, before, kept)) dirs.push(run.dir);
    else if (run.rounds.length > 0) staying.add(jobOf.get(run.dir));
  }

  const byJob = Map.groupBy(dirs, (dir) => jobOf.get(dir));
  for (const job of jobs)
    if (!isDone(store, job) || (staying.has(job) && needsItsAnswers(store, job))) byJob.delete(job);
  return byJob;
}

export async function prune(
  { host, supervisor, store, jobs }: Engine,
  days: number,
): Promise<string> {
  const before = Date.now() - days * DAY_MS;
  const age = `older than ${count(days, "day")}`;
  const byJob = oldRuns(store.jobs, before);
  const dirs = [...byJob.values()].flat();
  if (dirs.length === 0) return `No stored run ${age} can be deleted.`;

  const question = `Delete ${count(dirs.length, "stored run")} ${age}?`;
  const loss = "They can then no longer be read, continued or undone. What they cost still counts.";
  if (!host.user.isPresent)
    await host.user.tell(`Deleting ${count(dirs.length, "stored run")} ${age}.`);
  else if (!(await host.user.ui.confirm(question, loss))) return "Nothing was deleted.";

  const log = new SpendingLog();
  const kept = new Set(keptNames());
  const own = Map.groupBy(supervisor.registry.loaded(), ({ dir }) => dir);
  let deleted = 0;
  // It may have been continued while the user thought it over.
  const ifStillOld = (dir: string): ArchivedRun[] => {
    const run = readArchivedRun(dir);
    return mayGo(run, before, kept) && !own.get(dir)?.some(({ live }) => live) ? [run] : [];
  };
  const remove = ({ dir, rounds }: ArchivedRun): void => {
    appendSpending(log.missingOf(rounds));
    for (const round of own.get(dir) ?? []) supervisor.registry.forget(round);
    store.remove(dir);
    rmSync(dir, { recursive: true, force: true });
    // A copy in another session only borrows its changes.
    for (const record of rounds.filter(({ changeSet }) => changeSet === undefined))
      forgetApplied(changeSetName(record, dir));
    deleted++;
  };
  for (const [job, ofJob] of byJob) {
    if (!job) for (const dir of ofJob) ifStillOld(dir).forEach(remove);
    else if (removeRunsOf(store.jobs, job, () => ofJob.flatMap(ifStillOld), remove))
      jobs.remove(job.dir);
  }
  return `Deleted ${count(deleted, "stored run")} ${age}.`;
}
