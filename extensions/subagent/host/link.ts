import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { beforeShutdown, type Runner, runnerOf } from "../pi-internals/runner.ts";
import type { Inheritance } from "../protocol/child-config.ts";
import { untilAborted } from "../util/abort.ts";

export interface Reached {
  runner: Runner;
  /** Aborts when pi begins to shut its extensions down, as for a reload. */
  closing: AbortSignal;
}

/** pi's two handles. `/reload` makes both stale, so only this holds them, and it gets new ones. */
export class Link {
  /** Pending during a reload, while the old handles throw and the new ones are yet to come. */
  ready: Promise<void> = Promise.resolve();
  /** Set in a child that delegates. */
  inherited: Inheritance | undefined;
  /** When pi last started its extensions, and with them its MCP servers. */
  startedAt = Date.now();
  /** pi has sent a prompt since, before which it waits for MCP servers with direct exposure. */
  hasPrompted = false;
  /** An extension's dialog is open. */
  isScreenTaken = false;
  private renewal = Promise.withResolvers<void>();
  private context: ExtensionContext | undefined;
  private reached: Reached | undefined;

  constructor(public pi: ExtensionAPI) {}

  get isAttached(): boolean {
    return this.context !== undefined;
  }

  get ctx(): ExtensionContext {
    if (!this.context) throw new Error("The session has not started.");
    return this.context;
  }

  attach(pi: ExtensionAPI, ctx: ExtensionContext): void {
    this.pi = pi;
    this.context = ctx;
    this.reached = undefined;
    this.startedAt = Date.now();
    this.hasPrompted = false;
  }

  suspend(): void {
    this.ready = this.renewal.promise;
  }

  resume(): void {
    this.renewal.resolve();
    this.renewal = Promise.withResolvers();
  }

  /** Aborts when pi begins to shut its extensions down. It never does if the runner is out of reach. */
  get closing(): AbortSignal {
    return this.reachRunner()?.closing ?? new AbortController().signal;
  }

  /** What extensions say while they are being shut down does not count, so `work` is done again. */
  async acrossReloads<Result>(
    ended: AbortSignal,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    for (;;) {
      await this.ready;
      const { closing, renewal } = this;
      const signal = AbortSignal.any([ended, closing]);
      try {
        signal.throwIfAborted();
        return await untilAborted(work(signal), signal);
      } catch (error) {
        if (!closing.aborted) throw error;
        await untilAborted(renewal.promise, ended);
      }
    }
  }

  /** Undefined on a pi whose internals differ. */
  reachRunner(): Reached | undefined {
    if (this.reached) return this.reached;
    const runner = runnerOf(this.ctx);
    if (!runner) return undefined;

    const closer = new AbortController();
    beforeShutdown(runner, () => closer.abort(new Error("pi is shutting its extensions down.")));
    this.reached = { runner, closing: closer.signal };
    return this.reached;
  }
}
