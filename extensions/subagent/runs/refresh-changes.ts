import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { shownName } from "../git/git.ts";
import { setsOfRound, summaryOf } from "../landing/change-store.ts";
import type { Run } from "./run.ts";

/** Brings the records in line with the change store, which another pi or a recovery may have changed. */
export function refreshChanges(runs: Run[]): void {
  for (const run of runs) {
    const sets = setsOfRound(run.changeSetName);
    const own = sets.at(-1);
    if (!own) continue;

    // Where some of its files are applied and the rest kept, the record tells of the rest.
    const changes = summaryOf(sets.filter(({ state }) => state === own.state));
    const names = new Set(sets.flatMap(({ files }) => files.map(({ name }) => name)));
    const files = [...names].map((name) => join(own.root, shownName(name)));
    if (!isDeepStrictEqual(changes, run.record.changes))
      run.apply({ type: "changes", changes, files });
    if (own.answer) run.apply({ type: "landed", answer: own.answer, caveats: own.caveats ?? [] });
  }
}
