// One record on disk. Its id there is the name of its folder, whatever a session calls the run.

import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { Failure } from "../util/errors.ts";
import { RECORD_VERSION, type RunRecord, recordSchema } from "./record.ts";

export function writeRecord(dir: string, record: RunRecord): void {
  const text = JSON.stringify({ ...record, id: basename(dir) });
  // No fsync: it would cost each run milliseconds, and only matters when the machine itself goes down.
  const options = { mode: 0o600, fsync: false };
  writeFileAtomic.sync(join(dir, `record-${record.round}.json`), text, options);
}

/** Undefined if there is no such file. */
export function readRecord(path: string): RunRecord | undefined {
  if (!existsSync(path)) return undefined;
  const id = basename(dirname(path));
  let problem = "is damaged";
  try {
    const data = JSON.parse(readFileSync(path, "utf8"));
    if (data.version > RECORD_VERSION) problem = "was written by a newer version of pi-delegate";
    const record = recordSchema.parse(data);
    if (record.id === id) return record;
  } catch {
    // Reported below.
  }
  const text = `The record of ${id} ${problem}, and was left alone: ${path}`;
  throw new Failure("ERR_DELEGATE_STORE", text);
}
