// What the model is told about the two tools, beside the schema in planning/request.ts.

import { type Static, Type } from "typebox";
import { declaredResult, jobSummary } from "../protocol/result.ts";
import { optionalText, stringEnum } from "../protocol/schema-fields.ts";

// It has no example call, as a small model copies the values of one, even a `verify` command.
export const SUBAGENT_DESCRIPTION = `Start a subagent and get its answer. Delegate when it pays: wide searches, independent work, a fresh review. Do small things yourself.
It cannot see this conversation: put the diff or plan in context. Isolate parallel writers and risky changes.
The call blocks unless background is set. Never poll: background results come to you.
Give agent and task, and other parameters only if they are needed.`;

/** For codemode scripts. It is not sent to the model. */
export const subagentOutput = Type.Object({
  results: Type.Array(declaredResult),
  job: Type.Optional(jobSummary),
});

export const subagentsParameters = Type.Object({
  action: stringEnum([
    "list",
    "info",
    "log",
    "send",
    "steer",
    "resume",
    "kill",
    "wait",
    "roles",
    "diff",
    "apply",
    "undo",
    "discard",
    "help",
  ]),
  target: optionalText("Run or job id, or label; all for kill and wait"),
  message: optionalText(),
});

/** The later arguments are not declared. `tools/actions.ts` says which actions take them. */
export type ControlRequest = Static<typeof subagentsParameters> & {
  model?: string;
  maxCostUsd?: number;
  background?: boolean;
  paths?: string[];
};

export const SUBAGENTS_DESCRIPTION =
  "Manage existing runs. kill stops one. send steers a live one, or answers or continues an ended one. wait blocks for a result. diff, apply, undo and discard act on its changes. help explains more options, such as branch, review and protect.";
