import type { Timings } from "../../config/timings.ts";
import type { Host } from "../../host/host.ts";
import type { CheckResult } from "../../protocol/requests.ts";
import type { Abilities, Child, Driver, Listener, Order, Started } from "../driver.ts";
import type { BootPi, PiChild } from "./pi-child.ts";
import { Spares } from "./spares.ts";

/**
 * Another's extension can keep state where a new session does not reach. A fork, a checkout and
 * a child that delegates are bound to their one run.
 */
function mayServeAgain({ mayShareProcess, boot, config }: Order): boolean {
  const isBound = boot.sessionId !== undefined || boot.delegates || config.isIsolated;
  const hasOnlyPis = boot.extensions.every((source) => source.startsWith("builtin:"));
  return mayShareProcess && hasOnlyPis && !isBound;
}

/** Runs a role in a pi process of its own. */
export class PiDriver implements Driver {
  readonly spares: Spares;

  constructor(
    private readonly host: Host,
    bootPi: BootPi,
    timings: Timings,
  ) {
    this.spares = new Spares(bootPi, timings);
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
    return (await this.childFor(order)).check(order.config, commands, listener);
  }

  async start(order: Order, listener: Listener): Promise<Child> {
    const { choice, config } = order;
    if (!choice) throw new Error("No model was chosen.");
    await this.host.ready;
    const needsParentsProvider = this.host.models.isOnlyHere(choice.model.provider);
    // Headers can hold keys.
    const model = { ...choice.model, headers: undefined };

    const child = await this.childFor(order);
    const handBack = mayServeAgain(order) ? () => this.spares.takeBack(child) : undefined;
    return child.run({ ...config, ...choice, model, needsParentsProvider }, listener, handBack);
  }

  private async childFor({ boot, mayShareProcess, signal }: Order): Promise<PiChild> {
    signal.throwIfAborted();
    const child = await this.spares.take(boot, mayShareProcess);
    if (signal.aborted) void child.process.reap();
    signal.throwIfAborted();
    return child;
  }
}
