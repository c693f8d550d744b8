// After /clone or /fork, the new session gets its own copy of the runs that its history names.

import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { allRunsDir } from "../config/paths.ts";
import { changeSetName } from "../landing/change-store.ts";
import { isLive, resultsInEntry, runKey } from "../protocol/result.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/format.ts";

export function copyNamedRuns(entries: SessionEntry[], store: Store): void {
  const results = entries.flatMap(resultsInEntry);
  const promised = new Set(results.filter(isLive).map(runKey));
  const delivered = new Set(results.filter((result) => !isLive(result)).map(runKey));
  const own = new Set(store.storedIds());

  // The latest mention wins, as after a clone of a clone.
  const folders = new Map(results.map(({ id, transcriptPath }) => [id, dirname(transcriptPath)]));
  for (const [id, folder] of folders) {
    // A session file can come from anywhere, and must not make this read just any folder.
    const isOurs = basename(folder) === id && dirname(dirname(folder)) === allRunsDir();
    if (own.has(id) || !isOurs || !existsSync(folder)) continue;

    try {
      store.copyIn(folder, (record) => {
        const isOwed = promised.has(runKey(record)) && !delivered.has(runKey(record));
        const settled = record.delivery === "owed" ? "delivered" : record.delivery;
        const changeSet = changeSetName(record, folder);
        return {
          ...record,
          changeSet,
          delivery: isLive(record) || (isOwed && settled !== "skipped") ? "owed" : settled,
        };
      });
    } catch (error) {
      store.problems.add(
        `${id} could not be copied from the session that this one came from: ${messageOf(error)}`,
      );
    }
  }
}
