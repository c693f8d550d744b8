import { basename } from "node:path";
import type { Role } from "../../config/role.ts";
import type { Timings } from "../../config/timings.ts";
import type { Processes } from "../../process/processes.ts";
import { SLOT_VARIABLE } from "../../protocol/child-config.ts";
import { SOURCE } from "../../update/source.ts";
import type { Abilities, Child, Driver, Listener, Order } from "../driver.ts";

type Library = Promise<typeof import("./conversation.ts")>;

const programOf = ({ command }: Role): string => basename(command?.[0] ?? "");
const ownModelOf = (role: Role): string => `acp/${programOf(role)}`;
const isCodex = ({ command = [] }: Role): boolean =>
  command.some((word) => /(^|\/)codex-acp($|[@/])/.test(word));

/** Runs a role's `command`: an outside agent that speaks the Agent Client Protocol. */
export class AcpDriver implements Driver {
  /** The protocol's library is large, so it loads on first use. */
  private library: Library | undefined;

  constructor(
    private readonly processes: Processes,
    private readonly timings: Timings,
  ) {}

  abilities(role: Role): Abilities {
    const remote = "runs on another machine";
    return {
      cannot: {
        fork: "is an outside agent, and ACP cannot fork pi's conversation",
        takeAttachments: role.remoteCwd && remote,
        beSandboxed: role.remoteCwd && remote,
      },
      ownModel: ownModelOf(role),
      bringsOwnTools: true,
      alwaysReportsCost: false,
      hasOwnSandbox: isCodex(role),
    };
  }

  async start(order: Order, listener: Listener): Promise<Child> {
    const { role, boot, config, signal } = order;
    this.library ??= import(SOURCE.pathOf("drivers/acp/conversation.ts")) as Library;
    const { AcpConversation } = await this.library;

    signal.throwIfAborted();
    const command = [...(config.sandbox ?? []), ...(role.command ?? [])];
    const env = { ...boot.env, [SLOT_VARIABLE]: String(config.slot) };
    const process = this.processes.spawn(command, { ...boot, env }, "stdin");
    return new AcpConversation({
      name: programOf(role),
      ownModel: ownModelOf(role),
      process,
      order,
      listener,
      timings: this.timings,
    });
  }
}
