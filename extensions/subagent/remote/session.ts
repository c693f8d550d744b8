// One try of a remote check: one shell, from its start until it is gone. other-side.sh has the protocol.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Timings } from "../config/timings.ts";
import type { ChildProcess } from "../process/child-process.ts";
import type { CommandResult } from "../protocol/requests.ts";
import { formatDuration, KB, MB, oneLine } from "../text/format.ts";
import { untilAborted } from "../util/abort.ts";
import { Failure } from "../util/errors.ts";
import { ReplyReader } from "./replies.ts";
import { type ScriptInput, scriptFor } from "./script.ts";

/** Each part of the tree costs one round trip, and is all of it that is in memory. */
const PART_BYTES = 4 * MB;
const OUTPUT_KEPT = 50 * KB;
/** How many beats go unanswered before the other side counts as lost. */
const BEATS_OF_SILENCE = 6;

export interface Machine {
  name: string;
  /** The same for checks that share their ports. */
  network: string;
}

export interface RemoteWork extends Omit<ScriptInput, "secret" | "silenceMs" | "command"> {
  /** The tree as a tar file. */
  archive(): AsyncIterable<Buffer>;
  signal: AbortSignal;
  onMachine(machine: Machine): void;
  /** Gets the end of what the current command has written. */
  onOutput(text: string): void;
}

export interface RemoteReport {
  /** One for each command, up to the first that failed. */
  results: CommandResult[];
  /** The files of the tree that a passing check wrote to or removed. */
  written: string[];
  /** The project's own path exists there too, as on a cluster with shared home folders. */
  seesProject: boolean;
}

export class RemoteSession {
  /** Set once a shell has answered. */
  machine: Machine | undefined;
  private readonly secret = randomUUID();
  private readonly report: RemoteReport = { results: [], written: [], seesProject: false };
  private readonly lost = new AbortController();
  private awaited: { word: string; resolve(): void } | undefined;
  private output = "";
  private silentBeats = 0;
  private takesBeats = false;
  private isStopping = false;

  constructor(
    private readonly launcher: ChildProcess,
    private readonly work: RemoteWork & Pick<ScriptInput, "command">,
    private readonly timings: Timings,
  ) {
    const reader = new ReplyReader(this.secret, {
      onReply: (word, rest) => this.hear(word, rest),
      onOutput: (text) => {
        this.output = (this.output + text).slice(-OUTPUT_KEPT);
        work.onOutput(this.output);
      },
    });
    // A program that has ended says why by its exit.
    launcher.stdin?.on("error", () => {});
    launcher.stdout?.setEncoding("utf8").on("data", (chunk: string) => {
      this.silentBeats = 0;
      reader.read(chunk);
    });
    void launcher.exited.then((ending) => this.lose(ending));
  }

  /** Rejects, with how the program ended, unless the other side has proved how each command did. */
  async run(): Promise<RemoteReport> {
    const { silenceLimitMs: silenceMs } = this.timings;
    const heart = setInterval(() => this.beat(), silenceMs / BEATS_OF_SILENCE);
    try {
      await this.ask(scriptFor({ ...this.work, secret: this.secret, silenceMs }), "ready");
      this.launcher.letEndByItself();
      this.launcher.stdin?.write("\n");
      await this.sendTree();
      await this.ask("0\n", "done");
      await this.ask("end\n", "confirmed");
      return this.report;
    } finally {
      clearInterval(heart);
      await this.close();
    }
  }

  /** git goes on with the next part while the other side takes in the last. */
  private async sendTree(): Promise<void> {
    let taken = Promise.resolve();
    for await (const part of inParts(this.work.archive())) {
      await taken;
      this.launcher.stdin?.write(`${part.length}\n`);
      taken = this.ask(part, "more");
      taken.catch(() => {});
    }
    await taken;
  }

  private ask(message: string | Buffer, word: string): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.awaited = { word, resolve };
    this.launcher.stdin?.write(message);
    return untilAborted(promise, AbortSignal.any([this.work.signal, this.lost.signal]));
  }

  private hear(word: string, rest: string): void {
    const { report } = this;
    if (word === "ready") {
      this.machine = { name: oneLine(rest.split(" ")[0] ?? "", 80), network: rest };
      this.work.onMachine(this.machine);
    }
    if (word === "shares") report.seesProject = true;
    if (word === "unpacked" || word === "done") this.takesBeats = word === "unpacked";
    if (word === "stopping") this.isStopping = true;
    if (word === "began") this.output = "";
    if (word === "exited") report.results.push(resultOf(rest, this.output));
    if (word === "wrote") report.written.push(rest);
    if (word === this.awaited?.word) this.awaited.resolve();
  }

  /** Beats are counted, and not time, so that a laptop's sleep is not taken for the other side's. */
  private beat(): void {
    // A job may wait in a cluster's queue for any length of time.
    if (!this.machine) return;
    if (this.takesBeats) this.launcher.stdin?.write("beat\n");
    if (++this.silentBeats > BEATS_OF_SILENCE)
      this.lose(`was silent for ${formatDuration(this.timings.silenceLimitMs)}`);
  }

  private lose(how: string): void {
    // Some programs complain on stdout.
    const said = this.machine ? "" : oneLine(this.output, 300);
    const cause = `${how}.${this.launcher.stderrTail() || (said && ` It wrote: ${said}`)}`;
    this.lost.abort(new Failure("ERR_DELEGATE_REMOTE", cause));
  }

  /** The other side cleans up when its stdin closes. Slurm would cut that short if `srun` were ended. */
  private async close(): Promise<void> {
    const { graceMs, silenceLimitMs } = this.timings;
    const { launcher } = this;
    const exitWithin = (ms: number): Promise<unknown> =>
      Promise.race([launcher.exited, sleep(ms, undefined, { ref: false })]);

    launcher.stdin?.end();
    if (this.machine && !this.lost.signal.aborted)
      await exitWithin(this.work.signal.aborted ? graceMs : silenceLimitMs);
    // A large folder takes long to remove, and a stop should not wait for that.
    if (this.isStopping && launcher.alive)
      void exitWithin(silenceLimitMs).then(() => launcher.reap());
    else await launcher.reap();
  }
}

function resultOf(status: string, output: string): CommandResult {
  if (status === "0") return { passed: true, output };
  return { passed: false, output: `${output}\n\nCommand exited with code ${status}`.trimStart() };
}

async function* inParts(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let part: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    part.push(chunk);
    size += chunk.length;
    if (size < PART_BYTES) continue;
    yield Buffer.concat(part);
    part = [];
    size = 0;
  }
  if (size > 0) yield Buffer.concat(part);
}
