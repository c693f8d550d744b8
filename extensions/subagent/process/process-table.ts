// Reads the system's processes: from /proc on Linux, and through ps elsewhere.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename } from "node:path";
import { system, systemProgram } from "./system.ts";

export const TAG_VARIABLE = "PI_DELEGATE_TAG";

/**
 * Two random values that only a child's descendants inherit, so no stranger can match. Servers that set
 * their title wipe the environment, so the second is a resource limit too large to bind anything.
 */
export interface Marks {
  tag: string;
  limit: string;
}

export interface ProcessInfo {
  pid: number;
  parent: number;
  group: number;
  name: string;
  /** Tells a process from a later one that got the same pid. */
  identity: string;
  /** Its words, joined by spaces. */
  command(): string;
  /** Each variable has a space before it. */
  environment(): string;
  limits(): string;
}

/** What cannot be read is gone, or someone else's. */
function orElse<Value>(fallback: Value, read: () => Value): Value {
  try {
    return read();
  } catch {
    return fallback;
  }
}

const readProc = (pid: number, file: string): string =>
  orElse("", () => readFileSync(`/proc/${pid}/${file}`, "utf8"));

function readFromProc(pid: number): ProcessInfo | undefined {
  const [, name, rest] = /^\d+ \((.*)\) (.*)$/s.exec(readProc(pid, "stat")) ?? [];
  const fields = rest?.split(" ") ?? [];
  if (name === undefined || fields[0] === "Z") return undefined;
  return {
    pid,
    parent: Number(fields[1]),
    group: Number(fields[2]),
    name,
    identity: `${pid}-${fields[19]}`,
    command: () => readProc(pid, "cmdline").replaceAll("\0", " ").trim(),
    environment: () => ` ${readProc(pid, "environ").replaceAll("\0", " ")}`,
    limits: () => readProc(pid, "limits"),
  };
}

function ps(flags: string[], columns: string[]): string[] {
  const args = [...flags, ...columns.flatMap((name) => ["-o", `${name}=`])];
  const { stdout } = spawnSync(systemProgram("/bin/ps"), args, {
    // A start time is part of an identity, so it must not follow a laptop into another time zone.
    env: { LC_ALL: "C", TZ: "UTC0" },
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
    timeout: 5000,
  });
  return stdout?.split("\n") ?? [];
}

const PS_ROW = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s+(\w+ \w+ +\d+ [\d:]+ \d+)\s+(.*)$/;

/** Without a pid, it reads all. */
function readFromPs(only?: number): ProcessInfo[] {
  const which = only === undefined ? [] : ["-p", String(only)];
  const flags = only === undefined ? "axww" : "ww";
  const rows = ps([flags, ...which], ["pid", "ppid", "pgid", "stat", "lstart", "command"]);

  let longRows: Map<number, string> | undefined;
  const longRowOf = (pid: number): string => {
    // With `e`, the environment follows the command.
    longRows ??= new Map(
      ps([`${flags}e`, ...which], ["pid", "command"]).map((row) => [Number.parseInt(row, 10), row]),
    );
    return longRows.get(pid) ?? "";
  };

  return rows.flatMap((row) => {
    const [, pid, parent, group, state, start, command = ""] = PS_ROW.exec(row) ?? [];
    if (!state || state.startsWith("Z")) return [];
    return {
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      name: basename(command.split(" ")[0] ?? ""),
      identity: `${pid}-${start}`,
      command: () => command.trim(),
      environment: () => longRowOf(Number(pid)).replace(command, ""),
      limits: () => "",
    };
  });
}

/** Undefined for a process that is gone or a zombie, and where processes cannot be read. */
export function processInfo(pid: number): ProcessInfo | undefined {
  const { processes } = system();
  if (processes === "/proc") return readFromProc(pid);
  return processes && readFromPs(pid)[0];
}

export function listProcesses(): ProcessInfo[] {
  const { processes } = system();
  if (processes !== "/proc") return processes ? readFromPs() : [];
  return orElse([], () => readdirSync("/proc")).flatMap(
    (name) => (/^\d+$/.test(name) && readFromProc(Number(name))) || [],
  );
}

/** Whether the user has such a process or, for a negative number, such a group. It sends nothing. */
export const canSignal = (pid: number): boolean => orElse(false, () => process.kill(pid, 0));

export function carries(info: ProcessInfo, { tag, limit }: Marks): boolean {
  return (
    info.environment().includes(` ${TAG_VARIABLE}=${tag}`) || info.limits().includes(` ${limit} `)
  );
}

/** The pipes behind these file descriptors, or behind all. Only /proc tells. */
export function pipesOf({ pid }: ProcessInfo, descriptors?: string[]): string[] {
  if (system().processes !== "/proc") return [];
  const folder = `/proc/${pid}/fd`;
  return (descriptors ?? orElse([], () => readdirSync(folder)))
    .map((descriptor) => orElse("", () => readlinkSync(`${folder}/${descriptor}`)))
    .filter((target) => target.startsWith("pipe:"));
}

export function withDescendants(
  all: ProcessInfo[],
  isRoot: (info: ProcessInfo) => boolean,
): ProcessInfo[] {
  const found = new Set(all.filter(isRoot));
  for (const { pid } of found) {
    for (const candidate of all) if (candidate.parent === pid) found.add(candidate);
  }
  return [...found];
}
