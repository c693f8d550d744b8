// Runs the user's `tool_call` and `tool_result` hooks on the calls of children.

import { isDeepStrictEqual } from "node:util";
import type {
  ToolCallEvent,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import { extensionNames } from "../pi-internals/extension-names.ts";
import { ALL_NEEDS, failureOf, probe } from "../pi-internals/probe.ts";
import { extensionsOf, type Runner, withContext, withToolHooks } from "../pi-internals/runner.ts";
import type { Exchange } from "../protocol/channel.ts";
import type { Origin } from "../protocol/child-config.ts";
import type { Aside, ChildCall, Ruling, ToolOutput } from "../protocol/world.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { CheckoutHooks } from "./checkout-hooks.ts";
import { CheckoutView } from "./checkout-view.ts";
import type { Link } from "./link.ts";
import type { OnBehalf } from "./on-behalf.ts";

function eventFields({ id, parentId, name, input }: ChildCall) {
  // The input is copied, so that a hook that is run again after a reload does not rewrite its own rewrite.
  const fields = { toolCallId: id, toolName: name, input: structuredClone(input) };
  return parentId ? { ...fields, parentToolCallId: parentId } : fields;
}

export class Gates {
  private hasWarned = false;

  constructor(
    private readonly link: Link,
    private readonly onBehalf: OnBehalf,
  ) {}

  /** All that pi-delegate cannot reach in this pi. The gates count only if they are wanted. */
  problemsWithPi(wantsGates: boolean): Promise<string[]> {
    return probe(
      this.link.ctx,
      ALL_NEEDS.filter((need) => wantsGates || need !== "gates"),
    );
  }

  /** Throws if the gates are wanted and cannot be reached. */
  async origin(wantsGates: boolean): Promise<Origin> {
    const { inherited, ctx } = this.link;
    if (inherited) return inherited.origin;

    const [problem] = await probe(ctx, wantsGates ? ["gates"] : []);
    if (problem) {
      if (ctx.hasUI && !this.hasWarned) ctx.ui.notify(problem, "error");
      this.hasWarned = true;
      throw new Refusal(problem);
    }
    const extensions = extensionsOf(this.link.reachRunner()?.runner).flatMap(extensionNames);
    return { projectDir: ctx.cwd, gates: wantsGates, extensions };
  }

  async judgeCall(call: ChildCall, exchange: Exchange<Aside>): Promise<Ruling> {
    if (this.link.inherited) return this.link.inherited.parent.request("judgeCall", call, exchange);

    const judge = async (runner: Runner): Promise<Ruling> => {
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
    ask: (runner: Runner) => Promise<Result>,
  ): Promise<Result> {
    return this.link.acrossReloads(exchange.signal, async (signal) => {
      const runner = this.link.reachRunner()?.runner;
      if (!runner) throw await failureOf(this.link.ctx, "gates");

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
