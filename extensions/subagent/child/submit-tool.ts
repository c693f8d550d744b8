import type { ToolCall } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { SUBMIT_TOOL } from "../protocol/tool-policy.ts";
import { Refusal } from "../util/errors.ts";
import { extensionOverriding } from "./own-tools.ts";
import { endRound } from "./turns.ts";

/** A tool's arguments are an object, so any other answer goes in a field. */
function asParameters(schema: Record<string, unknown>): Record<string, unknown> {
  if (schema.type === "object") return schema;
  const { $defs, definitions, ...value } = schema;
  return { type: "object", properties: { value }, required: ["value"], $defs, definitions };
}

function answerIn(input: ToolCall["arguments"], schema: Record<string, unknown>): unknown {
  return schema.type !== "object" && "value" in input ? input.value : input;
}

export function registerSubmitTool(pi: ExtensionAPI, schema: Record<string, unknown>): void {
  pi.registerTool({
    name: SUBMIT_TOOL,
    label: "Submit",
    description: "Hand in your final answer. This ends your work.",
    // A call from a script is not in the model's message, where the answer is read.
    exposure: "model-only",
    parameters: JSON.parse(JSON.stringify(asParameters(schema))),
    execute: async () => ({ content: [{ type: "text", text: "Handed in." }], details: {} }),
  });

  const other = extensionOverriding(pi, SUBMIT_TOOL);
  if (other) {
    throw new Refusal(
      `The extension ${other} has a tool named ${SUBMIT_TOOL}, which outputSchema needs, so the run was refused.`,
    );
  }

  // The parent judges the arguments as they were written. pi would bend them to fit, and would let
  // the model try again without end.
  pi.on("turn_end", ({ message }, ctx) => {
    if (message.role !== "assistant" || message.stopReason !== "toolUse") return undefined;
    const call = message.content
      .filter((block) => block.type === "toolCall")
      .findLast(({ name }) => name === SUBMIT_TOOL);
    return call && endRound(pi, { type: "submitted", data: answerIn(call.arguments, schema) }, ctx);
  });
}
