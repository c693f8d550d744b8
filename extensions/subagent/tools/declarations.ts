// What the model is told about the two tools, beside the schema in planning/request.ts.

import { type Static, Type } from "typebox";
import { optionalText, stringEnum } from "../planning/request.ts";
import { CHANGE_STATES, STATUSES } from "../protocol/result.ts";

export const SUBAGENT_DESCRIPTION = `Hand a task to a subagent and get its answer. Delegate when it pays: wide searches, independent work, a fresh review. Do small things yourself.
It cannot see this conversation: put the diff or plan in context. Isolate parallel writers and risky changes.
The call blocks unless background is set. Never poll: background results come to you.`;

/** For codemode scripts. It is not sent to the model. */
export const subagentOutput = Type.Object({
  results: Type.Array(
    Type.Object({
      id: Type.String(),
      round: Type.Number({ description: "1, then one more for each follow-up" }),
      agent: Type.String(),
      status: stringEnum(STATUSES),
      output: Type.String({ description: "The whole answer; partial unless status is completed" }),
      error: optionalText("Why the run did not complete"),
      question: optionalText(
        "With needs_input: what it asks. Answer with the send action of subagents",
      ),
      options: Type.Optional(
        Type.Array(Type.String(), { description: "With needs_input: the answers it proposes" }),
      ),
      data: Type.Optional(
        Type.Unknown({ description: "With outputSchema: the answer as a value that fits it" }),
      ),
      verify: Type.Optional(
        Type.Object({ command: Type.String(), passed: Type.Boolean(), attempts: Type.Number() }),
      ),
      cutShort: optionalText("The limit that made it stop and report early"),
      label: optionalText("With each: the item"),
      notes: Type.Array(Type.String()),
      model: Type.String(),
      usage: Type.Object({
        totalTokens: Type.Number(),
        cost: Type.Unknown({ description: "{ total } in dollars, or null" }),
      }),
      durationMs: Type.Number(),
      changedFiles: Type.Array(Type.String()),
      changes: Type.Optional(
        Type.Object({
          state: stringEnum(CHANGE_STATES),
          files: Type.Number(),
          added: Type.Number(),
          removed: Type.Number(),
        }),
      ),
      transcriptPath: Type.String(),
    }),
  ),
});

export const subagentsParameters = Type.Object({
  action: stringEnum([
    "list",
    "info",
    "log",
    "send",
    "steer",
    "kill",
    "wait",
    "roles",
    "diff",
    "apply",
    "undo",
    "discard",
  ]),
  target: optionalText("Run id or label; all for kill and wait"),
  message: optionalText(),
});

export type ControlRequest = Static<typeof subagentsParameters>;

export const SUBAGENTS_DESCRIPTION =
  "Manage runs. send steers a live one, or answers or continues an ended one. wait blocks for a result. diff, apply, undo and discard act on its changes.";
