import { forgetApplied } from "../landing/change-store.ts";
import type { Registry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import type { Store } from "../store/store.ts";
import type { Jobs } from "./jobs.ts";

/** With `cleanup: delete`, removes the files of a run that owes nothing any more, and its job with the last. */
export function cleanUp(run: Run, registry: Registry, jobs: Jobs, store: Store): void {
  const { id, cleanup, job: jobId } = run.record;
  if (cleanup !== "delete") return;
  const rounds = registry.rounds(id);
  const isOwed = rounds.some(({ record }) => record.delivery === "owed");
  if (isOwed || rounds.at(-1)?.record.status === "needs_input") return;

  run.onDisk(() => {
    const job = jobId === undefined ? undefined : jobs.get(jobId);
    if (job?.holder || job?.stillNeeds(run)) return;

    if (job) jobs.noteDeleted(job, run);
    store.remove(run.dir);
    for (const { changeSetName } of rounds) forgetApplied(changeSetName);
    if (job?.isAllDeleted) jobs.remove(job.dir);
    else
      for (const before of job?.runsBefore(job.indexOf(run)) ?? [])
        cleanUp(before, registry, jobs, store);
  });
}
