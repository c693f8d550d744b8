// With `cleanup: delete`, removes the files of each run that owes nothing any more, and its job with the last.

import { basename } from "node:path";
import { forgetApplied } from "../landing/change-store.ts";
import type { Registry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import type { Store } from "../store/store.ts";
import type { Jobs } from "./jobs.ts";

export class CleanUp {
  private settled: Run[] = [];

  constructor(
    private readonly registry: Registry,
    private readonly jobs: Jobs,
    private readonly store: Store,
  ) {}

  /** Thousands of runs can be delivered in one tick, and their job is saved once for them all. */
  onSettled(run: Run): void {
    if (run.record.cleanup !== "delete") return;
    if (run.record.job === undefined) {
      if (this.owesNothing(run)) this.remove(run);
    } else if (this.settled.push(run) === 1) queueMicrotask(() => this.cleanJobs());
  }

  private cleanJobs(): void {
    const byJob = Map.groupBy(this.settled.splice(0), ({ record }) => record.job ?? "");
    for (const [id, runs] of byJob) runs[0]?.onDisk(() => this.cleanJob(id, runs));
  }

  private cleanJob(id: string, settled: Run[]): void {
    const job = this.jobs.get(id);
    if (job.holder) return;
    // These were kept for their answers, when they were delivered.
    const spared = job
      .runs()
      .filter((run) => run.record.delivery === "delivered" && !job.wasDeleted(job.indexOf(run)));
    const needed = job.stillNeeded();
    const doomed = [...new Set([...settled, ...spared])]
      .map((run) => this.registry.rounds(run.record.id).at(-1) ?? run)
      .filter(
        (run) => run.record.cleanup === "delete" && this.owesNothing(run) && !needed.has(run),
      );
    if (doomed.length === 0) return;

    // Their endings are saved first, so that no resume runs them again.
    const endings = doomed.map(({ dir, record }) => [basename(dir), record.status]);
    this.jobs.change(job, () => {
      job.progress.deleted = { ...job.progress.deleted, ...Object.fromEntries(endings) };
    });
    for (const run of doomed) this.remove(run);
    if (job.isAllDeleted) this.jobs.remove(job.dir);
  }

  private owesNothing({ record: { id } }: Run): boolean {
    const rounds = this.registry.rounds(id);
    const isOwed = rounds.some(({ record }) => record.delivery === "owed");
    return !isOwed && rounds.at(-1)?.record.status !== "needs_input";
  }

  private remove(run: Run): void {
    run.onDisk(() => {
      this.store.remove(run.dir);
      for (const { changeSetName } of this.registry.rounds(run.record.id))
        forgetApplied(changeSetName);
    });
  }
}
