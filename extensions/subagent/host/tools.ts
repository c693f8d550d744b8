import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { isWithin } from "../config/paths.ts";
import { failureOf } from "../pi-internals/probe.ts";
import { extensionsOf, withContext } from "../pi-internals/runner.ts";
import type { Exchange } from "../protocol/channel.ts";
import {
  BRIDGE_TOOLS,
  DELEGATION_TOOLS,
  FILE_TOOLS,
  permitsTool,
  SHELLS,
} from "../protocol/tool-policy.ts";
import type { Aside, ChildCall, SharedTool, ToolOutput } from "../protocol/world.ts";
import { untilAborted } from "../util/abort.ts";
import { Failure } from "../util/errors.ts";
import type { Coordinator } from "./coordinator.ts";
import type { Link } from "./link.ts";
import { waitForMcpServers } from "./mcp.ts";
import type { OnBehalf } from "./on-behalf.ts";

/** pi's tools for reaching the tools that are not declared, and the extensions that they come from. */
export const GATEWAYS: Record<string, string> = {
  codemode: "builtin:codemode",
  tool_search: "builtin:tool-search",
};

const PI_TOOLS = [...SHELLS, ...FILE_TOOLS];
/** A child has its own of these. The parent's would work in the wrong folder, or on its session. */
const NEVER_SHARED = [...PI_TOOLS, ...BRIDGE_TOOLS, ...DELEGATION_TOOLS, ...Object.keys(GATEWAYS)];

export interface Replacement {
  tool: string;
  /** The extension's file. Unset if it has none that a child could load. */
  file: string | undefined;
}

/** The tools of the parent. */
export class ParentTools {
  constructor(
    private readonly link: Link,
    private readonly coordinator: Coordinator,
    private readonly onBehalf: OnBehalf,
  ) {}

  /** Those that the parent's model is offered. */
  active(): string[] {
    return this.link.pi.getActiveTools();
  }

  /** A coordinator still has the tools that it has set aside for its children. */
  has(tool: string): boolean {
    const isOn =
      this.active().includes(tool) || this.coordinator.toolsSetAside?.includes(tool) === true;
    return isOn && this.isPermitted(tool);
  }

  gateways(): string[] {
    return Object.keys(GATEWAYS).filter((name) => this.has(name));
  }

  /** The extension and MCP tools that the parent can call now. */
  shareable(): SharedTool[] {
    const hasGateway = this.gateways().length > 0;
    const runner = this.link.reachRunner()?.runner;
    return this.link.pi.getAllTools().flatMap(({ sourceInfo, reachesTools, ...tool }) => {
      if (NEVER_SHARED.includes(tool.name) || !this.isPermitted(tool.name)) return [];

      const isDeclared = this.has(tool.name);
      const isIndirect = tool.exposure === "codemode" || tool.exposure === "deferred";
      // A model-only tool is one that no other tool may call.
      const isCallable = isIndirect
        ? isDeclared || hasGateway
        : isDeclared && tool.exposure === "direct";
      if (!isCallable) return [];

      const executionMode = runner?.getToolDefinition(tool.name)?.executionMode;
      return [{ ...tool, isDeclared, executionMode }];
    });
  }

  waitForMcp(patterns: readonly string[]): Promise<void> {
    const { pi, ctx, startedAt, hasPrompted } = this.link;
    return waitForMcpServers(pi, ctx, { patterns, since: startedAt, hasPrompted });
  }

  /** pi's own tools that an extension has put another in place of. */
  replacements(): Replacement[] {
    const all = this.link.pi.getAllTools();
    // In a sandboxed child, bash can be ours.
    const ours = all.find(({ name }) => DELEGATION_TOOLS.includes(name))?.sourceInfo.path;
    return all
      .filter(({ name, sourceInfo }) => PI_TOOLS.includes(name) && sourceInfo.source !== "builtin")
      .filter(({ sourceInfo }) => sourceInfo.path !== ours)
      .map(({ name, sourceInfo: { path } }) => ({
        tool: name,
        file: existsSync(path) ? path : undefined,
      }));
  }

  /** The tools that these extensions add to pi's own. */
  addedBy(files: readonly string[]): string[] {
    return this.link.pi
      .getAllTools()
      .filter(({ name, sourceInfo }) => files.includes(sourceInfo.path) && !PI_TOOLS.includes(name))
      .map(({ name }) => name);
  }

  /** The flags that were given to these extensions, named by file, folder or package. */
  flagsOf(sources: readonly string[]): Record<string, string | true> {
    const runner = sources.length > 0 ? this.link.reachRunner()?.runner : undefined;
    if (!runner) return {};

    const values = runner.getFlagValues();
    const isMeant = (path: string, source: string): boolean =>
      sources.some((given) => given === source || (isAbsolute(given) && isWithin(given, path)));
    const given = extensionsOf(runner)
      .filter(({ resolvedPath, sourceInfo }) => isMeant(resolvedPath, sourceInfo.source))
      .flatMap(({ flags }) => [...flags.values()])
      .flatMap(({ name, default: preset }) => {
        const value = values.get(name);
        return value === undefined || value === false || value === preset ? [] : [[name, value]];
      });
    return Object.fromEntries(given);
  }

  /** Runs a tool for a child. The child has passed the call through the gates. */
  async run(call: ChildCall, exchange: Exchange<Aside>): Promise<ToolOutput> {
    const { inherited } = this.link;
    const isCalled = ({ name }: SharedTool): boolean => name === call.name;
    if (inherited?.sharedTools.some(isCalled))
      return inherited.parent.request("runTool", call, exchange);

    await this.link.ready;
    // After a reload, the servers connect again.
    await this.waitForMcp([call.name]);
    const runner = this.link.reachRunner()?.runner;
    if (!runner) throw await failureOf(this.link.ctx, "tools");
    const tool = this.shareable().some(isCalled) ? runner.getToolDefinition(call.name) : undefined;
    if (!tool)
      throw new Failure("ERR_DELEGATE_PI", `The tool ${call.name} is no longer available.`);

    const { signal, progress } = exchange;
    const onUpdate = (output: ToolOutput): void => progress({ type: "update", output });
    const running = this.onBehalf.run(call, exchange, (changes) => {
      const ctx = withContext(runner, changes).createToolContext(call.id, signal);
      return tool.execute(call.id, call.input, signal, onUpdate, ctx);
    });
    return untilAborted(running, signal);
  }

  private isPermitted(tool: string): boolean {
    const ownPolicy = this.link.inherited?.tools();
    return !ownPolicy || permitsTool(ownPolicy, tool);
  }
}
