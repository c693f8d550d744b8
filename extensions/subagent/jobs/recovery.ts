// Puts in order the runs and jobs of a pi that ended without letting go of them.

import { basename } from "node:path";
import { refreshChanges } from "../runs/refresh-changes.ts";
import type { Registry } from "../runs/registry.ts";
import { latestTurn, takeTurn } from "../store/job-turns.ts";
import { isGone, NOBODY, ownName } from "../store/owner.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/format.ts";
import type { Job } from "./job.ts";
import type { Jobs } from "./jobs.ts";

const LOST = "pi ended before this run did. send continues it.";

/** Takes over the results that an earlier pi still owed this session, and ends the runs that it left. */
export function adoptOwedRuns(store: Store, registry: Registry): void {
  for (const { record, dir } of store.adoptOwed()) registry.add(record, dir).lose(LOST);
}

/** Their folders. */
export function abandonedJobs({ jobs }: Store): string[] {
  return jobs.unfinished().flatMap((id) => {
    const dir = jobs.dirOf(id);
    const owner = dir ? latestTurn(dir).owner : NOBODY;
    return dir && owner !== NOBODY && isGone(owner) ? [dir] : [];
  });
}

/** Gives an ending to their runs. Call it once their changes have been saved. */
export function recoverJobs(dirs: string[], jobs: Jobs, store: Store): void {
  for (const dir of dirs) {
    try {
      recoverJob(dir, jobs, store);
    } catch (error) {
      store.problems.add(`${basename(dir)} was left alone: ${messageOf(error)}.`);
    }
  }
}

function recoverJob(dir: string, jobs: Jobs, store: Store): void {
  const { number, owner } = latestTurn(dir);
  // Another pi may have done this meanwhile, and left the job to nobody.
  if (owner === NOBODY || !isGone(owner)) return;
  const job = jobs.view(dir);
  const turn = takeTurn(dir, number, ownName());
  if (turn === undefined) return;

  job.turn = turn;
  const cutOff = job.runs().filter((run) => run.live || run.record.status === "lost");
  for (const run of cutOff) run.lose(LOST);
  refreshChanges(cutOff);
  job.progress.reason = "pi ended while it ran.";
  job.progress.holdsBackRetries =
    (job.progress.counts.queued ?? 0) > (job.counts().queued ?? 0) + cutOff.length;
  job.progress.spentUsd = Math.max(job.spentUsd, costOnRecord(job, store));
  jobs.release(job);
}

/** The runs that were cut off had spent more than the job had counted by then. */
function costOnRecord(job: Job, store: Store): number {
  return job
    .runs()
    .flatMap(({ dir, record }) => store.readRounds(dir, record.id))
    .reduce((sum, { record }) => sum + (record.usage.cost?.total ?? 0), 0);
}
