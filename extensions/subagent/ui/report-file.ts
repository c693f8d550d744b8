// The file that `--report` names.

import { closeSync, openSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import type { RunDetails } from "../protocol/result.ts";
import { messageOf } from "../text/format.ts";
import { Failure, Refusal } from "../util/errors.ts";

function isSameFile(one: string, other: string): boolean {
  const [a, b] = [one, other].map((path) => statSync(path, { throwIfNoEntry: false }));
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

/** Hours of work must not end in a report that has no place. An earlier report is left as it is. */
export function checkReportPath(path: string, jobFile?: string): void {
  try {
    if (jobFile && isSameFile(path, jobFile)) throw new Error("it is the job file");
    const existing = statSync(path, { throwIfNoEntry: false });
    // Whoever reads a pipe would take the trial for the report.
    if (existing?.isFIFO()) return;
    closeSync(openSync(path, "a"));
    if (!existing) rmSync(realpathSync(path));
  } catch (cause) {
    throw new Refusal(
      `Nothing was started, as the report cannot be written to ${path}: ${messageOf(cause)}`,
      { cause },
    );
  }
}

export function writeReport(path: string, { job, results }: RunDetails): void {
  try {
    writeFileSync(path, `${JSON.stringify({ job, results }, null, 2)}\n`);
  } catch (cause) {
    throw new Failure("ERR_DELEGATE_DISK", `The report was not written: ${messageOf(cause)}`, {
      cause,
    });
  }
}
