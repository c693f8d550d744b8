// Deletes old stored runs, of every session.

import { rmSync } from "node:fs";
import { DAY_MS } from "../config/timings.ts";
import type { Engine } from "../engine/engine.ts";
import { changeSetName, forgetApplied, keptNames } from "../landing/change-store.ts";
import { type ArchivedRun, archivedRuns, readArchivedRun } from "../store/archive.ts";
import { archivedJobs, isDone, removeRunsOf } from "../store/job-archive.ts";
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

export async function prune(
  { host, supervisor, store, jobs }: Engine,
  days: number,
): Promise<string> {
  const before = Date.now() - days * DAY_MS;
  const age = `older than ${count(days, "day")}`;
  const keptAtFirst = new Set(keptNames());
  const dirs: string[] = [];
  const stored = archivedJobs(store.jobs);
  const jobOf = new Map(stored.flatMap((job) => job.runDirs.map((dir) => [dir, job] as const)));
  const unfinished = new Set(stored.filter((job) => !isDone(store.jobs, job)));
  for (const run of archivedRuns()) {
    const job = jobOf.get(run.dir);
    if (mayGo(run, before, keptAtFirst) && !(job && unfinished.has(job))) dirs.push(run.dir);
  }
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
  const remove = (dir: string): ArchivedRun[] => {
    // It may have been continued while the user thought it over.
    const run = readArchivedRun(dir);
    if (!mayGo(run, before, kept) || own.get(dir)?.some(({ live }) => live)) return [];

    appendSpending(log.missingOf(run.rounds));
    for (const round of own.get(dir) ?? []) supervisor.registry.forget(round);
    store.remove(dir);
    rmSync(dir, { recursive: true, force: true });
    // A copy in another session only borrows its changes.
    for (const record of run.rounds.filter(({ changeSet }) => changeSet === undefined))
      forgetApplied(changeSetName(record, dir));
    deleted++;
    return [run];
  };
  for (const [job, ofJob] of Map.groupBy(dirs, (dir) => jobOf.get(dir))) {
    if (!job) ofJob.forEach(remove);
    else if (removeRunsOf(store.jobs, job, () => ofJob.flatMap(remove))) jobs.remove(job.dir);
  }
  return `Deleted ${count(deleted, "stored run")} ${age}.`;
}
