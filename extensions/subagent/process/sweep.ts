// Finds and ends what one child has started. The watchdog runs this too, in a bare Node that only
// strips types: so this file and its imports use no package, and no syntax that needs compiling.
import { setTimeout as sleep } from "node:timers/promises";
import { type Group, survivingGroups } from "./groups.ts";
import { belongsTo, type KeepRule, verdictOn } from "./keep-policy.ts";
import {
  carries,
  listProcesses,
  type Marks,
  type ProcessInfo,
  withDescendants,
} from "./process-table.ts";

const POLL_MS = 100;

/** How one child's processes are known. Plain data, as the watchdog gets it as JSON. */
export interface Scope {
  marks: Marks;
  /** The child's pid, which is also its group's. Unset once it has exited, as a pid is used again. */
  leader?: number;
  /** Those of its commands, and of the runs below it. */
  groups: Group[];
  rules: KeepRule[];
  /** It cleans up and exits once its stdin closes, and a signal would cut that short. */
  endsByItself?: boolean;
}

export interface Survey {
  doomed: ProcessInfo[];
  /** The spared servers, without what is below them. */
  kept: ProcessInfo[];
  /** The doomed ones that would be spared, but for the files that they see. */
  confined: ProcessInfo[];
}

/** A child that the process table may not show, as on Windows. */
export interface Handle {
  isAlive(): boolean;
  exited: Promise<unknown>;
  kill(signal: NodeJS.Signals): void;
}

export class Sweep {
  private readonly scope: Scope;
  /** These two remember a process even after the parent through which it was found has exited. */
  private readonly found = new Set<string>();
  private readonly spared = new Set<string>();

  constructor(scope: Scope) {
    this.scope = scope;
  }

  survey(): Survey {
    const { marks, leader, rules } = this.scope;
    const all = listProcesses();
    const tags = new Map(survivingGroups(this.scope.groups, all).map(({ id, tag }) => [id, tag]));
    const ours = withDescendants(
      all,
      (info) =>
        this.found.has(info.identity) ||
        info.group === leader ||
        tags.has(info.group) ||
        carries(info, marks),
    );
    const others = ours.filter(({ pid }) => pid !== leader);
    const verdicts = new Map(
      others.map((info) => [info, verdictOn(info, rules, tags.get(info.group))]),
    );
    const kept = others.filter((info) => verdicts.get(info) === "kept");
    const tests = kept.map(belongsTo);
    const spared = withDescendants(
      others,
      (info) =>
        kept.includes(info) || this.spared.has(info.identity) || tests.some((test) => test(info)),
    );

    for (const { identity } of ours) this.found.add(identity);
    for (const { identity } of spared) this.spared.add(identity);
    const doomed = ours.filter((info) => !spared.includes(info));
    return { doomed, kept, confined: doomed.filter((info) => verdicts.get(info) === "confined") };
  }

  /** Gives it this long to end without a signal. */
  async awaitOwnEnd(mostMs: number): Promise<void> {
    const deadline = performance.now() + mostMs;
    while (performance.now() < deadline && this.survey().doomed.length > 0) await sleep(POLL_MS);
  }

  /** SIGTERM, then SIGKILL for what outlasts the grace period. Resolves when nothing is left. */
  async endAll(graceMs: number, child?: Handle): Promise<void> {
    // SIGTERM is sent only once, as a second would make pi skip its own clean-up.
    if (!this.signal("SIGTERM", child)) return;

    const deadline = performance.now() + graceMs;
    while (performance.now() < deadline) {
      await Promise.race([sleep(POLL_MS), ...(child?.isAlive() ? [child.exited] : [])]);
      if (!child?.isAlive() && this.survey().doomed.length === 0) return;
    }

    // Rounds are counted, so that a stall skips none, and bounded, as some processes cannot be killed.
    for (let round = 0; round <= graceMs / POLL_MS; round++) {
      if (!this.signal("SIGKILL", child)) return;
      await sleep(POLL_MS);
    }
  }

  /** Returns whether there was anything to signal. */
  private signal(signal: NodeJS.Signals, child: Handle | undefined): boolean {
    const { doomed } = this.survey();
    const isAlive = child?.isAlive() ?? false;
    if (isAlive && !doomed.some(({ pid }) => pid === this.scope.leader)) child?.kill(signal);

    // Each is signalled alone, as a group may hold a process that is spared.
    for (const { pid } of doomed) {
      try {
        process.kill(pid, signal);
      } catch {
        // It ended by itself.
      }
    }
    return isAlive || doomed.length > 0;
  }
}
