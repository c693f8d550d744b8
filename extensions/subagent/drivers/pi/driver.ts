import type { Timings } from "../../config/timings.ts";
import type { Host } from "../../host/host.ts";
import { withoutHeaders } from "../../host/models.ts";
import type { CheckResult } from "../../protocol/requests.ts";
import type { Abilities, Child, Driver, Listener, Order, Started } from "../driver.ts";
import type { BootPi, PiChild } from "./pi-child.ts";
import { Spares } from "./spares.ts";

/**
 * A third party's extension can keep state that a new session does not reset. A fork's process is
 * tied to its session id, and a child that delegates is tied to its own runs.
 */
function mayServeAgain({ mayShareProcess, boot }: Order): boolean {
  const hasOnlyBuiltIns = boot.extensions.every((source) => source.startsWith("builtin:"));
  return mayShareProcess && hasOnlyBuiltIns && boot.sessionId === undefined && !boot.delegates;
}

/** Runs a role in a pi process of its own. */
export class PiDriver implements Driver {
  readonly spares: Spares;

  constructor(
    private readonly host: Host,
    bootPi: BootPi,
    timings: Timings,
  ) {
    this.spares = new Spares(bootPi, timings, host.flags);
  }

  abilities(): Abilities {
    return { cannot: {}, bringsOwnTools: false, alwaysReportsCost: true };
  }

  async check(
    order: Order,
    commands: readonly string[],
    listener: Listener,
  ): Promise<Started<CheckResult>> {
    await this.host.ready;
    // A check has no conversation and does not delegate, so a plain process serves it.
    const plain = { ...order, boot: { ...order.boot, sessionId: undefined, delegates: false } };
    const { child, handBack } = await this.childFor(plain);
    return child.check(order.config, commands, listener, handBack);
  }

  async start(order: Order, listener: Listener): Promise<Child> {
    const { choice, config } = order;
    if (!choice) throw new Error("No model was chosen.");
    await this.host.ready;
    const { models } = this.host;
    const needsParentsProvider = models.isOnlyHere(choice.model.provider);
    const model = withoutHeaders(choice.model);
    const answered = models.lastToAnswer(config.history);
    const lastAnswered = answered && withoutHeaders(answered);

    const { child, handBack } = await this.childFor(order);
    return child.run(
      { ...config, ...choice, model, lastAnswered, needsParentsProvider },
      listener,
      handBack,
    );
  }

  private async childFor(order: Order): Promise<{ child: PiChild; handBack?: () => void }> {
    const { boot, mayShareProcess, signal } = order;
    signal.throwIfAborted();
    const child = await this.spares.take(boot, mayShareProcess);
    if (signal.aborted) void child.process.reap();
    signal.throwIfAborted();
    return {
      child,
      handBack: mayServeAgain(order)
        ? () => this.spares.takeBack(child, order.config.isIsolated)
        : undefined,
    };
  }
}
