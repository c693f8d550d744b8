// A race is decided once, by the first round of any rival to complete.

import { basename } from "node:path";
import type { Job } from "../jobs/job.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import type { Supervisor } from "./supervisor.ts";

/** The others are stopped in the tick in which the winner lands, so no second one can. */
export function enterRace(job: Job, run: Run, supervisor: Supervisor, jobs: Jobs): void {
  run.decided.addEventListener("abort", () => {
    if (run.verdict !== "completed") return;
    run.note(note("course", "It won the race."));
    for (const loser of job.runs().filter((rival) => rival !== run))
      void supervisor.stop(loser, `Stopped, because ${run.record.id} won the race.`);
    job.progress.winner = basename(run.dir);
    jobs.save(job);
  });
}
