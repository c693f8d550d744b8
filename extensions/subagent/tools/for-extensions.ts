// The `subagent` call, for another extension on pi's event bus.

import { randomUUID } from "node:crypto";
import { type ToolCall, validateToolArguments } from "@earendil-works/pi-ai";
import { delegate } from "../actions/delegate.ts";
import type { Engine } from "../engine/engine.ts";
import { type SubagentRequest, subagentParameters } from "../planning/request.ts";
import type { RunResult } from "../protocol/result.ts";
import { mendSubagentArguments } from "./arguments.ts";

const TOOL = { name: "subagent", description: "", parameters: subagentParameters };

export async function serveExtension(engine: Engine, request: unknown): Promise<RunResult[]> {
  const call = {
    type: "toolCall",
    id: randomUUID(),
    name: TOOL.name,
    arguments: mendSubagentArguments(request),
  };
  const checked: SubagentRequest = validateToolArguments(TOOL, call as ToolCall);
  return (await delegate(engine, checked, { id: call.id, isExtension: true })).results;
}
