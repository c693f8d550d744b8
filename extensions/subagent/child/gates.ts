// Passes each call and its result through the hooks of the user's own pi.

import type {
  ExtensionContext,
  ToolCallEvent,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import { extensionNames } from "../pi-internals/extension-names.ts";
import {
  extensionsOf,
  type LoadedExtension,
  removeToolHooks,
  runnerOf,
} from "../pi-internals/runner.ts";
import type { Origin } from "../protocol/child-config.ts";
import type { ToParent } from "../protocol/requests.ts";
import type { ChildCall, Ruling } from "../protocol/world.ts";
import { messageOf } from "../text/format.ts";
import type { ToolLocation } from "./tool-location.ts";

/** Whether the user's own pi has loaded this extension too. */
export function isCopy(extension: LoadedExtension, origin: Origin): boolean {
  return extensionNames(extension).some((name) => origin.extensions.includes(name));
}

/** Switches off the child's copies of the parent's gates, as only the parent's can ask the user. */
export function muteCopies(ctx: ExtensionContext, origin: Origin): void {
  for (const extension of extensionsOf(runnerOf(ctx))) {
    if (isCopy(extension, origin)) removeToolHooks(extension);
  }
}

export class ParentGates {
  /** The calls whose results the parent wants to see, as it judged them. */
  private readonly judged = new Map<string, ChildCall>();

  constructor(
    private readonly parent: ToParent,
    private readonly location: ToolLocation,
  ) {}

  /** Throws if the parent cannot be asked, which pi takes for a block. */
  async judgeCall(event: ToolCallEvent, signal: AbortSignal | undefined): Promise<Ruling> {
    const { toolCallId: id, parentToolCallId: parentId, toolName: name } = event;
    const input = this.location.forGates(name, event.input);
    const call = {
      id,
      parentId,
      name,
      input,
      runs: [],
      workplace: this.location.workplaceOf(name),
    };

    const ruling = await this.parent.request("judgeCall", call, { signal });
    if (!ruling.allowed) return ruling;
    if (ruling.wantsResult) this.judged.set(id, { ...call, input: ruling.input });
    return { ...ruling, input: this.location.fromGates(name, ruling.input) };
  }

  async judgeResult(event: ToolResultEvent): Promise<ToolResultEventResult | undefined> {
    const call = this.judged.get(event.toolCallId);
    if (!call) return undefined;
    this.judged.delete(event.toolCallId);

    const { content, details, structuredContent, isError, usage } = event;
    const output = { content, details, structuredContent, isError, usage };
    try {
      return await this.parent.request("judgeResult", { ...call, output });
    } catch (error) {
      // pi passes the result on as it is when this handler throws.
      const text = `The call ran, but its result is withheld, as the gates could not check it: ${messageOf(error)}`;
      return { content: [{ type: "text", text }], details: {}, isError: true };
    }
  }
}
