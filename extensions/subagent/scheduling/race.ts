// A race is decided once: by the first round of any rival to complete, or else by its judge.

import { basename } from "node:path";
import type { Job } from "../jobs/job.ts";
import type { Jobs } from "../jobs/jobs.ts";
import type { Plan } from "../planning/plan.ts";
import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import { JudgedRace } from "./judged-race.ts";
import type { Supervisor } from "./supervisor.ts";

export class Races {
  private readonly judged = new WeakMap<Job, JudgedRace>();

  constructor(private readonly context: { supervisor: Supervisor; jobs: Jobs }) {}

  /** For a rival in an undecided race. Returns what it has to wait in, if there is a judge. */
  enter(job: Job, run: Run, { judge }: Plan): JudgedRace | undefined {
    if (!judge) {
      run.decided.addEventListener("abort", () => {
        if (run.verdict === "completed") this.declareWinner(job, run, []);
      });
      return undefined;
    }

    const current = this.judged.get(job);
    const race =
      current && !current.isOver
        ? current
        : new JudgedRace(job, this.context.jobs, judge, (winner, spared) =>
            this.declareWinner(job, winner, spared),
          );
    this.judged.set(job, race);
    race.add(run);
    return race;
  }

  /** The others are stopped in the tick in which the winner lands, so no second one can. */
  private declareWinner(job: Job, winner: Run, spared: Run[]): void {
    const { supervisor, jobs } = this.context;
    winner.note(note("course", "It won the race."));
    for (const loser of job.runs().filter((rival) => rival !== winner && !spared.includes(rival)))
      void supervisor.stop(loser, `Stopped, because ${winner.record.id} won the race.`);
    job.progress.winner = basename(winner.dir);
    jobs.save(job);
  }
}
