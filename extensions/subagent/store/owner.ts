// Which pi process a workspace, lock, marker or claim belongs to, and whether that process still runs.
// Every start of pi loads this file, so it reads nothing until it is asked.

import { spawnSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { canSignal, processInfo } from "../process/process-table.ts";
import { system, systemProgram } from "../process/system.ts";
import { holdLifeline, probeLifeline } from "./lifeline.ts";

export const NOBODY = "nobody";

/** An owner is `unseen` if it runs, or ran, where this process cannot look. It counts as alive. */
export type OwnerState = "self" | "alive" | "unseen" | "gone";

/** A pid means something only on one machine, in one boot and in one PID namespace. */
interface Scope {
  machine: string;
  boot: string;
  namespace: string;
}

/**
 * A dash says that `ps` gave the start time. Earlier releases do not ask `ps`, and would take such
 * an owner for ended if they knew its form.
 */
const OWNER = /^\d+(?<sign>[.-])(?<start>\w{4})(?<machine>\w{4})(?<boot>\w{4})(?<namespace>\w{4})$/;
/** Earlier releases wrote the pid and, on Linux, the start time. */
const OWNER_WITHOUT_SCOPE = /^\d+(-\d+)?$/;
/** A wait for a lock, or a list of a thousand markers, asks about one owner again and again. */
const PS_ANSWER_KEPT_MS = 1000;
/** Linux gives the namespace outside all containers this fixed number. */
const ROOT_NAMESPACE = "pid:[4026531836]";

/** Four characters, because an owner's name is part of every checkout's path. */
function digest(text: string): string {
  const number = createHash("sha256").update(text).digest().readUInt32BE();
  return number.toString(36).padStart(4, "0").slice(-4);
}

function orEmpty(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

const hasProc = (): boolean => system().processes === "/proc";

function machineId(): string {
  if (system().hasApplePrograms) {
    // A Mac's host name changes with the network.
    const ioreg = systemProgram("/usr/sbin/ioreg");
    const { stdout } = spawnSync(ioreg, ["-rd1", "-c", "IOPlatformExpertDevice"], {
      encoding: "utf8",
      timeout: 5000,
    });
    return /"IOPlatformUUID" = "(.+)"/.exec(stdout ?? "")?.[1] ?? hostname();
  }
  // Machines and containers that were made from one image can share their machine-id.
  return `${orEmpty(() => readFileSync("/etc/machine-id", "utf8"))} ${hostname()}`;
}

function pidNamespace(): string {
  if (!hasProc()) return ROOT_NAMESPACE;
  // The /proc of another namespace says nothing about the pids of this one, so nobody shares this scope.
  const isOwnProc = orEmpty(() => readlinkSync("/proc/self")) === String(process.pid);
  return isOwnProc ? orEmpty(() => readlinkSync("/proc/self/ns/pid")) : randomUUID();
}

let scope: Scope | undefined;

function ownScope(): Scope {
  if (scope) return scope;
  const machine = machineId();
  const bootId =
    hasProc() && orEmpty(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  // Without a boot id, all boots of a machine are one. The start times of `ps` are dates, so they still differ.
  scope = {
    machine: digest(machine),
    boot: digest(bootId || machine),
    namespace: digest(pidNamespace()),
  };
  return scope;
}

/** Undefined if no such process runs. Without /proc, it is only the pid. */
function identityOf(pid: number): string | undefined {
  if (hasProc()) return processInfo(pid)?.identity;
  return pid > 0 && canSignal(pid) ? String(pid) : undefined;
}

const recentlyAlive = new Set<string>();

function stateByPs(owner: string, pid: number, start: string | undefined): OwnerState {
  if (!identityOf(pid)) return "gone";
  if (recentlyAlive.has(owner)) return runningState(pid);

  const identity = processInfo(pid)?.identity;
  // Something has the pid, and a `ps` that fails does not say what.
  if (!identity) return "unseen";
  if (digest(identity) !== start) return "gone";
  recentlyAlive.add(owner);
  setTimeout(() => recentlyAlive.delete(owner), PS_ANSWER_KEPT_MS).unref();
  return runningState(pid);
}

let name: string | undefined;

/** The name under which this process owns things. */
export function ownName(): string {
  if (name) return name;
  const { machine, boot, namespace } = ownScope();
  const fromPs = hasProc() ? undefined : processInfo(process.pid)?.identity;
  const start = fromPs ? `-${digest(fromPs)}` : `.${digest(identityOf(process.pid) ?? "")}`;
  name = `${process.pid}${start}${machine}${boot}${namespace}`;
  // A container's namespace ends with it, so no later pi could look this process up.
  if (namespace !== digest(ROOT_NAMESPACE)) holdLifeline(name);
  return name;
}

const runningState = (pid: number): OwnerState => (pid === process.pid ? "self" : "alive");

export function stateOf(owner: string): OwnerState {
  if (owner === name) return "self";
  if (owner === NOBODY) return "gone";

  const pid = Number.parseInt(owner, 10);
  if (OWNER_WITHOUT_SCOPE.test(owner))
    return identityOf(pid) === owner ? runningState(pid) : "gone";

  const theirs = OWNER.exec(owner)?.groups;
  if (!theirs) return "unseen";
  const ours = ownScope();
  if (theirs.boot !== ours.boot) return theirs.machine === ours.machine ? "gone" : "unseen";
  if (theirs.namespace !== ours.namespace) return probeLifeline(owner);
  if (theirs.sign === "-") return stateByPs(owner, pid, theirs.start);

  const identity = identityOf(pid);
  return identity && digest(identity) === theirs.start ? runningState(pid) : "gone";
}

export const isGone = (owner: string): boolean => stateOf(owner) === "gone";

export function isOtherLiveProcess(owner: string): boolean {
  const state = stateOf(owner);
  return state === "alive" || state === "unseen";
}

/** A workspace's folder is named `<owner>_<random>`. */
export function isAbandonedWorkspace(folderName: string): boolean {
  const owner = /^([^_]+)_[\da-f-]+$/.exec(folderName)?.[1];
  return owner !== undefined && owner !== NOBODY && isGone(owner);
}
