// What pi does to a model's call, for a call that does not come through pi.

import { type ToolCall, validateToolArguments } from "@earendil-works/pi-ai";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { mendSubagentArguments } from "./arguments.ts";
import { type SubagentRequest, subagentParameters } from "./request.ts";

const TOOL = { name: "subagent", description: "", parameters: subagentParameters };

export function checkedCall(given: unknown): SubagentRequest {
  const call = {
    type: "toolCall",
    id: "",
    name: TOOL.name,
    arguments: mendSubagentArguments(given),
  };
  try {
    return validateToolArguments(TOOL, call as ToolCall);
  } catch (error) {
    throw new Refusal(messageOf(error), { cause: error });
  }
}
