// A race is decided once, by the first round of any rival to complete.

import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import type { Job } from "../store/job.ts";
import type { JobStore } from "../store/job-store.ts";
import type { Supervisor } from "./supervisor.ts";

/** A crash can come between the winner's landing and the note of it in the job. */
export function winnerOf(job: Job, { registry }: Supervisor): string | undefined {
  if (!job.request.race) return undefined;
  const hasLanded = (id: string): boolean =>
    registry.rounds(id).some(({ record }) => record.changes?.state === "applied");
  return job.winner ?? job.tasks.find(({ id }) => hasLanded(id))?.id;
}

/** The others are stopped in the tick in which the winner lands, so no second one can. */
export function enterRace(job: Job, run: Run, supervisor: Supervisor, jobs: JobStore): void {
  const winner = run.record.id;
  run.decided.addEventListener("abort", () => {
    if (run.verdict !== "completed") return;
    run.note(note("course", "It won the race."));
    for (const { id } of job.tasks.filter((rival) => rival.id !== winner)) {
      const loser = supervisor.registry.rounds(id).at(-1);
      if (loser) void supervisor.stop(loser, `Stopped, because ${winner} won the race.`);
    }
    jobs.save({ ...job, winner });
  });
}
