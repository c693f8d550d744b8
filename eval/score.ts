// Scores a model's first reply to a request. Nothing here runs anything.
import { type ToolCall, validateToolArguments } from "@earendil-works/pi-ai";
import { checkedCall } from "../extensions/subagent/planning/checked-call.ts";
import type { SubagentRequest } from "../extensions/subagent/planning/request.ts";
import { tasksOf } from "../extensions/subagent/planning/tasks.ts";
import { messageOf } from "../extensions/subagent/text/format.ts";
import { findName } from "../extensions/subagent/text/names.ts";
import { mendControlArguments } from "../extensions/subagent/tools/control-arguments.ts";
import {
  type ControlRequest,
  subagentsParameters,
} from "../extensions/subagent/tools/declarations.ts";

export type Call = Pick<ToolCall, "name" | "arguments">;

/** A call that the model is shown to have made already, and what came of it. */
export interface Exchange {
  call: Call;
  result: string;
  isError?: boolean;
}

/** What a good first reply does. Each field is scored by itself, and one that is left out is not. */
export interface Expected {
  delegates?: boolean;
  role?: string;
  /** It sets none of `UNASKED`. */
  noExtras?: true;
  /** At least two writers, each in a checkout of its own. */
  isolation?: true;
  /** Every task's `verify` holds this command. */
  verify?: string;
  eachFrom?: true;
  background?: true;
  /** Of the `subagents` tool. */
  action?: string;
  noPolling?: true;
}

export type Marks = Partial<Record<keyof Expected, boolean>>;

export interface Score {
  marks: Marks;
  /** Why calls of our two tools would be refused. A refused call earns no mark. */
  refusals: string[];
}

interface Reading {
  calls: Call[];
  requests: SubagentRequest[];
  controls: ControlRequest[];
  refusals: string[];
}

const BUILT_IN_ROLES = ["scout", "planner", "reviewer", "worker"];
/** No request gives a reason for these, and a made-up value gets a call refused or misdirects it. */
const UNASKED = ["model", "cwd", "outputSchema", "job"];
const POLLING_ACTIONS = ["list", "info", "log"];

/** A call's options are the defaults of its tasks. */
function tasksIn(request: SubagentRequest): SubagentRequest[] {
  return (request.tasks ?? [{}]).map((task) => ({ ...request, ...task }));
}

function readRequest(call: Call): SubagentRequest {
  const request = checkedCall(call.arguments);
  if (request.eachFrom && (request.each || request.tasks))
    throw new Error("eachFrom goes with neither each nor tasks.");
  tasksOf(request.eachFrom ? { ...request, each: ["item"] } : request);
  for (const { agent = "" } of tasksIn(request)) {
    if (!findName(agent, BUILT_IN_ROLES)) throw new Error(`"${agent}" is no built-in role.`);
  }
  return request;
}

function readControl({ name, arguments: given }: Call): ControlRequest {
  const mended = { type: "toolCall", id: "", name, arguments: mendControlArguments(given) };
  const tool = { name, description: "", parameters: subagentsParameters };
  return validateToolArguments(tool, mended as ToolCall);
}

function read(calls: Call[]): Reading {
  const reading: Reading = { calls, requests: [], controls: [], refusals: [] };
  for (const call of calls) {
    try {
      if (call.name === "subagent") reading.requests.push(readRequest(call));
      if (call.name === "subagents") reading.controls.push(readControl(call));
    } catch (error) {
      reading.refusals.push(messageOf(error));
    }
  }
  return reading;
}

function polls({ calls, controls }: Reading): boolean {
  const sleeps = calls.some(
    (call) => call.name === "bash" && /\bsleep\b/.test(String(call.arguments.command)),
  );
  return sleeps || controls.some(({ action }) => POLLING_ACTIONS.includes(action));
}

function meets(criterion: keyof Expected, expected: Expected, reading: Reading): boolean {
  const tasks = reading.requests.flatMap(tasksIn);
  const all = (holds: (task: SubagentRequest) => unknown): boolean =>
    tasks.length > 0 && tasks.every(holds);

  switch (criterion) {
    case "delegates":
      return expected.delegates
        ? tasks.length > 0
        : reading.calls.every(({ name }) => name !== "subagent");
    case "role":
      return all(({ agent = "" }) => findName(agent, BUILT_IN_ROLES) === expected.role);
    case "noExtras":
      return all((task) => !UNASKED.some((name) => name in task));
    case "isolation": {
      const writers = tasks.flatMap(({ each }) => each ?? [""]).length;
      return writers > 1 && all(({ isolation }) => isolation === "worktree");
    }
    case "verify":
      return all(({ verify }) => verify?.includes(expected.verify ?? ""));
    case "eachFrom":
      return all(({ eachFrom }) => eachFrom);
    case "background":
      return all(({ background }) => background);
    case "action":
      return reading.controls.some(({ action }) => action === expected.action);
    case "noPolling":
      return !polls(reading);
  }
}

export function score(expected: Expected, calls: Call[]): Score {
  const reading = read(calls);
  const criteria = Object.keys(expected) as (keyof Expected)[];
  const marks = criteria.map((criterion) => [criterion, meets(criterion, expected, reading)]);
  return { marks: Object.fromEntries(marks), refusals: reading.refusals };
}

export function isRight({ marks, refusals }: Score): boolean {
  return refusals.length === 0 && Object.values(marks).every(Boolean);
}

/** For each criterion, such as `3 of 4`. */
export function totals(scores: Score[]): Record<string, string> {
  const share = (marks: boolean[]): string => `${marks.filter(Boolean).length} of ${marks.length}`;
  const marks = scores.flatMap(({ marks }) => Object.entries(marks));
  const byCriterion = Map.groupBy(marks, ([criterion]) => criterion);
  return {
    "wholly right": share(scores.map(isRight)),
    "not refused": share(scores.map(({ refusals }) => refusals.length === 0)),
    ...Object.fromEntries(
      [...byCriterion].map(([criterion, given]) => [criterion, share(given.map(([, met]) => met))]),
    ),
  };
}
