// The answer to the action `help`: all that the two tools accept but do not declare.

import type { TObject } from "typebox";
import { paragraphs } from "../briefing/prompt.ts";
import { MANUAL } from "../config/paths.ts";
import type { Engine } from "../engine/engine.ts";
import { modelName } from "../host/models.ts";
import {
  type SubagentRequest,
  undeclaredOfCall,
  undeclaredOfTask,
  undeclaredOptions,
} from "../planning/request.ts";
import { listSome } from "../text/format.ts";
import type { ControlRequest } from "./declarations.ts";

const MOST_MODELS = 40;

/** By what each is for. A test checks that these are valid calls. */
const CALL_EXAMPLES: Record<string, SubagentRequest> = {
  "A checked change": {
    agent: "worker",
    task: "Fix the date parser.",
    isolation: "worktree",
    setup: "npm install",
    verify: "npm test",
    retries: 3,
  },
};

const ACTION_EXAMPLES: Record<string, ControlRequest> = {
  "What failed": { action: "list", target: "failed" },
  "A stronger model": {
    action: "send",
    target: "worker-1",
    message: "Go on.",
    model: "provider/id",
  },
};

interface Field {
  type?: string;
  description?: string;
}

function parameterLines(heading: string, { properties }: TObject): string | false {
  const lines = Object.entries(properties as Record<string, Field>).map(
    ([name, { type, description }]) => `- ${name} (${type}): ${description}`,
  );
  return lines.length > 0 && [heading, ...lines].join("\n");
}

function exampleLines(tool: string, examples: Record<string, object>): string {
  return Object.entries(examples)
    .map(([purpose, call]) => `${purpose}: ${tool} ${JSON.stringify(call)}`)
    .join("\n");
}

function modelLine({ host: { models } }: Engine): string {
  const names = models
    .available()
    .filter((model) => models.isInScope(model))
    .map(modelName);
  return `Models: ${listSome(names, MOST_MODELS) || "none"}`;
}

export function guide(
  engine: Engine,
  actions: Record<string, { takes: string[]; does: string }>,
): string {
  const actionLines = Object.entries(actions).map(
    ([name, { takes, does }]) => `- ${name} (${takes.join(", ")}): ${does}`,
  );
  return paragraphs(
    "pi-delegate. The subagent tool takes these parameters too, though it does not declare them.",
    parameterLines("In a call, or in one of its tasks:", undeclaredOptions),
    parameterLines("In a call:", undeclaredOfCall),
    parameterLines("In a task:", undeclaredOfTask),
    exampleLines("subagent", CALL_EXAMPLES),
    ["The actions of the subagents tool, and all that each takes:", ...actionLines].join("\n"),
    exampleLines("subagents", ACTION_EXAMPLES),
    modelLine(engine),
    `The manual: ${MANUAL}`,
  );
}
