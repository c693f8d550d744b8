// Runs the user's `tool_call` and `tool_result` hooks on the calls of children.

import { isDeepStrictEqual } from "node:util";
import {
  type ExtensionRunner,
  type ToolCallEvent,
  type ToolResultEvent,
  type ToolResultEventResult,
  VERSION,
} from "@earendil-works/pi-coding-agent";
import type { Exchange } from "../protocol/channel.ts";
import type { Origin } from "../protocol/child-config.ts";
import type { Aside, ChildCall, Ruling, ToolOutput } from "../protocol/world.ts";
import { messageOf } from "../text/format.ts";
import { CheckoutHooks } from "./checkout-hooks.ts";
import { CheckoutView } from "./checkout-view.ts";
import { extensionNames, extensionsOf, withContext, withToolHooks } from "./internals.ts";
import type { Link } from "./link.ts";
import type { OnBehalf } from "./on-behalf.ts";

const UNREACHABLE = `pi-delegate cannot reach the permission gates of this pi (${VERSION}), so subagents do not run. Update pi-delegate, or set "parentGates": false in the subagent settings.json to run them without your gates.`;

function eventFields({ id, parentId, name, input }: ChildCall) {
  // A copy, so that a hook that is run again after a reload does not rewrite its own rewrite.
  const fields = { toolCallId: id, toolName: name, input: structuredClone(input) };
  return parentId ? { ...fields, parentToolCallId: parentId } : fields;
}

export class Gates {
  private hasWarned = false;

  constructor(
    private readonly link: Link,
    private readonly onBehalf: OnBehalf,
  ) {}

  /** Throws if the gates are wanted and cannot be reached. */
  origin(wantsGates: boolean): Origin {
    const { inherited, ctx } = this.link;
    if (inherited) return inherited.origin;

    const runner = this.link.reachRunner()?.runner;
    if (wantsGates && !runner) {
      if (ctx.hasUI && !this.hasWarned) ctx.ui.notify(UNREACHABLE, "error");
      this.hasWarned = true;
      throw new Error(UNREACHABLE);
    }
    const extensions = runner ? extensionsOf(runner).flatMap(extensionNames) : [];
    return { projectDir: ctx.cwd, gates: wantsGates, extensions };
  }

  async judgeCall(call: ChildCall, exchange: Exchange<Aside>): Promise<Ruling> {
    if (this.link.inherited) return this.link.inherited.parent.request("judgeCall", call, exchange);

    const judge = async (runner: ExtensionRunner): Promise<Ruling> => {
      const event = { type: "tool_call", ...eventFields(call) };
      const { block, reason, terminate } =
        (await runner.emitToolCall(event as ToolCallEvent)) ?? {};
      if (block)
        return { allowed: false, reason: reason || "A gate blocked this call.", terminate };
      return { allowed: true, input: event.input, wantsResult: runner.hasHandlers("tool_result") };
    };
    return this.withHooks(call, exchange, judge).catch((error) => ({
      allowed: false,
      reason: `A gate failed, so the call did not run: ${messageOf(error)}`,
    }));
  }

  judgeResult(
    call: ChildCall & { output: ToolOutput },
    exchange: Exchange<Aside>,
  ): Promise<ToolResultEventResult | undefined> {
    if (this.link.inherited)
      return this.link.inherited.parent.request("judgeResult", call, exchange);

    return this.withHooks(call, exchange, async (runner) => {
      const output = structuredClone(call.output);
      const event = { type: "tool_result", ...eventFields(call), ...output };
      const rewritten = await runner.emitToolResult(event as ToolResultEvent);
      // In pi, a hook that changes the result in place need not return it.
      return rewritten ?? (isDeepStrictEqual(output, call.output) ? undefined : output);
    });
  }

  private withHooks<Result>(
    call: ChildCall,
    exchange: Exchange<Aside>,
    ask: (runner: ExtensionRunner) => Promise<Result>,
  ): Promise<Result> {
    return this.link.acrossReloads(exchange.signal, (signal) => {
      const runner = this.link.reachRunner()?.runner;
      if (!runner) throw new Error(UNREACHABLE);

      const checkoutHooks = this.checkoutHooksFor(call, exchange);
      const hooked = checkoutHooks
        ? withToolHooks(runner, (hook, extension) => checkoutHooks.wrap(hook, extension))
        : runner;
      const progress = (aside: Aside): void => {
        checkoutHooks?.observe(aside);
        exchange.progress(aside);
      };
      return this.onBehalf.run(call, { signal, progress }, (changes) =>
        ask(withContext(hooked, changes)),
      );
    });
  }

  private checkoutHooksFor(
    { name, workplace }: ChildCall,
    exchange: Exchange<Aside>,
  ): CheckoutHooks | undefined {
    if (!workplace) return undefined;
    const view = new CheckoutView(name, workplace, this.link.ctx.cwd);
    return new CheckoutHooks(view, (aside) => exchange.progress(aside));
  }
}
