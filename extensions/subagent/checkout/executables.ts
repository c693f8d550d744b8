// Finds text that a compiled program carries into memory. Debug information does not count: it
// names the project's path in nearly every program, and has no say in what the program does.

import { closeSync, fstatSync, openSync, readSync } from "node:fs";

const ELF_64 = "\x7fELF\x02\x01";
const MACH_O_64 = "\xcf\xfa\xed\xfe";
const UNIVERSAL = "\xca\xfe\xba\xbe\0\0\0";
const ARCHIVE = "!<arch>\n";

/** Longer than any path that is looked for. */
const MAX_PATH_BYTES = 1024;

interface Span {
  offset: number;
  size: number;
}

type Reader = (span: Span) => Buffer;

const number64 = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64LE(at));

function* elfData(read: Reader, start: number): Generator<Span> {
  const [SHF_ALLOC, SHF_EXECINSTR, SHT_NOBITS] = [2, 4, 8];
  const header = read({ offset: start, size: 64 });
  const [entrySize, entries] = [header.readUInt16LE(58), header.readUInt16LE(60)];
  const table = read({ offset: start + number64(header, 40), size: entrySize * entries });

  for (let at = 0; at < table.length; at += entrySize) {
    const isData = (table.readUInt32LE(at + 8) & (SHF_ALLOC | SHF_EXECINSTR)) === SHF_ALLOC;
    if (isData && table.readUInt32LE(at + 4) !== SHT_NOBITS)
      yield { offset: start + number64(table, at + 24), size: number64(table, at + 32) };
  }
}

function* machOData(read: Reader, start: number): Generator<Span> {
  const [LC_SEGMENT_64, SEGMENT_BYTES, SECTION_BYTES] = [0x19, 72, 80];
  const size = read({ offset: start, size: 32 }).readUInt32LE(20);
  const commands = read({ offset: start + 32, size });
  // These name the libraries that it loads, and the folders in which it looks for them.
  yield { offset: start + 32, size };

  for (let at = 0; at < size; at += commands.readUInt32LE(at + 4) || size) {
    const sections =
      commands.readUInt32LE(at) === LC_SEGMENT_64 ? commands.readUInt32LE(at + 64) : 0;
    for (let index = 0; index < sections; index++) {
      const section = commands.subarray(at + SEGMENT_BYTES + index * SECTION_BYTES);
      const offset = section.readUInt32LE(48);
      if (offset > 0 && !section.toString("latin1", 16, 32).startsWith("__DWARF"))
        yield { offset: start + offset, size: number64(section, 40) };
    }
  }
}

/** A Mac's file with one part for each kind of processor. */
function* universalData(read: Reader, start: number): Generator<Span> {
  // A Java class begins with the same bytes, followed by a version of 45 or more.
  const [MOST_PARTS, PART_BYTES] = [44, 20];
  const parts = read({ offset: start, size: 8 }).readUInt32BE(4);
  for (let index = 0; parts <= MOST_PARTS && index < parts; index++) {
    const part = read({ offset: start + 8 + index * PART_BYTES, size: PART_BYTES });
    yield* dataOf(read, start + Math.max(8, part.readUInt32BE(8)));
  }
}

/** A static library, or Rust's rlib. */
function* archiveData(read: Reader, start: number): Generator<Span> {
  const HEADER_BYTES = 60;
  for (let at = start + ARCHIVE.length; ; ) {
    const header = read({ offset: at, size: HEADER_BYTES }).toString("latin1");
    const size = Number.parseInt(header.slice(48, 58), 10);
    if (!(size >= 0)) return;

    // BSD's ar puts a long name in front of the content.
    const nameBytes = Number(/^#1\/(\d+)/.exec(header)?.[1] ?? 0);
    yield* dataOf(read, at + HEADER_BYTES + nameBytes);
    at += HEADER_BYTES + size + (size % 2);
  }
}

function* dataOf(read: Reader, start: number): Generator<Span> {
  const magic = read({ offset: start, size: 8 }).toString("latin1");
  if (magic.startsWith(ELF_64)) yield* elfData(read, start);
  if (magic.startsWith(MACH_O_64)) yield* machOData(read, start);
  if (magic.startsWith(UNIVERSAL)) yield* universalData(read, start);
  if (magic === ARCHIVE) yield* archiveData(read, start);
}

/** What follows each of these raw prefixes in a program's data. Empty for any other kind of file. */
export function compiledAfter(path: Buffer, prefixes: string[]): Set<string> {
  const found = new Set<string>();
  const file = openSync(path, "r");
  const fileBytes = fstatSync(file).size;
  const read: Reader = ({ offset, size }) => {
    const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(size, fileBytes - offset)));
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, offset));
  };

  try {
    for (const span of dataOf(read, 0)) {
      const data = read(span);
      for (const prefix of prefixes) {
        const next = (from: number): number => data.indexOf(prefix, from, "latin1");
        for (let at = next(0); at >= 0; at = next(at + prefix.length)) {
          const rest = data.toString("latin1", at + prefix.length, at + MAX_PATH_BYTES);
          found.add(rest.split("\0", 1)[0] ?? "");
        }
      }
    }
  } catch (error) {
    // A file that is cut off, as in mid-build, cannot be run either.
    if (!(error instanceof RangeError)) throw error;
  } finally {
    closeSync(file);
  }
  return found;
}
