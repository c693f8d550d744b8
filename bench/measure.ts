import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Reply } from "../test/rig/model.ts";
import type { RpcPi } from "../test/rig/rpc.ts";
import { until } from "../test/rig/until.ts";
import { type StartOptions, World } from "../test/rig/world.ts";
import type { Contender } from "./contenders.ts";

const TASK = "BENCH-TASK: find where the settings are read, and say which file and line it is.";
const ANSWER = "BENCH-ANSWER";

export function megabytes(pid: number | undefined, field: "VmRSS" | "VmHWM"): number {
  return (
    Number(
      new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1],
    ) / 1024
  );
}

/** A process's share of memory: what it has in common with others is divided among them. */
function proportionalMb(pid: number): number {
  return (
    Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1]) / 1024
  );
}

/** How the parent's model sends its call, and how long each child's model takes. */
export interface Pace extends Pick<Reply, "writeMs" | "silentMs"> {
  childMs?: number;
}

/** One contender in a world of its own. */
export class Station {
  private pi: RpcPi | undefined;
  private nextReply: Reply = {};
  private childAnswer: Promise<unknown> | undefined;
  private childCalls = 0;
  private childMs = 0;

  private constructor(
    readonly world: World,
    private readonly contender: Contender,
  ) {
    world.child = world.parent = async ({ messages, last }) => {
      if (!messages[0]?.text.includes("BENCH-TASK"))
        return last.text === "go" ? this.nextReply : "ok";
      this.childCalls++;
      await this.childAnswer;
      if (this.childMs > 0) await sleep(this.childMs);
      return ANSWER;
    };
    world.settings(contender.settings ?? {});
  }

  static async create(contender: Contender): Promise<Station> {
    return new Station(await World.create(), contender);
  }

  get name(): string {
    return this.contender.name;
  }

  private get options(): StartOptions {
    return {
      bare: true,
      session: true,
      args: this.contender.extension ? ["-e", this.contender.extension] : [],
    };
  }

  /** From spawning pi until it answers over RPC, and until the first prompt reaches the model. */
  async startUp(): Promise<{ ready: number; firstRequest: number; bytes: number }> {
    const from = performance.now();
    const pi = await this.world.start(this.options);
    const ready = performance.now() - from;
    await pi.prompt("hello");
    await pi.quit();
    const { receivedAt = Number.NaN, bytes = Number.NaN } = this.world.requests.pop() ?? {};
    return { ready, firstRequest: receivedAt - from, bytes };
  }

  /** From the model finishing its call to the parent's next request, in the one long-lived parent. */
  async overhead(children: number, { childMs = 0, ...pace }: Pace): Promise<number> {
    const calls = this.contender.calls(
      Array.from({ length: children }, (_, index) => `${TASK} (${index})`),
    );
    if (!calls) return Number.NaN;
    this.pi ??= await this.world.start(this.options);
    let finishedAt = 0;
    this.nextReply = {
      calls,
      ...pace,
      onFinished: () => {
        finishedAt = performance.now();
      },
    };
    this.childCalls = 0;
    this.childMs = childMs;
    const results = await this.pi.prompt("go");
    const text = results.map((result) => result.text).join("\n");
    // A large job's result counts its answers, and shows only some.
    const isAnswered =
      text.split(ANSWER).length > children || text.includes(`done: ${children} completed`);
    if (this.childCalls !== children || !isAnswered)
      throw new Error(`${this.contender.name} did not delegate: ${text}`);
    const next = this.world.requests
      .splice(0)
      .find(({ last, receivedAt }) => last.role === "tool" && receivedAt > finishedAt);
    // Lets children exit, so that the next contender has the machine to itself.
    await sleep(300);
    return (next?.receivedAt ?? Number.NaN) - finishedAt;
  }

  /** The memory that each of four waiting children adds, over the parent and all below it. */
  async memoryPerChild(): Promise<number> {
    const children = this.contender.calls(["", ""]) ? 4 : 1;
    const total = (): number =>
      this.world.processes().reduce((sum, { pid }) => sum + proportionalMb(pid), 0);
    const { promise, resolve } = Promise.withResolvers<void>();
    const before = total();
    this.childAnswer = promise;
    this.childCalls = 0;
    const delegated = this.overhead(children, {});
    await until(() => this.childCalls === children);
    const added = (total() - before) / children;
    resolve();
    await delegated;
    return added;
  }

  /** A child that writes this much in events: text deltas, and tool output that is passed over. */
  async flood(mb: number): Promise<{ ms: number; addedMb: number }> {
    const events = [
      {
        type: "message_update",
        assistantMessageEvent: { type: "text_delta", contentIndex: 0, delta: "word ".repeat(40) },
      },
      {
        type: "tool_execution_update",
        toolCallId: "x",
        partialResult: { content: [{ type: "text", text: "line\n".repeat(100) }] },
      },
    ];
    const block = JSON.stringify(events.map((event) => `${JSON.stringify(event)}\n`).join(""));
    const write =
      "for (let at = 0; at < bytes.length; ) { try { at += fs.writeSync(1, bytes, at); } catch {} }";
    const body = `const bytes = Buffer.from(${block}.repeat(50));
      pi.on("agent_start", () => { for (let sent = 0; sent < ${mb}e6; sent += bytes.length) ${write} });`;
    this.world.settings({ extensions: [this.world.extension(`flood-${mb}`, body)] });
    const pid = this.pi?.process.pid;
    // Resets the peak.
    writeFileSync(`/proc/${pid}/clear_refs`, "5");
    const before = megabytes(pid, "VmRSS");
    const ms = await this.overhead(1, { writeMs: 1500 });
    return { ms, addedMb: megabytes(pid, "VmHWM") - before };
  }
}

export async function withStations(
  contenders: Contender[],
  measure: (...stations: Station[]) => Promise<void>,
): Promise<void> {
  const stations = await Promise.all(contenders.map(Station.create));
  try {
    await measure(...stations);
  } finally {
    for (const { world } of stations) world.destroy();
  }
}
