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
  "A checked change, cheap model first": {
    agent: "worker",
    task: "Fix the date parser.",
    isolation: "worktree",
    verify: "npm test",
    protect: ["test/"],
    review: "reviewer",
    model: "provider/cheap",
    escalate: ["provider/strong"],
  },
  "A migration, piloted": {
    agent: "worker",
    task: "Port {item} to vitest.",
    eachFrom: "git ls-files 'test/*.js'",
    verify: "npx vitest run {item}",
    branch: "port",
    pilot: 3,
    maxFailures: 5,
  },
  "A graph": {
    tasks: [
      { agent: "planner", task: "Design the export.", label: "design" },
      { agent: "worker", task: "Build the export.", after: ["design"] },
    ],
  },
  "A job file": { job: "port.yaml", background: true },
};

const ACTION_EXAMPLES: Record<string, ControlRequest> = {
  "The rest of a job, and its failures again": {
    action: "resume",
    target: "job-1",
    model: "provider/strong",
  },
  "Only some files": { action: "apply", target: "worker-1", paths: ["src/date.ts"] },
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
    "A call with tasks, each or eachFrom is a job. Actions take its id, such as job-1, as they take a run's. {item} is replaced in verify, setup, protect, cwd and context too.",
    exampleLines("subagent", CALL_EXAMPLES),
    ["The actions of the subagents tool, and all that each takes:", ...actionLines].join("\n"),
    exampleLines("subagents", ACTION_EXAMPLES),
    modelLine(engine),
    `The manual: ${MANUAL}`,
  );
}
