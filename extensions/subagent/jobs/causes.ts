// Groups the tasks that did not complete by what went wrong, so that a hundred failures read as three.

import { isLive, type RunResult } from "../protocol/result.ts";
import { oneLine } from "../text/format.ts";

export interface Cause {
  /** The first line of the error, with `{item}` for each task's own item. */
  cause: string;
  results: RunResult[];
}

function causeOf({ status, error = status, label }: RunResult): string {
  const [line = ""] = error.split("\n");
  if (!label) return oneLine(line);
  // Only whole words, or the item `a` would match in every one.
  const literal = label.replace(
    /[^\p{L}\p{N}]/gu,
    (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`,
  );
  const item = new RegExp(`(?<![\\p{L}\\p{N}])${literal}(?![\\p{L}\\p{N}])`, "gu");
  return oneLine(line.replace(item, "{item}"));
}

/** The commonest cause comes first. */
export function failuresByCause(results: RunResult[]): Cause[] {
  const failures = results
    .filter((result) => !isLive(result) && !["completed", "needs_input"].includes(result.status))
    .map((result) => ({ result, cause: causeOf(result) }));
  // Times, amounts and request ids differ between failures of one kind. An HTTP status does not.
  const kinds = Map.groupBy(failures, ({ cause }) =>
    cause.replace(/\b(?![45]\d\d\b)[\w.]*\d[\w.]*/g, "#"),
  );
  return [...kinds.values()]
    .map((kind) => ({ cause: kind[0]?.cause ?? "", results: kind.map(({ result }) => result) }))
    .sort((a, b) => b.results.length - a.results.length);
}
