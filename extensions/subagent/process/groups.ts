// pi starts each command in a process group of its own, and macOS hides the environment of Apple's
// programs. So only its group shows whose a `sleep 300 &` is, and each child reports its groups.
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import {
  canSignal,
  listProcesses,
  type ProcessInfo,
  processInfo,
  TAG_VARIABLE,
} from "./process-table.ts";
import { system } from "./system.ts";

/** The id of a group is used again once it is empty, so the id alone never counts. */
export interface Group {
  id: number;
  /** The tag of the child that started it, which its members may not show. */
  tag: string;
  /** The identities of processes that were seen in it. None means that it has ended. */
  members: string[];
}

/** The groups that still hold a member that was seen, and so have never been empty. */
export function survivingGroups(groups: readonly Group[], all: readonly ProcessInfo[]): Group[] {
  const holdsMember = ({ id, members }: Group): boolean =>
    all.some(({ group, identity }) => group === id && members.includes(identity));
  return groups.filter(holdsMember);
}

/** What is left in a group whose leader has just been reaped. */
function leftIn(id: number): string[] {
  const left = canSignal(-id) ? listProcesses().filter(({ group }) => group === id) : [];
  // A group that has a leader again is somebody else's.
  return left.some(({ pid }) => pid === id) ? [] : left.map(({ identity }) => identity);
}

function follow(command: ChildProcess, report: (group: Group) => void): void {
  const id = command.pid;
  if (id === undefined || !canSignal(-id)) return;

  const tag = process.env[TAG_VARIABLE] ?? "";
  // Node has not reaped the command yet, so its pid cannot be another's.
  const leader = processInfo(id);
  if (leader) report({ id, tag, members: [leader.identity] });
  command.prependOnceListener("exit", () => report({ id, tag, members: leftIn(id) }));
}

/** Reports each group that this process starts: when its command begins, and when that ends. */
export function reportGroups(report: (group: Group) => void): void {
  if (!system().isUnix) return;
  subscribe("child_process", (message) => {
    const { process: command } = message as { process: ChildProcess };
    command.once("spawn", () => follow(command, report));
  });
}
