import { closeSync, openSync, readSync } from "node:fs";

const CHUNK_BYTES = 256 * 1024;

/** Reads a file of any size in little memory. Each chunk is overwritten by the next. */
export function* chunksOf(path: string | Buffer): Generator<Buffer> {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  const file = openSync(path, "r");
  try {
    for (let size = readSync(file, buffer); size > 0; size = readSync(file, buffer))
      yield buffer.subarray(0, size);
  } finally {
    closeSync(file);
  }
}

/** The lines of a file, as raw strings. Each is cut to `maxLength`. */
export function* linesIn(path: string, maxLength: number): Generator<string> {
  let unfinished = "";
  for (const chunk of chunksOf(path)) {
    const lines = (unfinished + chunk.toString("latin1")).split("\n");
    unfinished = lines.pop()?.slice(0, maxLength) ?? "";
    for (const line of lines) yield line.slice(0, maxLength);
  }
  if (unfinished) yield unfinished;
}
