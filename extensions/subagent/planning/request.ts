// What can be asked for. The model is sent this schema with every request, so each byte counts,
// and it stays plain for strict providers: no unions, no $ref, no enums but of strings.

import { type Static, Type } from "typebox";
import {
  optionalFlag,
  optionalNumber,
  optionalText,
  stringEnum,
} from "../protocol/schema-fields.ts";
import { THINKING_CHOICES } from "../protocol/thinking.ts";

export const SHAPE =
  'Use {"agent": "scout", "task": "..."}, or {"tasks": [{"agent": "scout", "task": "..."}, ...]}.';

const ISOLATIONS = ["none", "worktree"] as const;

export const taskItem = Type.Object({
  agent: Type.String(),
  task: Type.String(),
  context: optionalText(),
  model: optionalText(),
  thinkingLevel: Type.Optional(stringEnum(THINKING_CHOICES)),
  timeoutMs: optionalNumber(),
  cwd: optionalText(),
  label: optionalText(),
  isolation: Type.Optional(stringEnum(ISOLATIONS)),
  apply: optionalFlag(),
  verify: optionalText(),
  outputSchema: optionalText(),
});

const attachment = Type.Object({
  name: Type.String(),
  content: Type.String(),
  encoding: Type.Optional(stringEnum(["utf8", "base64"])),
});

export const subagentParameters = Type.Object({
  agent: optionalText("Role name"),
  task: optionalText("What to do and what to report"),
  context: optionalText("What it needs to know"),
  tasks: Type.Optional(
    Type.Array(taskItem, {
      description: "Instead of agent and task; parallel. Top-level options are defaults",
    }),
  ),
  each: Type.Optional(
    Type.Array(Type.String(), { description: "One run per item, with {item} in task replaced" }),
  ),
  chain: optionalFlag("Run tasks in order; {previous} is the answer before"),
  race: optionalFlag("tasks are rivals; the first to pass wins"),
  background: optionalFlag("Return ids at once"),
  fork: optionalFlag("Start from this conversation"),
  model: optionalText("provider/id; omit to inherit"),
  thinkingLevel: Type.Optional(stringEnum(THINKING_CHOICES)),
  timeoutMs: optionalNumber("0: no limit"),
  maxCostUsd: optionalNumber("For the whole call"),
  cwd: optionalText(),
  label: optionalText(),
  isolation: Type.Optional(
    stringEnum(ISOLATIONS, "worktree: a private checkout, merged in once it completes"),
  ),
  apply: optionalFlag("false: keep isolated changes for review"),
  verify: optionalText("Shell command that must pass; failures go back to the subagent"),
  outputSchema: optionalText("JSON Schema of the answer"),
  attachments: Type.Optional(Type.Array(attachment)),
  cleanup: Type.Optional(stringEnum(["keep", "delete"], "The run's files, once delivered")),
});

/** Options that a call or a task may have, but that the schema omits to stay small. */
interface Undeclared {
  fallbackModels?: string[];
  retries?: number;
  setup?: string;
  maxCostUsd?: number;
}

const UNDECLARED: (keyof Undeclared)[] = ["fallbackModels", "retries", "setup", "maxCostUsd"];
export const TASK_KEYS: string[] = [...Object.keys(taskItem.properties), ...UNDECLARED];
export const CALL_KEYS: string[] = [...Object.keys(subagentParameters.properties), ...UNDECLARED];

export type TaskRequest = Static<typeof taskItem> & Undeclared;
export type SubagentRequest = Omit<Static<typeof subagentParameters>, "tasks"> &
  Undeclared & { tasks?: TaskRequest[] };
