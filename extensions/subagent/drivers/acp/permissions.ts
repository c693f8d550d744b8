// Answers an outside agent's permission requests: by the role, then the gates, then the user.

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { PermissionOption, ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk";
import { permitsTool, type ToolPolicy } from "../../protocol/tool-policy.ts";
import { describeCall } from "../../text/calls.ts";
import { oneLine } from "../../text/format.ts";
import type { Listener, Order } from "../driver.ts";
import { asPiCalls, type PiCall } from "./pi-calls.ts";

const HARMLESS: ToolKind[] = ["read", "search", "think", "fetch"];
const MAPPED_TOOLS = ["read", "edit", "write", "bash"];

export class PermissionRequests {
  private tools: ToolPolicy;

  constructor(
    private readonly order: Order,
    private readonly listener: Listener,
  ) {
    this.tools = order.config.tools;
  }

  restrictTools(only: string[]): void {
    this.tools = { ...this.tools, only };
  }

  /** The role's other rules bind only an agent that asks, so `allow` alone does not free it. */
  get mustAsk(): boolean {
    const { role, readOnly } = this.order;
    const isRestricted = readOnly || MAPPED_TOOLS.some((tool) => !permitsTool(this.tools, tool));
    return isRestricted || role.permissions !== "allow";
  }

  /** Resolves to what was refused and why, or to nothing if the call may run. Throws once the run is stopped. */
  async refusalOf(call: ToolCallUpdate, canAllowOnce = true): Promise<string | undefined> {
    const action = describeCall(call.title ?? "an unnamed action", call.rawInput);
    const reason = canAllowOnce
      ? await this.reasonAgainst(call, action)
      : "the agent offers no way to allow it only once";
    this.order.signal.throwIfAborted();
    return reason && `"${action}": ${reason}`;
  }

  private async reasonAgainst(call: ToolCallUpdate, action: string): Promise<string | undefined> {
    const { role, readOnly, boot, config } = this.order;
    if (readOnly && !HARMLESS.includes(call.kind ?? "other")) return "the role is read-only";

    const piCalls = asPiCalls(call, {
      cwd: role.remoteCwd ?? boot.cwd,
      isRemote: role.remoteCwd !== undefined,
      detours: config.detours,
    });
    return (
      this.objectionOfRole(piCalls) ??
      (await this.objectionOfUser(piCalls, action)) ??
      // The run may have gone to the background while the user was being asked.
      this.objectionOfRole(piCalls)
    );
  }

  private objectionOfRole(piCalls: PiCall[]): string | undefined {
    const denied = piCalls.find(({ name }) => !permitsTool(this.tools, name));
    return denied && `the role may not use ${denied.name}`;
  }

  private async objectionOfUser(piCalls: PiCall[], action: string): Promise<string | undefined> {
    const { role, config } = this.order;
    for (const piCall of config.origin.gates ? piCalls : []) {
      const objection = await this.objectionOfGates(piCall);
      if (objection) return objection;
    }

    if (role.permissions === "allow") return undefined;
    if (!this.listener.askUser)
      return 'there is nobody to ask, and the role does not say "permissions: allow"';
    return (await this.listener.askUser(action)) ? undefined : "the user said no";
  }

  private async objectionOfGates(call: PiCall): Promise<string | undefined> {
    const { cwd, detours } = this.order.config;
    const workplace = detours.length > 0 ? { cwd, detours } : undefined;
    const ruling = await this.listener.world.judgeCall(
      { ...call, id: randomUUID(), runs: [], workplace },
      { signal: this.order.signal, progress: () => {} },
    );
    if (!ruling.allowed) return `a gate blocked it (${oneLine(ruling.reason, 300)})`;
    if (isDeepStrictEqual(ruling.input, call.input)) return undefined;
    return "a gate rewrote the call, and an outside agent can only run its own";
  }
}

/** It never picks an "always" option, as the agent would remember it beyond this run. */
export function optionFor(
  verdict: "allow" | "reject",
  options: PermissionOption[],
): string | undefined {
  return options.find(({ kind }) => kind === `${verdict}_once`)?.optionId;
}
