// What parent and child ask of each other over IPC, and what the child tells on stdout.
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import type { Channel } from "./channel.ts";
import type { ChildConfig, ToolConfig } from "./child-config.ts";
import type { Note } from "./notes.ts";
import type { WorldRequests } from "./world.ts";

export const SERVE_COMMAND = "pi-delegate-serve";
export const NOTICE_TYPE = "pi-delegate-notice";
/** The entry with which a used child says that it has a new session. */
export const RENEWED_TYPE = "pi-delegate-renewed";
export const STEER_TYPE = "pi-delegate-steer";

/** Starts a turn on a conversation as it stands. No model sees it. */
export const RESUME_TYPE = "pi-delegate-resume";

export function withoutResumes(messages: AgentMessage[]): AgentMessage[] {
  return messages.filter(
    (message) => message.role !== "custom" || message.customType !== RESUME_TYPE,
  );
}

export type CheckResult =
  | { kind: "passed" }
  /** `output` is the end of what the command wrote. */
  | { kind: "failed"; command: string; output: string }
  /** The command could not be run, through no fault of the child's work. */
  | { kind: "unjudged"; cause: string };

export interface CommandResult {
  passed: boolean;
  output: string;
}

export interface Steer {
  /** Absent if nobody waits to hear that it was taken. */
  id?: number;
  text: string;
}

/** What the child serves. */
export type ChildRequests = {
  /** Loads the code that a task will need, while there is no task yet. */
  warm: { input: undefined; output: unknown };
  /** Answered once the task is under way. An error is a refusal. */
  start: { input: ChildConfig; output: unknown };
  /** The child's events show when it has taken the message. */
  steer: { input: Steer; output: unknown };
  /** Adds this to every further model request. Answered when the first one has it. */
  warn: { input: string; output: unknown };
  /** In place of `start`: run these commands as the task's bash would. */
  check: { input: { config: ToolConfig; commands: readonly string[] }; output: CheckResult };
  /** Drop this session, and wait for another task. An error is a refusal. */
  renew: { input: undefined; output: unknown };
  /** From now on, use only these tools. */
  restrict: { input: string[]; output: unknown };
};

/** What the parent serves. */
export type ParentRequests = WorldRequests & {
  /** Fails if the next model call would pass a limit. */
  proceed: { input: { checkpoint: number }; output: unknown };
  /** Tells a slot number as its progress, and holds it until the request is cancelled. */
  holdSlot: { input: undefined; output: unknown; progress: number };
  /** For a remote check, once the gates have allowed its commands. The results end with the first failure. */
  runRemotely: { input: string[]; output: CommandResult[] };
  /** Fails the task with this cause, for a fault that shows only once it is under way. */
  giveUp: { input: string; output: unknown };
};

export type ToParent = Channel<ParentRequests, ChildRequests>;
export type ToChild = Channel<ChildRequests, ParentRequests>;

/** Notices are custom entries on stdout, which keeps them in order with pi's own events. */
export type Notice =
  | { type: "note"; note: Note }
  | { type: "question"; question: string; options: string[] }
  | { type: "submitted"; data: unknown }
  | { type: "stuck"; error: string }
  /** IPC can overtake stdout. A request that names a checkpoint waits for the events before it. */
  | { type: "checkpoint"; id: number }
  | { type: "compacted"; entry: CompactionEntry; keptMessages: number };
