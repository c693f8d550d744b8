// The parent's world, as a child reaches it: the user's gates, tools and providers.

import type {
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Context,
  Message,
  Model,
  SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import type {
  AgentToolResult,
  ModelRoute,
  ToolDefinition,
  ToolInfo,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import type { RouteOptions } from "../pi-internals/model-runtime.ts";
import type { Handlers } from "./channel.ts";

/** Where an isolated run works. */
export interface Workplace {
  /** The run's working folder, in its checkout. */
  cwd: string;
  /** Outermost first. */
  detours: { real: string; copy: string }[];
}

export interface ChildCall {
  id: string;
  /** Set for a call that another tool made, as from a codemode script. */
  parentId?: string;
  name: string;
  input: Record<string, unknown>;
  /** The runs that the call has come up through, outermost first. The last one made it. */
  runs: string[];
  /** Set if the call acts on a checkout. The paths in `input` are the project's all the same. */
  workplace?: Workplace;
}

export type Ruling =
  | { allowed: true; input: Record<string, unknown>; wantsResult: boolean }
  | { allowed: false; reason: string; terminate?: boolean };

export type ToolOutput = AgentToolResult<unknown>;

/** What happens while a hook or a tool is at work. */
export type Aside =
  /** A dialog waits for the user. `answered` follows. */
  | { type: "asking" }
  | { type: "answered" }
  /** It called `ctx.abort()`, which here means the run that made the call. */
  | { type: "abort" }
  /** A file of the real tree changed while a hook of this extension ran for an isolated run. */
  | { type: "realFileChanged"; file: string; extension: string; isListed: boolean }
  | { type: "update"; output: ToolOutput };

export interface ModelCall {
  model: Pick<Model<Api>, "provider" | "id">;
  context: Context;
  options: SimpleStreamOptions;
  /** The run can do without this model, so a failure is handed back at once. */
  hasAlternative?: boolean;
  /** It comes from a run of the child's own. */
  isNested?: boolean;
}

/** What pi asks of a virtual model's router before each request. */
export interface RouteCall extends Omit<RouteOptions, "signal"> {
  model: ModelCall["model"];
  messages: readonly Message[];
}

type WithoutPartial<Event> = Event extends { contentIndex: number }
  ? Omit<Event, "partial">
  : never;

/** A model's stream without the growing message, which each event would otherwise repeat. */
export type Frame =
  | { type: "start"; partial: AssistantMessage }
  | (WithoutPartial<AssistantMessageEvent> & { opens?: AssistantMessage["content"][number] });

export type ModelProgress =
  | Frame
  /** The request is held back, or will be sent again. What has streamed so far is void. */
  | { type: "waiting"; reason: string }
  /** The request is about to fail, as will all others to this provider. */
  | { type: "down"; cause: string };

export type WorldRequests = {
  judgeCall: { input: ChildCall; output: Ruling; progress: Aside };
  judgeResult: {
    input: ChildCall & { output: ToolOutput };
    output: ToolResultEventResult | undefined;
    progress: Aside;
  };
  runTool: { input: ChildCall; output: ToolOutput; progress: Aside };
  callModel: { input: ModelCall; output: AssistantMessage; progress: ModelProgress };
  routeModel: { input: RouteCall; output: ModelRoute };
};

export type World = Handlers<WorldRequests>;

/** A tool of the parent, as it is declared in a child. */
export interface SharedTool
  extends Omit<ToolInfo, "sourceInfo" | "reachesTools">,
    Pick<ToolDefinition, "executionMode"> {
  /** The parent's model is offered it outright, and not only through another tool. */
  isDeclared: boolean;
}
