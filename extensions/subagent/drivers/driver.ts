// What a run needs from a child, whether that is pi or an outside agent.

import type { AgentMessage, ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { Api, Model, Usage } from "@earendil-works/pi-ai";
import type { CompactionEntry, VirtualModelStateData } from "@earendil-works/pi-coding-agent";
import type { Role } from "../config/role.ts";
import type { Leftovers, Parting } from "../process/child-process.ts";
import type { KeepPolicy } from "../process/keep-policy.ts";
import type { ToolConfig } from "../protocol/child-config.ts";
import type { Note } from "../protocol/notes.ts";
import type { CommandResult } from "../protocol/requests.ts";
import type { Reach } from "../protocol/tool-policy.ts";
import type { World } from "../protocol/world.ts";

/** What planning has to know about the child of a role. */
export interface Abilities {
  /** Each entry ends a sentence that starts with the role's or the run's name. */
  cannot: Partial<Record<"fork" | "takeAttachments" | "beSandboxed", string>>;
  /** Set if it has models of its own: what results show in the model's place. */
  ownModel?: string;
  /** It cannot be given tools, and a tool list binds only what it asks permission for. */
  bringsOwnTools: boolean;
  alwaysReportsCost: boolean;
  /** It starts each of its commands in a sandbox of its own. */
  hasOwnSandbox?: boolean;
}

/** What is fixed when a child boots. All else can reach it later. */
export interface Boot {
  cwd: string;
  /** The words to put before its command, which show it a checkout. */
  prefix?: string[];
  /** Variables that are to differ from pi's own. Undefined removes one. */
  env?: Record<string, string | undefined>;
  trusted: boolean;
  extensions: string[];
  /** Flags of those extensions, as the parent was given them. */
  flags: Record<string, string | true>;
  /** The tools that the parent's flags have ruled out. */
  excludedTools: string[];
  /** The child may delegate, so it needs this extension too. */
  delegates: boolean;
  /** A fork takes its parent's, which providers use as the key of their prompt cache. */
  sessionId?: string;
}

export interface ModelChoice {
  model: Model<Api>;
  thinkingLevel: ThinkingLevel;
}

/** What the call or the role asks of a child with models of its own, in that child's names. */
export interface OwnChoice {
  model?: string;
  thinkingLevel?: ThinkingLevel;
}

/** A child that will probably be needed soon. */
export interface Expected {
  role: Role | undefined;
  boot: Boot;
  /** Its run has begun and is about to take it, so none is booted if there is none. */
  isUnderWay?: boolean;
}

/** One attempt's work. A driver uses the parts that its abilities call for. */
export interface Order {
  role: Role;
  boot: Boot;
  /** Absent for a child with a model of its own. */
  choice: ModelChoice | undefined;
  ownChoice?: OwnChoice;
  readOnly: boolean;
  /** Whether its process may serve other runs, before or after. */
  mayShareProcess: boolean;
  config: ToolConfig;
  /** For a child that keeps its own sessions: the one to go on with, and its cost until now. */
  earlier: { sessionId?: string; costSoFar: number };
  /** Aborts when the run has its verdict. */
  signal: AbortSignal;
}

export type ChildEvent =
  | { type: "started"; sessionId?: string }
  /** The part of its `OwnChoice` that it took, with the model as results show it. */
  | { type: "chose"; choice: OwnChoice }
  | { type: "text"; delta: string }
  | { type: "message"; message: AgentMessage }
  | { type: "call"; id: string; summary: string; reach: Reach }
  /** The end of what a call has written so far. */
  | { type: "callOutput"; id: string; text: string }
  | { type: "callEnd"; id: string; changedFiles: string[] }
  | {
      type: "usage";
      usage: Usage;
      provider: string;
      model: string;
      final?: boolean;
      isUnpriced?: boolean;
    }
  | { type: "nested"; results: unknown }
  | { type: "compacted"; entry: CompactionEntry; keptMessages: number }
  | { type: "routerState"; data: VirtualModelStateData }
  | { type: "note"; note: Note };

/** How an attempt ended, as the child tells it. */
export type Outcome =
  | { kind: "answer"; text: string; isData?: boolean }
  | { kind: "question"; question: string; options: string[] }
  /** It made one call over and over. */
  | { kind: "stuck"; error: string }
  | { kind: "failure"; error: string; isProvidersFault?: boolean; isSilence?: boolean };

export const failure = (error: string): Outcome => ({ kind: "failure", error });

export interface Listener {
  /** The user's gates, tools and providers. */
  world: World;
  emit(event: ChildEvent): void;
  /** Asked before another model call. After a no, the child waits to be stopped. */
  mayProceed(): boolean;
  /** A slot number for a run of the child's own. */
  holdSlot(released: AbortSignal): Promise<number>;
  /** Only for a remote check: runs the commands that the gates have allowed. */
  runRemotely?(commands: string[]): Promise<CommandResult[]>;
  /** Asks the user whether the child may do this. Absent where there is nobody to ask. */
  askUser?(action: string): Promise<boolean>;
}

/** A process that is at work for a run. */
export interface Started<Result> {
  /** Never rejects. May stay pending once it is stopped. */
  outcome: Promise<Result>;
  /** Sets which of the processes that it starts outlive it. */
  keep(policy: KeepPolicy): void;
  /** Ends it and all else that it started. */
  stop(how: Parting): Promise<Leftovers>;
}

export interface Child extends Started<Outcome> {
  /** Tells it something before its next model call, and calls back then. Absent if it cannot be. */
  warn?(text: string, taken: () => void): void;
  /** Calls back once the message is in the child's conversation, or with why it cannot be steered. */
  steer(text: string, taken: () => void, refused: (why: string) => void): void;
  restrictTools(only: string[]): void;
  /** The end of stderr, as a sentence to put after the cause of a failure. */
  stderrTail(): string;
}

export interface Driver {
  abilities(role: Role): Abilities;
  start(order: Order, listener: Listener): Promise<Child>;
}
