// Runs a run's `verify` commands exactly as its bash would: through the hooks, in its sandbox, and
// by way of an extension that has replaced the tool.

import { randomUUID } from "node:crypto";
import { contentText } from "@earendil-works/pi-ai";
import type {
  ExtensionAPI,
  ExtensionContext,
  ToolCallEvent,
  ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import { failureOf } from "../pi-internals/probe.ts";
import { type Runner, runnerOf } from "../pi-internals/runner.ts";
import type { CheckResult } from "../protocol/requests.ts";
import { KB, messageOf } from "../text/format.ts";
import { plainBash } from "./shell.ts";

const OUTPUT_SHOWN = 6 * KB;

async function runCommand(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  runner: Runner,
  command: string,
): Promise<CheckResult> {
  const call = { toolName: "bash", toolCallId: `verify-${randomUUID()}`, input: { command } };
  const ruling = await runner.emitToolCall({ type: "tool_call", ...call } as ToolCallEvent);
  if (ruling?.block) return { kind: "unjudged", cause: `it was blocked: ${ruling.reason}` };

  const bash =
    runner.getToolDefinition("bash") ?? plainBash(pi, ctx, pi.getSettings().shellCommandPrefix);
  // Some replacements turn a failure into plain text, so only this proof counts as a pass.
  const proof = randomUUID();
  const proving = {
    ...call.input,
    command: `(\n${call.input.command}\n) && printf '\\n%s-%s\\n' passed ${proof}`,
  };
  const text = await bash
    .execute(
      call.toolCallId,
      proving,
      undefined,
      undefined,
      runner.createToolContext(call.toolCallId, undefined),
    )
    .then(({ content }) => contentText(content), messageOf);

  const passed = text.includes(`passed-${proof}`);
  const content = [{ type: "text" as const, text: text.replace(`\npassed-${proof}`, "") }];
  const rewritten = await runner.emitToolResult({
    type: "tool_result",
    ...call,
    content,
    details: undefined,
    isError: !passed,
  } as ToolResultEvent);
  if (passed) return { kind: "passed" };
  return {
    kind: "failed",
    command,
    output: contentText(rewritten?.content ?? content)
      .slice(-OUTPUT_SHOWN)
      .toWellFormed(),
  };
}

export async function runCheck(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  commands: readonly string[],
): Promise<CheckResult> {
  const runner = runnerOf(ctx);
  if (!runner) throw await failureOf(ctx, "tools");

  for (const command of commands) {
    const result = await runCommand(pi, ctx, runner, command);
    if (result.kind !== "passed") return result;
  }
  return { kind: "passed" };
}
