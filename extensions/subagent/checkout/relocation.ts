// Tools store the project's path in what they make: virtual environments, build folders, links.
// A copy that still named that path would build and test the real tree, so it is replaced.

import * as fs from "node:fs";
import { relative, resolve } from "node:path";
import { isWithin } from "../config/paths.ts";
import { rawName } from "../git/git.ts";
import { KB, MB } from "../text/format.ts";
import { chunksOf } from "../util/chunks.ts";
import { setTimes, unlessUnreadable } from "./folders.ts";

/** Larger text is data. */
const MAX_TEXT_BYTES = 64 * MB;
const START = Buffer.allocUnsafe(64 * KB);

/** Where a path can begin: after a separator, a compiler's flag such as `-I`, or `file://`. */
const BEFORE = String.raw`(?<=^|[\s"'\x60=:;,(\[<>|!@]|\\[nt]|(?:^|[\s"';=])-\w+|://)`;
/** `/work/app-old` is another folder than `/work/app`. */
const AFTER = String.raw`(?![\w\x80-\xff@+~%-]|\.\w)`;

/** The project's real path, and those by which the user reached it through a link. */
export function pathsOfProject(root: string, folders: (string | undefined)[]): string[] {
  // Only the native one corrects the case of a path that was typed.
  const realOf = (path: string): string | undefined =>
    unlessUnreadable(() => fs.realpathSync.native(path));
  const aliases = folders.flatMap((folder) => {
    const real = folder && realOf(folder);
    return real && isWithin(root, real) ? resolve(folder, relative(real, root)) : [];
  });
  // A Mac's /tmp and /var are links into /private.
  aliases.push(root.replace(/^\/private(?=\/)/, ""));
  return [...new Set([root, ...aliases.filter((alias) => realOf(alias) === root)])];
}

function holdsAnyOf(path: Buffer, words: readonly string[]): boolean {
  const overlap = Math.max(...words.map(({ length }) => length));
  let text = "";
  for (const chunk of chunksOf(path)) {
    text = text.slice(-overlap) + chunk.toString("latin1");
    if (words.some((word) => text.includes(word))) return true;
  }
  return false;
}

/**
 * The content of a text file as a raw string. Undefined for a binary one. A large file that holds
 * none of the `sought` words counts as empty, so that it is never in memory whole.
 */
export function readText(path: Buffer, sought?: readonly string[]): string | undefined {
  const file = fs.openSync(path, "r");
  try {
    const start = START.subarray(0, fs.readSync(file, START, 0, START.length, 0));
    if (start.includes(0)) return undefined;
    if (start.length < START.length) return start.toString("latin1");
    const { size } = fs.fstatSync(file);
    if (size > MAX_TEXT_BYTES) return undefined;
    if (sought && size > MB && !holdsAnyOf(path, sought)) return "";

    const whole = fs.readFileSync(file);
    return whole.includes(0) ? undefined : whole.toString("latin1");
  } finally {
    fs.closeSync(file);
  }
}

/** Its time and mode stay, so that no build tool takes it for changed. */
export function rewriteFile(path: Buffer, text: string): void {
  const stats = fs.lstatSync(path);
  fs.chmodSync(path, 0o600);
  fs.writeFileSync(path, text, "latin1");
  fs.chmodSync(path, stats.mode);
  setTimes(path, stats);
}

export function rewriteLink(path: Buffer, target: string): void {
  const stats = fs.lstatSync(path);
  fs.unlinkSync(path);
  fs.symlinkSync(Buffer.from(target, "latin1"), path);
  setTimes(path, stats);
}

/** Replaces some paths with another, in raw strings. */
export class Relocation {
  readonly from: string[];
  private readonly to: string;
  private readonly pattern: RegExp;

  constructor(from: string[], to: string) {
    this.from = from.map(rawName);
    this.to = rawName(to);
    // One of the paths can begin with another, and what has been replaced must stay as it is.
    const longestFirst = [...this.from, this.to].sort((one, other) => other.length - one.length);
    const paths = longestFirst.map((path) => path.replace(/[^\w/]/g, "\\$&"));
    this.pattern = new RegExp(`${BEFORE}(?:${paths.join("|")})${AFTER}`, "g");
  }

  isNamedIn(text: string): boolean {
    // The plain search is much faster, and rules out nearly every file.
    return this.from.some((path) => text.includes(path)) && this.apply(text) !== text;
  }

  apply(text: string): string {
    return text.replace(this.pattern, () => this.to);
  }
}
