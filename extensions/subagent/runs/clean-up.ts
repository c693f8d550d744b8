import { forgetApplied } from "../landing/change-store.ts";
import type { Store } from "../store/store.ts";
import type { Registry } from "./registry.ts";
import type { Run } from "./run.ts";

/** With `cleanup: delete`, removes the files of a run that owes nothing any more. */
export function cleanUp(run: Run, registry: Registry, store: Store): void {
  const { id, cleanup, job } = run.record;
  if (cleanup !== "delete") return;
  const rounds = registry.rounds(id);
  const isOwed = rounds.some(({ record }) => record.delivery === "owed");
  if (isOwed || rounds.at(-1)?.record.status === "needs_input") return;

  run.onDisk(() => {
    store.remove(run.dir);
    for (const { changeSetName } of rounds) forgetApplied(changeSetName);
    if (job !== undefined) store.jobs.removeIfUnused(job);
  });
}
