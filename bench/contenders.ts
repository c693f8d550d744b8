import { join } from "node:path";
import type { Reply } from "../test/rig/model.ts";
import { thirdParty } from "../test/rig/third-party.ts";
import { ROOT } from "../test/rig/world.ts";

export interface Contender {
  name: string;
  extension?: string;
  settings?: object;
  /** The tool calls that run these tasks side by side and block. Undefined if it has no such plain call. */
  calls(tasks: string[]): Reply["calls"];
}

const ourCalls = (tasks: string[]): Reply["calls"] => {
  const items = tasks.map((task) => ({ agent: "scout", task }));
  return [{ name: "subagent", args: items.length === 1 ? items[0] : { tasks: items } }];
};

export const OURS: Contender = { name: "pi-delegate", extension: ROOT, calls: ourCalls };
export const EIGHT_WIDE: Contender = { ...OURS, settings: { maxParallel: 8 } };
export const ON_DEMAND: Contender = {
  ...OURS,
  name: "pi-delegate, prestart: false",
  settings: { prestart: false },
};

export const BARE: Contender = { name: "Bare pi", calls: () => undefined };
export const EMPTY: Contender = {
  name: "An empty extension",
  extension: join(import.meta.dirname, "empty-extension.ts"),
  calls: () => undefined,
};

export const PI_SUBAGENTS: Contender = {
  name: "pi-subagents",
  extension: thirdParty("pi-subagents"),
  calls: ([task, ...more]) =>
    more.length > 0
      ? undefined
      : [{ name: "subagent", args: { agent: "delegate", task, async: false } }],
};

export const TINTINWEB: Contender = {
  name: "@tintinweb/pi-subagents",
  extension: thirdParty("@tintinweb/pi-subagents"),
  calls: (tasks) =>
    tasks.map((prompt) => ({
      name: "Agent",
      args: {
        subagent_type: "general-purpose",
        description: "look",
        run_in_background: false,
        prompt,
      },
    })),
};

export const DELEGATORS = [OURS, ON_DEMAND, PI_SUBAGENTS, TINTINWEB];
