// After /clone or /fork, the new session gets its own copy of the runs that its history names. The
// runs of a job belong to the project, so both sessions share those.

import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { allRunsDir } from "../config/paths.ts";
import { changeSetName } from "../landing/change-store.ts";
import { isLive, resultsInEntry, runKey } from "../protocol/result.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/format.ts";
import { slug } from "../text/names.ts";

export function copyNamedRuns(entries: SessionEntry[], store: Store): void {
  const results = entries.flatMap(resultsInEntry);
  const promised = new Set(results.filter(isLive).map(runKey));
  const delivered = new Set(results.filter((result) => !isLive(result)).map(runKey));
  const isOwed = (record: RunRecord): boolean =>
    promised.has(runKey(record)) && !delivered.has(runKey(record)) && record.delivery !== "skipped";
  const own = store.storedRuns();

  // The latest mention wins, as after a clone of a clone.
  const folders = new Map(results.map(({ id, transcriptPath }) => [id, dirname(transcriptPath)]));
  for (const [id, folder] of folders) {
    // A session file can come from anywhere, and must not make this read just any folder.
    const isOurs = slug(id) === id && dirname(dirname(folder)) === allRunsDir();
    if (own.has(id) || !isOurs || !existsSync(folder)) continue;

    try {
      const rounds = store.readRounds(folder, id);
      if (rounds.length === 0 || rounds.some(({ record }) => record.job !== undefined)) {
        store.borrow(folder, id);
        for (const stored of rounds.filter(({ record }) => isOwed(record) && !isLive(record)))
          store.save({ ...stored, record: { ...stored.record, delivery: "owed" } });
        continue;
      }
      store.copyIn(folder, (record) => {
        const settled = record.delivery === "owed" ? "delivered" : record.delivery;
        const delivery = isLive(record) || isOwed(record) ? "owed" : settled;
        return { ...record, changeSet: changeSetName(record, folder), delivery };
      });
    } catch (error) {
      store.problems.add(
        `${id} could not be copied from the session that this one came from: ${messageOf(error)}`,
      );
    }
  }
}
