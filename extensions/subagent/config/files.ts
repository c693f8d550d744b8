import { readFileSync, readlinkSync, statSync } from "node:fs";
import { MB, messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { withTilde } from "./paths.ts";

const MAX_FILE_BYTES = MB;

export function problemAt(path: string, line: number | undefined, message: string): string {
  return `${withTilde(path)}${line ? `:${line}` : ""}: ${message}`;
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

/** Names a stray character from a web page or a chat, for which parsers give a misleading error. */
export function pastedMistake(text: string, line: number): string | undefined {
  const blamed = text.split("\n")[line - 1] ?? "";
  if (/^\s*```/.test(blamed)) return "remove the ``` lines";
  if (blamed.includes("\u00a0")) return "this line has a no-break space; type a plain one";
  return /[“”]\s*:|:\s*[“”]/.test(blamed)
    ? "this line has curly quotes; type straight ones"
    : undefined;
}

/** Changes whenever the file does. Undefined when there is no such file. */
export function fileStamp(path: string): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && `${stats.ino}:${stats.size}:${stats.ctimeMs}`;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ENOTDIR" ? undefined : messageOf(error);
  }
}

function decode(bytes: Buffer): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

export function readText(path: string): string {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Refusal("is not a regular file");
  if (stats.size > MAX_FILE_BYTES)
    throw new Refusal("is over the limit of 1 MB for a role, settings or job file");
  const text = decode(readFileSync(path));
  // UTF-16 without a byte-order mark decodes, with a NUL beside each letter.
  if (text === undefined || text.includes("\0"))
    throw new Refusal("is not UTF-8 text; save it as UTF-8");
  return text.replace(/\r\n?/g, "\n");
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** Returns a reader that parses a file again only after it changed. */
export function cachedReader<Parsed>(
  parse: (text: string, path: string) => Parsed,
  unreadable: (problem: string, path: string) => Parsed,
): (path: string) => Parsed | undefined {
  const cache = new Map<string, { stamp: string; parsed: Parsed }>();
  const read = (path: string): Parsed => {
    try {
      return parse(readText(path), path);
    } catch (error) {
      return unreadable(problemAt(path, undefined, messageOf(error)), path);
    }
  };
  // Taken as absent, a dead link would drop the restrictions of the file that it led to.
  const missing = (path: string): Parsed | undefined => {
    const target = linkTarget(path);
    if (target === undefined) return undefined;
    const message = `is a link to ${target}, which does not exist`;
    return unreadable(problemAt(path, undefined, message), path);
  };
  return (path) => {
    const stamp = fileStamp(path);
    if (stamp === undefined) return missing(path);
    if (cache.get(path)?.stamp !== stamp) cache.set(path, { stamp, parsed: read(path) });
    return cache.get(path)?.parsed;
  };
}
