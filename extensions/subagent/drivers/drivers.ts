import type { Role } from "../config/role.ts";
import type { Timings } from "../config/timings.ts";
import type { Host } from "../host/host.ts";
import type { Processes } from "../process/processes.ts";
import type { CheckResult } from "../protocol/requests.ts";
import { AcpDriver } from "./acp/driver.ts";
import type { Abilities, Child, Driver, Expected, Listener, Order, Started } from "./driver.ts";
import { bootCommand } from "./pi/boot.ts";
import { PiDriver } from "./pi/driver.ts";
import type { BootPi } from "./pi/pi-child.ts";

export interface DriverOptions {
  /** Tests can run a pi child without a process of its own. */
  bootPi?: BootPi;
}

/** Picks the driver for a role. Nothing outside this folder asks which one it is. */
export class Drivers implements Driver {
  private readonly pi: PiDriver;
  private readonly acp: AcpDriver;

  constructor(
    private readonly host: Host,
    processes: Processes,
    timings: Timings,
    { bootPi }: DriverOptions,
  ) {
    const spawnPi: BootPi = (boot) => processes.spawn(bootCommand(boot, host.flags), boot, "ipc");
    this.pi = new PiDriver(host, bootPi ?? spawnPi, timings);
    this.acp = new AcpDriver(processes, timings);
  }

  abilities(role: Role): Abilities {
    return this.driverOf(role).abilities(role);
  }

  async start(order: Order, listener: Listener): Promise<Child> {
    const child = await this.driverOf(order.role).start(order, listener);
    // A child that goes to the background takes its own runs along.
    void this.host.inherited?.restricted.then((only) => child.restrictTools(only));
    return child;
  }

  /** Whatever did the work, a pi runs the check: it has the user's shell, gates and sandbox. */
  check(
    order: Order,
    commands: readonly string[],
    listener: Listener,
  ): Promise<Started<CheckResult>> {
    return this.pi.check(order, commands, listener);
  }

  get hasSpares(): boolean {
    return this.pi.spares.size > 0;
  }

  /** Boots ahead what can be, and ends the spares that are no longer expected. */
  prestart(expected: Expected[], mayLinger = false): void {
    this.pi.spares.keep(
      expected.filter(({ role }) => this.driverOf(role) === this.pi),
      mayLinger,
    );
  }

  private driverOf(role: Role | undefined): Driver {
    return role?.command ? this.acp : this.pi;
  }
}
