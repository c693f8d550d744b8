// Runs a run's `verify` commands exactly as its bash would: through the hooks, in its sandbox, and
// by way of an extension that has replaced the tool. A remote check only passes the hooks here.

import { randomUUID } from "node:crypto";
import { contentText } from "@earendil-works/pi-ai";
import type {
  ExtensionAPI,
  ExtensionContext,
  ToolCallEvent,
  ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import { bashOf } from "../pi-internals/bash.ts";
import { failureOf } from "../pi-internals/probe.ts";
import { type Runner, runnerOf } from "../pi-internals/runner.ts";
import type { CheckResult, CommandResult, ToParent } from "../protocol/requests.ts";
import { KB, messageOf } from "../text/format.ts";

const OUTPUT_SHOWN = 6 * KB;

interface Call {
  toolName: "bash";
  toolCallId: string;
  /** The hooks may change this. */
  input: { command: string };
}

const callOf = (command: string): Call => ({
  toolName: "bash",
  toolCallId: `verify-${randomUUID()}`,
  input: { command },
});

/** Resolves to nothing if the hooks allow the call. */
async function blockOf(runner: Runner, call: Call): Promise<CheckResult | undefined> {
  const ruling = await runner.emitToolCall({ type: "tool_call", ...call } as ToolCallEvent);
  return ruling?.block
    ? { kind: "unjudged", cause: `it was blocked: ${ruling.reason}` }
    : undefined;
}

/** The hooks may rewrite the output, as to hide a key, but have no say in the verdict. */
async function verdictOn(
  runner: Runner,
  call: Call,
  command: string,
  { passed, output }: CommandResult,
): Promise<CheckResult> {
  const content = [{ type: "text" as const, text: output }];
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

async function runInBash(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  runner: Runner,
  call: Call,
): Promise<CommandResult> {
  // Some replacements turn a failure into plain text, so only this proof counts as a pass.
  const proof = randomUUID();
  const proving = {
    ...call.input,
    command: `(\n${call.input.command}\n) && printf '\\n%s-%s\\n' passed ${proof}`,
  };
  const text = await bashOf(pi, ctx, runner)
    .execute(
      call.toolCallId,
      proving,
      undefined,
      undefined,
      runner.createToolContext(call.toolCallId, undefined),
    )
    .then(({ content }) => contentText(content), messageOf);
  return {
    passed: text.includes(`passed-${proof}`),
    output: text.replace(`\npassed-${proof}`, ""),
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
    const call = callOf(command);
    const result =
      (await blockOf(runner, call)) ??
      (await verdictOn(runner, call, command, await runInBash(pi, ctx, runner, call)));
    if (result.kind !== "passed") return result;
  }
  return { kind: "passed" };
}

/** Nothing travels before the hooks have allowed every command. */
export async function runRemoteCheck(
  ctx: ExtensionContext,
  commands: readonly string[],
  parent: ToParent,
): Promise<CheckResult> {
  const runner = runnerOf(ctx);
  if (!runner) throw await failureOf(ctx, "tools");

  const steps = commands.map((command) => ({ command, call: callOf(command) }));
  for (const { call } of steps) {
    const block = await blockOf(runner, call);
    if (block) return block;
  }

  const allowed = steps.map(({ call }) => String(call.input.command));
  const results = await parent.request("runRemotely", allowed);
  for (const [index, { command, call }] of steps.entries()) {
    const result = results[index];
    if (!result) return { kind: "unjudged", cause: "the other side (checkOn) left out a command." };
    const verdict = await verdictOn(runner, call, command, result);
    if (verdict.kind !== "passed") return verdict;
  }
  return { kind: "passed" };
}
