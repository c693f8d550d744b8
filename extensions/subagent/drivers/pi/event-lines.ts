// Decodes a pi child's stdout, in linear time and bounded memory.
import { Writable } from "node:stream";
import ndjson from "ndjson";
import { MB } from "../../text/format.ts";

export const MAX_LINE_BYTES = 16 * MB;

const NEWLINE = 0x0a;
const EVENT_START = Buffer.from('{"type":"');
const EVENT_TYPE = /^\{"type":"(\w+)"/;

/** Skipping a line allocates so little that V8 would let some 60 MB of its chunks pile up before it collects. */
function release({ buffer, length }: Buffer): void {
  if (buffer instanceof ArrayBuffer && buffer.byteLength === length) buffer.transfer(0);
}

/**
 * ndjson alone is quadratic on long lines and ends at a bare `null`. So it gets whole lines only,
 * and only those of `wanted` types: pi repeats the entire run in some others.
 */
export function eventDecoder(
  wanted: ReadonlySet<string>,
  onEvent: (event: object) => void,
  maxBytes = MAX_LINE_BYTES,
): Writable {
  const parser = ndjson.parse({ strict: false }).on("data", onEvent);
  // One array for all lines: V8 may allocate a new one per line as old, which keeps its chunks until a full collection.
  const held: Buffer[] = [];
  let heldBytes = 0;
  let skipping = false;

  const isUnwanted = (start: Buffer): boolean => {
    const type = EVENT_TYPE.exec(start.toString("latin1", 0, 64))?.[1];
    return type !== undefined && !wanted.has(type);
  };
  const hold = (piece: Buffer): void => {
    skipping ||= heldBytes + piece.length > maxBytes || (heldBytes === 0 && isUnwanted(piece));
    heldBytes += piece.length;
    if (skipping) held.length = 0;
    else held.push(piece);
  };
  const endLine = (): void => {
    // Copies only a line that came in pieces.
    const line = (held.length === 1 && held[0]) || Buffer.concat(held);
    // Stray output that lacks a line break ends up in front of the next event.
    const start = line.indexOf(EVENT_START);
    if (start >= 0 && !isUnwanted(line.subarray(start))) parser.write(line.subarray(start));
    held.length = 0;
    heldBytes = 0;
    skipping = false;
  };

  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      let from = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, from)) {
        hold(chunk.subarray(from, end + 1));
        endLine();
        from = end + 1;
      }
      if (from < chunk.length) hold(chunk.subarray(from));
      if (skipping && from === 0) release(chunk);
      done();
    },
    final(done) {
      endLine();
      parser.once("end", done).end();
    },
  });
}
