// The two tools, as calls on the engine.

import type { AgentToolResult, AgentToolUpdateCallback } from "@earendil-works/pi-coding-agent";
import { delegate } from "../actions/delegate.ts";
import type { ActionResult, Caller } from "../actions/waiting.ts";
import type { Engine } from "../engine/engine.ts";
import type { SubagentRequest } from "../planning/request.ts";
import { describeTally, type RunDetails } from "../protocol/result.ts";
import { act } from "./actions.ts";
import type { ControlRequest } from "./declarations.ts";

type ToolResult = AgentToolResult<RunDetails>;

export interface ToolCallContext {
  id: string;
  signal: AbortSignal | undefined;
  onUpdate: AgentToolUpdateCallback<RunDetails> | undefined;
}

function toolResult({ text, results, job, outlook, isError }: ActionResult): ToolResult {
  const declared = job ? { results, job } : { results };
  const details = outlook ? { ...declared, outlook } : declared;
  const result: ToolResult = { content: [{ type: "text", text }], details };
  if (results.length === 0) return result;
  // Through JSON, as a script must get plain data, without `undefined`.
  return { ...result, structuredContent: JSON.parse(JSON.stringify(declared)), isError };
}

function callerOf({ host }: Engine, { id, signal, onUpdate }: ToolCallContext): Caller {
  const showProgress = (details: RunDetails): void => {
    const lines = details.results.map(
      (result) => `[${result.id}] ${result.activity ?? result.status}`,
    );
    const text = [...(details.tally ? [describeTally(details.tally)] : []), ...lines].join("\n");
    onUpdate?.({ content: [{ type: "text", text }], details });
  };
  return { id, scripts: host.turn.scriptsAbove(id), signal, onProgress: showProgress };
}

export async function executeSubagent(
  engine: Engine,
  request: SubagentRequest,
  call: ToolCallContext,
): Promise<ToolResult> {
  return toolResult(await delegate(engine, request, callerOf(engine, call)));
}

export async function executeControl(
  engine: Engine,
  request: ControlRequest,
  call: ToolCallContext,
): Promise<ToolResult> {
  return toolResult(await act(engine, request, callerOf(engine, call)));
}
