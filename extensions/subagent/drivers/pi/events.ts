// Reads pi's JSON events: what the child is doing, and whether it succeeded.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import type { JsonAgentSessionEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import { routerStatesIn } from "../../pi-internals/model-runtime.ts";
import { fileNamedIn } from "../../pi-internals/tool-paths.ts";
import { NOTICE_TYPE, type Notice, RENEWED_TYPE, STEER_TYPE } from "../../protocol/requests.ts";
import { reachOf, SUBMIT_TOOL } from "../../protocol/tool-policy.ts";
import { describeCall, isRecord } from "../../text/calls.ts";
import { KB } from "../../text/format.ts";
import { type ChildEvent, failure, type Outcome } from "../driver.ts";

export const WANTED_EVENTS = new Set([
  "agent_start",
  "agent_settled",
  "turn_start",
  "message_update",
  "message_end",
  "tool_execution_start",
  "tool_execution_update",
  "tool_execution_end",
  "compaction_start",
  "entry_appended",
]);

const LIVE_OUTPUT_KEPT = 8 * KB;

export interface PiEventHandlers {
  emit(event: ChildEvent): void;
  finish(outcome: Outcome): void;

  steerTaken(id: number): void;
}

/** JSON mode exits 0 after a provider error, so only the last message tells. */
function judge(last: AssistantMessage | undefined): Outcome {
  if (!last)
    return failure(
      "The child's last message did not arrive; one over the limit of 16 MB is skipped.",
    );

  const text = contentText(last.content);
  switch (last.stopReason) {
    case "stop":
      if (text.trim()) return { kind: "answer", text };
      return { kind: "failure", error: "The model gave an empty answer.", isSilence: true };
    case "length":
      return failure("The answer was cut off at the model's output limit.");
    case "error":
      return {
        kind: "failure",
        error: `The model request failed: ${last.errorMessage ?? "no reason given"}`,
        isProvidersFault: true,
      };
    default:
      return failure(`The child stopped before it answered (${last.stopReason}).`);
  }
}

export function isRenewal(event: JsonAgentSessionEvent): boolean {
  return (
    event.type === "entry_appended" &&
    event.entry.type === "custom" &&
    event.entry.customType === RENEWED_TYPE
  );
}

export class PiEventReader {
  private readonly checkpoints = new Map<number, PromiseWithResolvers<void>>();
  private last: AssistantMessage | undefined;
  private readonly writing = new Map<string, string>();

  constructor(
    private readonly cwd: string,
    private readonly to: PiEventHandlers,
  ) {}

  read(event: JsonAgentSessionEvent): void {
    switch (event.type) {
      case "agent_start":
      case "compaction_start":
        this.to.emit({ type: "started" });
        break;
      case "turn_start":
        this.last = undefined;
        break;
      case "message_update":
        if (event.assistantMessageEvent.type !== "text_delta") break;
        this.to.emit({ type: "text", delta: event.assistantMessageEvent.delta });
        break;
      case "message_end":
        this.readMessage(event.message);
        break;
      case "tool_execution_start":
        this.startCall(event.toolCallId, event.toolName, event.args);
        break;
      case "tool_execution_update":
        this.readNested(event.partialResult?.details);
        this.readOutput(event.toolCallId, event.partialResult?.content);
        break;
      case "tool_execution_end":
        this.endCall(event.toolCallId, event.result?.details, event.isError);
        break;
      case "entry_appended":
        this.readEntry(event.entry);
        break;
      case "agent_settled":
        this.to.finish(judge(this.last));
    }
  }

  /** Resolves once the events up to this checkpoint have been read. */
  async reached(id: number): Promise<void> {
    await this.checkpoint(id).promise;
    this.checkpoints.delete(id);
  }

  private checkpoint(id: number): PromiseWithResolvers<void> {
    const checkpoint = this.checkpoints.get(id) ?? Promise.withResolvers<void>();
    this.checkpoints.set(id, checkpoint);
    return checkpoint;
  }

  private startCall(id: string, tool: string, input: unknown): void {
    const reach = reachOf(tool);
    const file = reach === "named" ? fileNamedIn(input, this.cwd) : undefined;
    if (file) this.writing.set(id, file);
    this.to.emit({ type: "call", id, summary: describeCall(tool, input), reach });
  }

  private readOutput(id: string, content: unknown): void {
    if (!Array.isArray(content)) return;
    this.to.emit({ type: "callOutput", id, text: contentText(content).slice(-LIVE_OUTPUT_KEPT) });
  }

  private endCall(id: string, details: unknown, failed: boolean): void {
    const file = this.writing.get(id);
    this.writing.delete(id);
    this.readNested(details);
    this.to.emit({ type: "callEnd", id, changedFiles: file && !failed ? [file] : [] });
  }

  private readMessage(message: AgentMessage): void {
    const { role } = message;
    if (role === "assistant" && !Array.isArray(message.content)) return;
    this.to.emit({ type: "message", message });
    if (role === "assistant") {
      this.last = message;
      const { usage, provider, model, stopReason } = message;
      const submits = message.content.some(
        (block) => block.type === "toolCall" && block.name === SUBMIT_TOOL,
      );
      this.to.emit({
        type: "usage",
        usage,
        provider,
        model,
        final: stopReason !== "toolUse" || submits,
      });
    } else if (role === "toolResult" && message.usage) {
      this.emitOtherUsage(message.usage);
    } else if (role === "custom" && message.customType === STEER_TYPE) {
      for (const id of (message.details as { ids: number[] }).ids) this.to.steerTaken(id);
    } else if (role === "custom") {
      this.readNested(message.details);
    }
  }

  private emitOtherUsage(usage: AssistantMessage["usage"]): void {
    this.to.emit({
      type: "usage",
      usage,
      provider: this.last?.provider ?? "",
      model: this.last?.model ?? "",
    });
  }

  private readNested(details: unknown): void {
    if (isRecord(details) && Array.isArray(details.results))
      this.to.emit({ type: "nested", results: details.results });
  }

  private readEntry(entry: SessionEntry): void {
    // A child that delegates records its own children's usage as it comes, which rolls it up one level.
    if (entry.type === "usage")
      this.to.emit({
        type: "usage",
        usage: entry.usage,
        provider: entry.provider,
        model: entry.model,
      });
    for (const data of routerStatesIn([entry])) this.to.emit({ type: "routerState", data });
    if (entry.type !== "custom" || entry.customType !== NOTICE_TYPE) return;
    const notice = entry.data as Notice;
    if (notice.type === "checkpoint") this.checkpoint(notice.id).resolve();
    else if (notice.type === "question")
      this.to.finish({ kind: "question", question: notice.question, options: notice.options });
    else if (notice.type === "submitted")
      this.to.finish({ kind: "answer", text: JSON.stringify(notice.data) });
    else if (notice.type === "stuck") this.to.finish({ kind: "stuck", error: notice.error });
    else this.to.emit(notice);
    if (notice.type === "compacted" && notice.entry.usage) this.emitOtherUsage(notice.entry.usage);
  }
}
