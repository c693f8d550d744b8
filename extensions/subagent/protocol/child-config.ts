// All that a pi child is told about its work.
import { sep } from "node:path";

import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { Api, Message, Model } from "@earendil-works/pi-ai";
import type { VirtualModelStateData } from "@earendil-works/pi-coding-agent";
import type { Permissions } from "./permissions.ts";
import type { ToParent } from "./requests.ts";
import type { ToolPolicy } from "./tool-policy.ts";
import type { SharedTool } from "./world.ts";

export const SLOT_VARIABLE = "PI_DELEGATE_SLOT";

/** What a child needs in order to delegate in turn. */
export interface Nesting {
  allowAgents: string[];
  permissions: Permissions;
  projectTrusted: boolean;
  runsDir: string;
  /** The models that work in the user's own pi. */
  models: Model<Api>[];
  /** The names of those that the user has enabled, if only some are. */
  modelScope: string[];
}

/** The user's own pi, at the top of all runs. */
export interface Origin {
  projectDir: string;
  /** Its hooks judge every call. */
  gates: boolean;
  /** Its extensions, by `extensionNames`. A copy of one in the child leaves the judging to it. */
  extensions: string[];
}

/** A checkout that stands in for a working tree, at a path of its own. */
export interface Detour {
  real: string;
  copy: string;
}

/** The same file below the other folder. A path elsewhere stays as it is. */
export function rerouted(path: string, from: string, to: string): string {
  return path === from || path.startsWith(from + sep) ? to + path.slice(from.length) : path;
}

export interface ChildConfig {
  /** Empty: go on with the history as it stands. */
  prompt: string;
  /** Set if it hands in its answer through a tool. */
  answerSchema?: Record<string, unknown>;
  systemPrompt: string;
  /** What the child is told about its run, beside the role's prompt. */
  guidance: string;
  model: Model<Api>;
  thinkingLevel: ThinkingLevel;
  /** The model of the last answer in `history`. */
  lastAnswered?: Model<Api>;
  /** The model's provider has a key or code that only the parent has. */
  needsParentsProvider: boolean;
  origin: Origin;
  /** The working folder, which need not be the one that the child booted in. */
  cwd: string;
  /** The value of `SLOT_VARIABLE`. */
  slot: number;
  /** It works in a checkout, its own or an ancestor's. */
  isIsolated: boolean;
  /** Outermost first. */
  detours: Detour[];
  tools: ToolPolicy;
  sharedTools: readonly SharedTool[];
  /** The tools through which it reaches the shared ones that are not declared. */
  gateways: readonly string[];
  /** The tools of pi that an extension has replaced in the parent. */
  replacedTools: readonly string[];
  /** A command prefix that runs a program with the project read-only. */
  sandbox?: string[];
  /** Its run's checks go to another machine. */
  hasRemoteChecks?: boolean;
  /** It serves such a check: it takes the commands through the gates, and the parent runs them. */
  isRemoteCheck?: boolean;
  memoryFile?: string;
  history: Message[];
  /** What the routers of virtual models stored in that history. */
  routerStates: VirtualModelStateData[];
  /** The key of the provider's prompt cache: the same in all attempts and rounds of a run. */
  cacheKey: string;
  fork: boolean;
  /** Ask the parent before each further model call, so that a limit is never overrun. */
  asksToProceed: boolean;
  maxRepeats: number;
  nesting?: Nesting;
}

/** What is needed to run a task's tools, without its model. */
export type ToolConfig = Omit<
  ChildConfig,
  "model" | "thinkingLevel" | "lastAnswered" | "needsParentsProvider"
>;

/** What binds the runs of a child that delegates. */
export interface Inheritance
  extends Nesting,
    Pick<ChildConfig, "origin" | "cwd" | "detours" | "sharedTools"> {
  /** The policy can tighten while the child works. */
  tools(): ToolPolicy;
  /** Resolves when the policy tightens, to the only tools that the child and its runs may use from then on. */
  restricted: Promise<string[]>;
  /** Hands the next message from its parent to pi, unless the signal aborts first. */
  takeSteering(signal: AbortSignal): Promise<void>;
  parent: Pick<ToParent, "request">;
}
