// Holds the child to its role's tools, and to the user's gates.

import type {
  ExtensionAPI,
  ToolCallEvent,
  ToolCallEventResult,
} from "@earendil-works/pi-coding-agent";
import type { ToolConfig } from "../protocol/child-config.ts";
import { permitsTool, SHELLS, type ToolPolicy } from "../protocol/tool-policy.ts";
import type { ParentGates } from "./gates.ts";
import { isOurs } from "./own-tools.ts";
import type { ToolLocation } from "./tool-location.ts";

export class ToolRules {
  private given: ToolPolicy = { deny: ["*"] };
  private ceiling: string[] | undefined;
  private readonly restriction = Promise.withResolvers<string[]>();

  constructor(private readonly pi: ExtensionAPI) {}

  get policy(): ToolPolicy {
    return { ...this.given, only: this.ceiling ?? this.given.only };
  }

  get restricted(): Promise<string[]> {
    return this.restriction.promise;
  }

  restrict(only: string[]): void {
    this.ceiling = only;
    this.restriction.resolve(only);
  }

  enforce(config: ToolConfig, location: ToolLocation, gates: ParentGates | undefined): void {
    const { pi } = this;
    this.given = config.tools;

    this.activate(config);
    // Other extensions turn their tools on as the run starts.
    pi.on("before_agent_start", () => this.activate(config));
    // Also catches tools that are callable without being active, as from a codemode script.
    pi.on("tool_call", (call, ctx) => this.check(call, location, gates, ctx.signal));
    if (gates) pi.on("tool_result", (result) => gates.judgeResult(result));
  }

  private activate({ sharedTools, gateways }: ToolConfig): void {
    const { pi, policy } = this;
    const active = pi.getActiveTools();
    const shared = (isDeclared: boolean): string[] =>
      sharedTools.filter((tool) => tool.isDeclared === isDeclared).map(({ name }) => name);

    // The policy denies a shell that the parent does not have.
    const candidates = policy.allow
      ? pi.getAllTools().map(({ name }) => name)
      : [...active, ...SHELLS, ...shared(true), ...gateways];
    // A shared tool keeps its exposure: what the parent reaches through a gateway is reached so here.
    const undeclared = shared(false);
    const permitted = [...new Set(candidates)].filter(
      (name) => permitsTool(policy, name) && !undeclared.includes(name),
    );
    if (permitted.join() !== active.join()) pi.setActiveTools(permitted);
  }

  private async check(
    call: ToolCallEvent,
    location: ToolLocation,
    gates: ParentGates | undefined,
    signal: AbortSignal | undefined,
  ): Promise<ToolCallEventResult | undefined> {
    const { toolName: name } = call;
    const refusal = { block: true, reason: `Refused: your role may not use ${name}.` };
    if (!permitsTool(this.policy, name)) return refusal;
    if (isOurs(this.pi, name)) return undefined;

    const ruling = await gates?.judgeCall(call, signal);
    if (ruling && !ruling.allowed)
      return { block: true, reason: ruling.reason, terminate: ruling.terminate };
    // The run may have gone to the background while the user was being asked.
    if (!permitsTool(this.policy, name)) return refusal;

    // pi runs the very object that it showed the hooks.
    const input = { ...location.forTool(name, ruling?.input ?? call.input) };
    for (const key of Object.keys(call.input)) Reflect.deleteProperty(call.input, key);
    Object.assign(call.input, input);
    return undefined;
  }
}
