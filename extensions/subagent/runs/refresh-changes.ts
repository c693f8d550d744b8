import { join } from "node:path";
import { shownName } from "../git/git.ts";
import { findChangeSet, summaryOf } from "../landing/change-store.ts";
import type { Run } from "./run.ts";

/** Brings the records in line with the change store, which another pi or a recovery may have changed. */
export function refreshChanges(runs: Run[]): void {
  for (const run of runs) {
    const set = findChangeSet(run.changeSetName);
    const changes = set && summaryOf([set]);
    if (!set || changes?.state === run.record.changes?.state) continue;
    run.apply({
      type: "changes",
      changes,
      files: set.files.map(({ name }) => join(set.root, shownName(name))),
    });
  }
}
