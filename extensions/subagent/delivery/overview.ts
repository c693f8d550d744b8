// How a report on many runs opens.

import { createHash } from "node:crypto";
import { describeTally, tallyOf } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import type { Store } from "../store/store.ts";
import { count, firstBytes, KB, listSome, oneLine } from "../text/format.ts";

const MAX_NAMES_BYTES = 24 * KB;
const MOST_NOTES = 4;

/** `scout-3, scout-4, scout-5` is `scout-3 to scout-5`. */
function asRanges(ids: string[]): string[] {
  const successor = (id = ""): string => id.replace(/\d+$/, (number) => String(Number(number) + 1));
  const ranges: { first: string; last: string }[] = [];
  for (const id of ids) {
    const open = ranges.at(-1);
    if (open && successor(open.last) === id) open.last = id;
    else ranges.push({ first: id, last: id });
  }
  return ranges.map(({ first, last }) => (first === last ? first : `${first} to ${last}`));
}

function notCompleted(runs: Run[]): string {
  const unfinished = runs
    .map(({ record }) => record)
    .filter(({ status }) => status !== "completed");
  const byStatus = [...Map.groupBy(unfinished, ({ status }) => status)];
  const lines = (shorten: (ids: string[]) => string[]): string =>
    byStatus
      .map(([status, records]) => `${status}: ${shorten(records.map(({ id }) => id)).join(", ")}`)
      .join("\n");

  const inFull = lines((ids) => ids);
  return Buffer.byteLength(inFull) <= MAX_NAMES_BYTES
    ? inFull
    : firstBytes(lines(asRanges), MAX_NAMES_BYTES);
}

/** A note beside `Passed` must be seen even where its run is not. */
function notesOnCompleted(runs: Run[]): string[] {
  const notes = runs.flatMap(({ record: { id, status, notes } }) =>
    status === "completed" ? notes.map((text) => ({ id, text: oneLine(text, 200) })) : [],
  );
  const kinds = [...Map.groupBy(notes, ({ text }) => text)].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  const lines = kinds.slice(0, MOST_NOTES).map(([text, all]) => {
    const ids = all.map(({ id }) => id);
    return `${listSome(ids, 2)}: ${firstBytes(text, 300)}`;
  });
  const rest = kinds.length - lines.length;
  return rest > 0 ? [...lines, `That file has ${count(rest, "more note")}.`] : lines;
}

/** `whole` is the report without any cut. It goes to a file. */
export function overviewOf(runs: Run[], whole: string, store: Store): string {
  const counts = `${runs.length} runs: ${describeTally(tallyOf(runs.map(({ record }) => record)))}.`;
  let place: string;
  try {
    const name = `all-${createHash("sha256").update(whole).digest("hex").slice(0, 8)}`;
    place = `All answers, whole, are in ${store.saveAnswer(runs[0]?.dir ?? "", name, whole)}`;
  } catch {
    place = "No disk would take all the answers. The wait action gives any one of them.";
  }
  return [counts, notCompleted(runs), place, ...notesOnCompleted(runs)].filter(Boolean).join("\n");
}
