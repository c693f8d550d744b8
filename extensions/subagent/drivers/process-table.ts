// Finds a child's processes on Linux, through /proc and without ps.
import { readdirSync, readFileSync } from "node:fs";

export const TAG_VARIABLE = "PI_DELEGATE_TAG";

export interface ProcessInfo {
  pid: number;
  parent: number;
  name: string;
  /** Tells a process from a later one that got the same pid. */
  identity: string;
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    // Gone, or someone else's.
    return "";
  }
}

/** Undefined for a process that is gone or a zombie. */
export function processInfo(pid: number): ProcessInfo | undefined {
  const [, name, rest] = /^\d+ \((.*)\) (.*)$/s.exec(readProc(pid, "stat")) ?? [];
  const fields = rest?.split(" ") ?? [];
  if (name === undefined || fields[0] === "Z") return undefined;
  return { pid, parent: Number(fields[1]), name, identity: `${pid}-${fields[19]}` };
}

export function withDescendants(all: ProcessInfo[], isRoot: (info: ProcessInfo) => boolean): ProcessInfo[] {
  const found = new Set(all.filter(isRoot));
  for (const { pid } of found) {
    for (const candidate of all) if (candidate.parent === pid) found.add(candidate);
  }
  return [...found];
}

/**
 * The processes that carry the tag in their environment or were found before, and their descendants.
 * The tag is random and only inherited, so no stranger can match.
 */
export function findTagged(tag: string, foundBefore: ReadonlySet<string>): ProcessInfo[] {
  if (process.platform !== "linux") return [];
  const all = readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) && processInfo(Number(name))) || []);
  const isTagged = (pid: number): boolean => `\0${readProc(pid, "environ")}`.includes(`\0${TAG_VARIABLE}=${tag}`);
  return withDescendants(all, ({ pid, identity }) => foundBefore.has(identity) || isTagged(pid));
}
