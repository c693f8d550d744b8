// A pi child without a process: a session with the real bridge, which the parent reaches through JSON only.
import { PassThrough } from "node:stream";
import {
  type AgentSessionRuntime,
  type ExtensionAPI,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import bridge from "../../extensions/subagent/child/bridge.ts";
import type { Timings } from "../../extensions/subagent/config/timings.ts";
import type { Boot } from "../../extensions/subagent/drivers/driver.ts";
import { bootCommand } from "../../extensions/subagent/drivers/pi/boot.ts";
import type { PiProcess } from "../../extensions/subagent/drivers/pi/pi-child.ts";
import type { EngineOptions } from "../../extensions/subagent/engine/engine.ts";
import { Host } from "../../extensions/subagent/host/host.ts";
import { register } from "../../extensions/subagent/index.ts";
import type { Port } from "../../extensions/subagent/protocol/channel.ts";
import { Session } from "../../extensions/subagent/session/session.ts";
import { cutShort, openSession, posingAs } from "./local-session.ts";
import { portPair } from "./ports.ts";

/** The pi that boots a child. */
export interface Parent {
  args: string[];
  depth: number;
  timings: Partial<Timings> | undefined;
  /** The live children of its world, at any depth. */
  children: Set<LocalChild>;
}

export function engineOptions(parent: Parent): EngineOptions {
  return { timings: parent.timings, bootPi: (boot) => new LocalChild(boot, parent) };
}

/** The real command of a child, less the program, the mode and this package's file. */
function commandOf(boot: Boot, parent: Parent): { args: string[]; prompt: string } {
  const command = bootCommand(boot, parseArgs(parent.args));
  const args = command.slice(command.indexOf("--mode") + 2, -1);
  return { args: args.toSpliced(args.lastIndexOf("-e"), 2), prompt: command.at(-1) ?? "" };
}

export class LocalChild implements PiProcess {
  readonly pid = undefined;
  readonly stdout = new PassThrough();
  readonly port: Port;
  readonly exited: Promise<string>;
  alive = true;
  private readonly line = portPair();
  private readonly exit = Promise.withResolvers<string>();
  private readonly opened: Promise<AgentSessionRuntime | undefined>;
  private fault = "";

  constructor(
    private readonly boot: Boot,
    private readonly parent: Parent,
  ) {
    this.port = this.line.near;
    this.exited = this.exit.promise;
    parent.children.add(this);
    this.opened = this.open().catch((error) => {
      this.fault = String(error);
      void this.end("exited with code 1");
      return undefined;
    });
  }

  stderrTail(): string {
    return this.fault && ` Its stderr ended with:\n${this.fault}`;
  }

  /** It has no process of its own to clean up after. */
  keep(): void {}

  /** What its commands start cannot be told from the test's own, so it serves once. */
  vacate(): boolean {
    return false;
  }

  async stop() {
    await this.reap();
    return { stopped: [], kept: [], confined: [] };
  }

  async reap(): Promise<void> {
    void this.end("was killed by SIGTERM");
    await this.exited;
  }

  private async open(): Promise<AgentSessionRuntime> {
    const { args, prompt } = commandOf(this.boot, this.parent);
    const runtime = await openSession({
      cwd: this.boot.cwd,
      args,
      ours: { factory: (pi) => this.extend(pi, args), place: "last" },
      print: (line) => this.alive && this.stdout.write(`${line}\n`),
    });
    // The bridge's command never returns.
    if (this.alive) void runtime.session.prompt(prompt);
    return runtime;
  }

  /** What child/bridge.ts or nested.ts does in a process. */
  private extend(pi: ExtensionAPI, args: string[]): void {
    const connect = (): Port => this.line.far;
    if (!this.boot.delegates) {
      bridge(pi, { connect });
      return;
    }
    const self = { ...this.parent, args, depth: this.parent.depth + 1 };
    const host = posingAs(args, self.depth, () => new Host(pi));
    const session = new Session(host, engineOptions(self));
    register(pi, session);
    bridge(pi, { connect, inherit: (inheritance) => session.host.inherit(inheritance) });
  }

  private async end(how: string): Promise<void> {
    if (!this.alive) return;
    this.alive = false;
    this.line.cut();
    this.stdout.end();

    const runtime = await this.opened;
    if (runtime) await cutShort(runtime);
    this.parent.children.delete(this);
    this.exit.resolve(how);
  }
}
