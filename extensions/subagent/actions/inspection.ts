// Runs described in plain text, for the model and the user alike.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { contentText, type ToolResultMessage } from "@earendil-works/pi-ai";
import { headerLine, MAX_REPORT_BYTES } from "../delivery/report.ts";
import type { Engine } from "../engine/engine.ts";
import { describeChanges, type RunResult } from "../protocol/result.ts";
import { formatSpending, joinUsage } from "../protocol/usage.ts";
import type { Registry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import { followTranscript, transcriptPath } from "../store/transcript.ts";
import { describeCall, isRecord } from "../text/calls.ts";
import { firstBytes, inert, KB, oneLine } from "../text/format.ts";

export const DEFAULT_LOG_LIMIT = 20;
const MOST_OUTPUT_LINES = 15;
const MAX_MESSAGE_BYTES = 8 * KB;

export interface Remark {
  kind: "asked" | "said" | "call" | "result" | "error";
  text: string;
}

/** The latest round, with the first one's task and the totals of all. */
export function overallOf(registry: Registry, run: Run): RunResult {
  const rounds = registry.rounds(run.record.id).map((round) => round.summary());
  const [first = run.summary(), ...later] = rounds;
  return later.reduce(
    (sum, round) => ({
      ...round,
      title: sum.title,
      durationMs: sum.durationMs + round.durationMs,
      usage: joinUsage(sum.usage, round.usage),
      changedFiles: [...new Set([...sum.changedFiles, ...round.changedFiles])],
    }),
    first,
  );
}

export function runLine(result: RunResult): string {
  const { id, label, status, durationMs, usage, title, activity, question, changes } = result;
  const changed = changes ? ` · +${changes.added} -${changes.removed} ${changes.state}` : "";
  const topic = status === "needs_input" ? question : activity;
  return `${id}${label ? ` (${label})` : ""} ${status} · ${formatSpending(durationMs, usage)}${changed} · ${oneLine(topic ?? title, 60)}`;
}

export function describeRun({ supervisor: { registry } }: Engine, run: Run): string {
  const result = overallOf(registry, run);
  const { id, endedAt, background, delivery, round, task, setup } = run.record;
  const { startedAt } = (registry.rounds(id)[0] ?? run).record;
  const { input, output, cacheRead, cacheWrite } = result.usage;
  const time = (at: number | undefined): string | undefined =>
    at === undefined ? undefined : new Date(at).toLocaleString("sv");
  const facts = {
    Role: result.agent,
    Label: result.label,
    Task: result.title,
    "Follow-ups": round > 1 && String(round - 1),
    "Latest message": round > 1 && oneLine(task, 120),
    Folder: setup.cwd,
    Now: result.activity,
    Started: time(startedAt),
    Ended: time(endedAt),
    Cause: result.error,
    Question: result.question,
    Options: result.options?.join(" | "),
    Tokens:
      result.usage.totalTokens > 0 &&
      `${input} in, ${output} out, ${cacheRead} cache read, ${cacheWrite} cache write`,
    "Files changed": result.changedFiles.join(", "),
    Changes: result.changes && describeChanges(result.changes),
    Result:
      background &&
      !run.live &&
      { owed: "not yet delivered", delivered: "delivered", skipped: "recorded, not pushed" }[
        delivery
      ],
    Transcript: result.transcriptPath,
  };
  const lines = Object.entries(facts).flatMap(([name, value]) =>
    value ? [`${name}: ${value}`] : [],
  );
  return inert([headerLine(result), ...lines, ...result.notes].join("\n"));
}

/** A command says how it went at its end. */
function endOf(output: string): string {
  const end = output
    .trimEnd()
    .slice(-2 * KB)
    .split("\n")
    .slice(-MOST_OUTPUT_LINES)
    .join("\n");
  return end === output.trimEnd() ? end : `[…]\n${end}`;
}

/** Of an edit, the diff says more than the tool's own words. */
function outputOf({ details, content }: ToolResultMessage): string {
  return isRecord(details) && typeof details.diff === "string"
    ? details.diff
    : contentText(content);
}

export function remarksOf(message: AgentMessage): Remark[] {
  const remark = (kind: Remark["kind"], text: string): Remark[] => {
    const shown = firstBytes(text, MAX_MESSAGE_BYTES);
    return text.trim()
      ? [{ kind, text: inert(shown.trim()) + (shown === text ? "" : " […]") }]
      : [];
  };
  if (message.role === "user" || message.role === "custom")
    return remark("asked", contentText(message.content));
  if (message.role === "toolResult")
    return remark(message.isError ? "error" : "result", endOf(outputOf(message)));
  if (message.role !== "assistant") return [];
  const calls = message.content.flatMap((block) =>
    block.type === "toolCall" ? remark("call", describeCall(block.name, block.arguments)) : [],
  );
  return [
    ...remark("said", contentText(message.content)),
    ...calls,
    ...remark("error", message.errorMessage ?? ""),
  ];
}

const MARKS = { asked: "> ", said: "", call: "→ ", result: "  ", error: "! " };

export function remarkLine({ kind, text }: Remark): string {
  return (
    MARKS[kind] + (kind === "result" || kind === "error" ? text.replaceAll("\n", "\n  ") : text)
  );
}

export function logOf(run: Run, limit: number, withTools: boolean): string {
  const messages = followTranscript(transcriptPath(run.dir))().filter(
    ({ role }) => withTools || role !== "toolResult",
  );
  const remarks = messages.flatMap(remarksOf).filter(({ kind }) => withTools || kind !== "call");
  if (run.streaming)
    remarks.push({ kind: "said", text: inert(run.streaming.slice(-MAX_MESSAGE_BYTES)) });
  const lines = remarks.slice(-limit).map(remarkLine);
  while (Buffer.byteLength(lines.join("\n")) > MAX_REPORT_BYTES - KB) lines.shift();
  return [
    headerLine(run.summary()),
    ...(lines.length > 0 ? lines : ["There is no transcript."]),
  ].join("\n");
}
