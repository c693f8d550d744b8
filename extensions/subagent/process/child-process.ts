// Spawns a process so that it, and everything that it starts, can be found and ended.

import type { ChildProcess as NodeChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, type ResultPromise } from "execa";
import type { Timings } from "../config/timings.ts";
import type { Port } from "../protocol/channel.ts";
import { isRecord } from "../text/calls.ts";
import { inert, KB } from "../text/format.ts";
import { debug, isDebugLine } from "../util/debug.ts";
import type { Group } from "./groups.ts";
import type { KeepPolicy, KeepRule } from "./keep-policy.ts";
import { type Marks, type ProcessInfo, TAG_VARIABLE, withDescendants } from "./process-table.ts";
import { type Scope, Sweep } from "./sweep.ts";

const STDERR_KEPT = 128 * KB;
const STDERR_SHOWN = 2 * KB;
/** How long the last output may take to arrive after an exit. */
const DRAIN_MS = 200;

/**
 * `finished`: it has answered, and may go in its own time. `interrupted`: it is cut short.
 * `cleared`: it has answered, and nothing of it may still be at work when the caller goes on.
 */
export type Parting = "finished" | "interrupted" | "cleared";

/** The names of what a child had left behind. */
export interface Leftovers {
  stopped: string[];
  kept: string[];
  /** Stopped in spite of `keepProcesses`, because of the files that they saw. */
  confined: string[];
}

/** What a child tells its parent about its processes. A nested pi passes it up, as each sweep above reaches them too. */
type ScopeMessage = { keepRule: KeepRule } | { group: Group };

const isScopeMessage = (message: unknown): message is ScopeMessage =>
  isRecord(message) && ("keepRule" in message || "group" in message);

const namesOf = (infos: ProcessInfo[]): string[] => infos.map(({ name }) => inert(name));

export interface Spawning {
  command: readonly string[];
  /** The command begins with a wrapper, which stays alive as the parent of the program. */
  isWrapped: boolean;
  cwd: string;
  env: Record<string, string | undefined>;
  channel: "ipc" | "stdin";
  marks: Marks;
  timings: Timings;
  onScopeChange(): void;
}

export class ChildProcess {
  /** Resolves to how the process ended, in words. */
  readonly exited: Promise<string>;
  readonly scope: Scope;
  private readonly node: NodeChildProcess;
  private readonly subprocess: ResultPromise;
  private readonly sweep: Sweep;
  private readonly reaped = Promise.withResolvers<void>();
  private isReaping = false;
  private stderr = Buffer.alloc(0);

  constructor(private readonly spawning: Spawning) {
    const { command, cwd, env, channel, marks } = spawning;
    const [program = "", ...args] = command;
    this.subprocess = execa(program, args, {
      cwd,
      env: { ...env, [TAG_VARIABLE]: marks.tag },
      stdin: channel === "stdin" ? "pipe" : "ignore",
      ipc: channel === "ipc",
      serialization: "json",
      buffer: false,
      reject: false,
      killDescendants: true,
      forceKillAfterDelay: false,
    });
    this.node = this.subprocess.nodeChildProcess;
    this.scope = { marks, leader: this.pid, groups: [], rules: [] };
    this.sweep = new Sweep(this.scope);

    this.node.on("message", (message) => {
      if (!isScopeMessage(message)) return;
      if ("group" in message) this.record(message.group);
      // A child may set rules for the runs below it, but not for itself.
      else if (message.keepRule.marks.tag !== marks.tag) this.adopt(message.keepRule);
    });
    this.node.once("exit", () => this.forgetLeader());
    this.readStderr();
    this.exited = this.describeExit();
    void this.exited.then((ending) => debug("process %s %s", this.pid, ending));
  }

  get pid(): number | undefined {
    return this.node.pid;
  }

  get stdin(): NodeChildProcess["stdin"] {
    return this.node.stdin;
  }

  get stdout(): NodeChildProcess["stdout"] {
    return this.node.stdout;
  }

  get port(): Port {
    const { node } = this;
    return {
      // A child that cannot be reached has exited, and that is what gets reported.
      send: (message) => node.connected && node.send(message, () => {}),
      listen: (receive) =>
        node.on("message", (message) => isScopeMessage(message) || receive(message)),
    };
  }

  /** Resolves once it has been reaped, and nothing that it started is left. */
  get gone(): Promise<void> {
    return this.reaped.promise;
  }

  get alive(): boolean {
    return (
      this.node.pid !== undefined && this.node.exitCode === null && this.node.signalCode === null
    );
  }

  stderrTail(): string {
    const tail = inert(this.stderr.toString().slice(-STDERR_SHOWN)).trim();
    return tail ? ` Its stderr ended with:\n${tail}` : "";
  }

  /** Sets what clean-up spares from now on, however it comes about. */
  keep(policy: KeepPolicy): void {
    this.adopt({ ...policy, marks: this.scope.marks });
  }

  /** Should pi die, the watchdog lets the process see its stdin close before it sends a signal. */
  letEndByItself(): void {
    this.scope.endsByItself = true;
    this.spawning.onScopeChange();
  }

  /** Clears it for another run. False if it is ending, or anything that it started is left. */
  vacate(mayHaveSpawned: boolean): boolean {
    if (!this.alive || this.isReaping) return false;
    if (mayHaveSpawned) {
      const { doomed, kept } = this.sweep.survey();
      const ownCount = this.spawning.isWrapped ? 2 : 1;
      // Where the process table does not show even the child, it proves nothing.
      const isAlone = doomed.length === ownCount && doomed.some(({ pid }) => pid === this.pid);
      if (!isAlone || kept.length > 0) return false;
    }
    this.stderr = Buffer.alloc(0);
    return true;
  }

  async stop(how: Parting, mayHaveSpawned: boolean): Promise<Leftovers> {
    const leftovers = mayHaveSpawned ? this.leftovers() : { stopped: [], kept: [], confined: [] };
    const isHarmless = how === "finished" && leftovers.stopped.length === 0;
    const reaped = this.reap(isHarmless ? this.spawning.timings.reapDelayMs : 0);
    // A child that is cut short may be in the middle of an edit, so its result waits for its exit.
    if (how === "interrupted") await Promise.race([this.exited, reaped]);
    if (how === "cleared") await reaped;
    return leftovers;
  }

  /** SIGTERM, then SIGKILL for what outlasts the grace period. Resolves when nothing is left. */
  reap(afterMs = 0): Promise<void> {
    if (this.isReaping) return this.gone;
    this.isReaping = true;

    const ended = afterMs > 0 ? sleep(afterMs).then(() => this.endAll()) : this.endAll();
    void ended.finally(() => {
      for (const stream of this.node.stdio) stream?.destroy();
      this.reaped.resolve();
    });
    return this.gone;
  }

  private readStderr(): void {
    const { stderr } = this.node;
    const keep = (chunk: Buffer): void => {
      this.stderr = Buffer.concat([this.stderr, chunk]).subarray(-STDERR_KEPT);
    };
    if (!stderr || !debug.enabled) {
      stderr?.on("data", keep);
      return;
    }
    // The child's debug log joins this one, and stays out of the tail that errors show.
    createInterface({ input: stderr }).on("line", (line) => {
      if (isDebugLine(line)) process.stderr.write(`${inert(line)}\n`);
      else keep(Buffer.from(`${line}\n`));
    });
  }

  private async describeExit(): Promise<string> {
    if (this.pid === undefined)
      return `could not be started (${(await this.subprocess).originalMessage})`;

    const ending = await new Promise<string>((resolve) => {
      this.node.once("exit", (code, signal) =>
        resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`),
      );
    });
    // execa's promise also waits for the pipes, which a daemon may hold open.
    await Promise.race([this.subprocess, sleep(DRAIN_MS)]);
    return ending;
  }

  /** What has cut loose from the child, and what is spared. */
  private leftovers(): Leftovers {
    const { doomed, kept, confined } = this.sweep.survey();
    const attached = withDescendants(doomed, ({ pid }) => pid === this.scope.leader);
    return {
      stopped: namesOf(doomed.filter((info) => !attached.includes(info))),
      kept: namesOf(kept),
      confined: namesOf(confined),
    };
  }

  private adopt(rule: KeepRule): void {
    const { rules } = this.scope;
    const known = rules.findIndex(({ marks }) => marks.tag === rule.marks.tag);
    rules[known < 0 ? rules.length : known] = rule;
    this.announce({ keepRule: rule });
  }

  private record(group: Group): void {
    const others = this.scope.groups.filter(({ id }) => id !== group.id);
    this.scope.groups = group.members.length > 0 ? [...others, group] : others;
    this.announce({ group });
  }

  private announce(change: ScopeMessage): void {
    this.spawning.onScopeChange();
    const isNested = process.env[TAG_VARIABLE] !== undefined && process.connected;
    if (isNested) process.send?.(change, () => {});
  }

  private forgetLeader(): void {
    // After this its group id may be reused, so the group's members are recorded now.
    if (!this.isReaping) this.sweep.survey();
    this.scope.leader = undefined;
    this.spawning.onScopeChange();
  }

  private endAll(): Promise<void> {
    return this.sweep.endAll(this.spawning.timings.graceMs, {
      isAlive: () => this.alive,
      exited: this.exited,
      kill: (signal) => this.subprocess.kill(signal),
    });
  }
}
