// The stored jobs of all projects, for `prune`.

import { existsSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { allJobsDir, namesIn, sessionRunsDir } from "../config/paths.ts";
import { slug } from "../text/names.ts";
import type { ArchivedRun } from "./archive.ts";
import { stateOf } from "./job.ts";
import { JOB_ID, type JobStore } from "./job-store.ts";
import { latestTurn, takeTurn } from "./job-turns.ts";
import { NOBODY, ownName } from "./owner.ts";

export interface ArchivedJob {
  dir: string;
  runDirs: string[];
  /** Some of its tasks come after others. */
  isOrdered: boolean;
}

/** A job that cannot be read is left out, and so left alone. */
export function archivedJobs(store: JobStore): ArchivedJob[] {
  const below = (dir: string): string[] => namesIn(dir).map((name) => join(dir, name));
  const dirs = below(allJobsDir())
    .filter((project) => /^[\da-f]+$/.test(basename(project)))
    .flatMap(below);
  return dirs
    .filter((dir) => JOB_ID.test(basename(dir)))
    .flatMap((dir) => {
      try {
        const { session = "", tasks } = store.read(dir);
        const runDirs = tasks.map(({ id }) => join(sessionRunsDir(session), slug(id)));
        return { dir, runDirs, isOrdered: tasks.some(({ after }) => after) };
      } catch {
        return [];
      }
    });
}

/** Whether it is neither running nor paused, and no crash is yet to be put in order. */
export function isDone(store: JobStore, { dir }: ArchivedJob): boolean {
  try {
    return stateOf(store.readProgress(dir), store.turnOf(dir).owner !== NOBODY) === "done";
  } catch {
    return false;
  }
}

/** Whether a resume of a job that is done may have to give one task the answer of another. */
export function needsItsAnswers(store: JobStore, job: ArchivedJob): boolean {
  return job.isOrdered && store.readProgress(job.dir).counts.completed !== job.runDirs.length;
}

/** Deletes the runs that `choose` gives, if their job is done. Returns whether it has no run left. */
export function removeRunsOf(
  store: JobStore,
  job: ArchivedJob,
  choose: () => ArchivedRun[],
  remove: (run: ArchivedRun) => void,
): boolean {
  const { dir, runDirs } = job;
  const { number } = latestTurn(dir);
  const turn = isDone(store, job) ? takeTurn(dir, number, ownName()) : undefined;
  if (turn === undefined) return false;
  try {
    const progress = store.readProgress(dir);
    const runs = choose();
    // Their endings are saved first, so that no resume runs them again.
    const endings = runs.map((run) => [basename(run.dir), run.rounds.at(-1)?.status]);
    store.saveProgress(dir, {
      ...progress,
      deleted: { ...progress.deleted, ...Object.fromEntries(endings) },
    });
    runs.forEach(remove);
  } finally {
    takeTurn(dir, turn, NOBODY);
  }

  const hasRun = (runDir: string): boolean =>
    namesIn(runDir).some((name) => name.startsWith("record-"));
  if (runDirs.some(hasRun)) return false;
  // The folders of the tasks that never began are empty.
  for (const runDir of runDirs)
    if (existsSync(runDir) && namesIn(runDir).length === 0) rmSync(runDir, { recursive: true });
  return true;
}
