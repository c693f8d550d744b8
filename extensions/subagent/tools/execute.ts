// The two tools, as calls on the engine.

import type { AgentToolResult, AgentToolUpdateCallback } from "@earendil-works/pi-coding-agent";
import { applyChanges, diffOf, discardChanges, undoChanges } from "../actions/changes.ts";
import { findRun, kill, send, wait } from "../actions/control.ts";
import { delegate } from "../actions/delegate.ts";
import { DEFAULT_LOG_LIMIT, describeRun, listRuns, logOf } from "../actions/inspection.ts";
import { type ActionResult, type Caller, textOnly } from "../actions/waiting.ts";
import { paragraphs } from "../briefing/prompt.ts";
import { loadCatalog, usableRoles } from "../config/catalog.ts";
import { MAX_REPORT_BYTES } from "../delivery/report.ts";
import type { Engine } from "../engine/engine.ts";
import type { SubagentRequest } from "../planning/request.ts";
import { describeTally, type RunDetails, type RunResult } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { firstBytes, KB, withoutControls } from "../text/format.ts";
import { nameKey } from "../text/names.ts";
import type { ControlRequest } from "./declarations.ts";
import { roleLines } from "./role-list.ts";

type ToolResult = AgentToolResult<RunDetails>;

export interface ToolCallContext {
  id: string;
  signal: AbortSignal | undefined;
  onUpdate: AgentToolUpdateCallback<RunDetails> | undefined;
}

function textResult(text: string, results: RunResult[]): ToolResult {
  return { content: [{ type: "text", text }], details: { results } };
}

function toolResult({ text, results, isError }: ActionResult): ToolResult {
  if (results.length === 0) return textResult(text, results);
  // Through JSON, as a script must get plain data, without `undefined`.
  const structuredContent = JSON.parse(JSON.stringify({ results }));
  return { ...textResult(text, results), structuredContent, isError };
}

function callerOf({ id, signal, onUpdate }: ToolCallContext): Caller {
  const showProgress = (details: RunDetails): void => {
    const lines = details.results.map(
      (result) => `[${result.id}] ${result.activity ?? result.status}`,
    );
    const text = [...(details.tally ? [describeTally(details.tally)] : []), ...lines].join("\n");
    onUpdate?.({ content: [{ type: "text", text }], details });
  };
  return { id, signal, onProgress: showProgress };
}

export async function executeSubagent(
  engine: Engine,
  request: SubagentRequest,
  call: ToolCallContext,
): Promise<ToolResult> {
  return toolResult(await delegate(engine, request, callerOf(call)));
}

export async function executeControl(
  engine: Engine,
  request: ControlRequest,
  call: ToolCallContext,
): Promise<ToolResult> {
  return toolResult(await control(engine, request, callerOf(call)));
}

function control(
  engine: Engine,
  { action, target, message }: ControlRequest,
  caller: Caller,
): ActionResult | Promise<ActionResult> {
  switch (action) {
    case "list":
      return inspected(listRuns(engine), engine.supervisor.live());
    case "roles":
      return textOnly(searchRoles(engine, target));
    case "info":
    case "log": {
      const run = findRun(engine, target);
      return inspected(
        action === "info" ? describeRun(engine, run) : logOf(run, DEFAULT_LOG_LIMIT, true),
        [run],
      );
    }
    case "diff":
      return textOnly(diffForModel(engine, target));
    case "apply":
      return applyChanges(engine, target).then(textOnly);
    case "undo":
      return undoChanges(engine, target).then(textOnly);
    case "discard":
      return textOnly(discardChanges(engine, target));
    case "kill":
      return kill(engine, target, caller);
    case "wait":
      return wait(engine, target, caller);
    case "send":
    case "steer":
      return send(engine, findRun(engine, target), message, caller);
  }
}

/** A model that looks at a live run is often polling for its result. */
function inspected(text: string, runs: Run[]): ActionResult {
  const advice =
    "Do not poll. The result of a live run is sent to you: end your turn, or block for it with the wait action.";
  return textOnly(paragraphs(text, runs.some((run) => run.live) && advice));
}

function searchRoles({ host }: Engine, word = ""): string {
  const roles = usableRoles(loadCatalog(host.roleScope())).filter(({ name, description }) =>
    nameKey(name + description).includes(nameKey(word)),
  );

  // Each role gets an equal share, less room for its name.
  const descriptionLength = Math.max(40, Math.floor(MAX_REPORT_BYTES / (roles.length + 1)) - 70);
  const lines = roleLines(roles, descriptionLength);
  const shown = firstBytes(lines, MAX_REPORT_BYTES - 100);
  if (shown !== lines) return `${shown}\n[Cut. Give a word as target to search the roles.]`;
  return lines || "No role matches.";
}

function diffForModel(engine: Engine, target: string | undefined): string {
  const { heading, patch, paths } = diffOf(engine, target);
  const shown = firstBytes(patch, MAX_REPORT_BYTES - KB);
  const pointer = shown === patch ? "" : `\n[Cut. The whole patch is in ${paths.join(" and ")} ]`;
  return withoutControls(`${heading}\n${shown}${pointer}`);
}
