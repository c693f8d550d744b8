// Turns an outside agent's session updates into the events and messages that a pi child would give.

import { resolve } from "node:path";
import type {
  ContentChunk,
  PromptResponse,
  SessionUpdate,
  StopReason,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { AssistantMessage, Message, ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { note } from "../../protocol/notes.ts";
import type { EndedCall } from "../../protocol/repeats.ts";
import { noUsage } from "../../protocol/usage.ts";
import { describeCall, isRecord } from "../../text/calls.ts";
import { oneLine } from "../../text/format.ts";
import { failure, type Listener, type Outcome } from "../driver.ts";
import { tokensOf } from "./tokens.ts";

/** pi-acp sends its own remarks as answer text, and ends a failed turn normally after them. */
const NARRATION =
  /^(Retrying( \(attempt [^)]*\))?\.\.\.|Retry finished, resuming\.|Context nearing limit, running automatic compaction\.\.\.|Automatic compaction finished; .*)$/;

const FAILURES: Record<Exclude<StopReason, "end_turn">, string> = {
  max_tokens: "The answer was cut off at the agent's output limit.",
  max_turn_requests: "The agent reached its own limit of model requests.",
  refusal: "The agent refused to go on.",
  cancelled: "The agent cancelled the turn.",
};

/** Codex ends a failed turn normally. Only this status tells that the text after it is an error. */
const codexStatus = z.object({ codex: z.object({ threadStatus: z.object({ type: z.string() }) }) });

export class AcpUpdateReader {
  private text = "";
  /** What it has said since its latest call began. Unlike `text`, it outlasts the end of that call. */
  private textAfterCalls = "";
  private messageId: string | undefined;
  /** Set once the agent has said that its turn failed. */
  private errorText: string | undefined;
  private refusal: { what: string; hasSpokenSince: boolean } | undefined;
  private costSoFar: number;
  private readonly calls = new Map<string, ToolCallUpdate>();
  private readonly startTimes = new Map<string, number>();
  private readonly endedCalls = new Set<string>();

  constructor(
    private readonly agent: { name: string; cwd: string; costSoFar: number },
    private readonly listener: Listener,
    private readonly onCallEnd: (call: EndedCall) => void,
  ) {
    this.costSoFar = agent.costSoFar;
  }

  read(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.readChunk(update);
        break;
      case "tool_call":
      case "tool_call_update":
        // A late update of an ended call is ignored, but a new call may reuse its id.
        if (update.sessionUpdate === "tool_call") this.endedCalls.delete(update.toolCallId);
        if (!this.endedCalls.has(update.toolCallId)) this.readCall(update);
        break;
      case "usage_update":
        if (update.cost?.currency === "USD") this.readCost(update.cost.amount);
        break;
      case "notice":
        if (update.severity !== "info") this.remark(`${update.title} ${update.description ?? ""}`);
        break;
      case "session_info_update": {
        const status = codexStatus.safeParse(update._meta).data?.codex.threadStatus.type;
        if (status === "systemError") this.errorText ??= "";
        if (status === "active") this.errorText = undefined;
      }
    }
  }

  /** Some agents end their turn at a refusal, without a word. */
  noteRefusal(what: string): void {
    this.refusal = { what, hasSpokenSince: false };
    this.listener.emit({ type: "note", note: note("refusal", `Refused ${what}.`) });
  }

  /** A permission request may leave out what an earlier update said about the call. */
  knownCall(update: ToolCallUpdate): ToolCallUpdate {
    const given = Object.entries(update).filter(
      ([, value]) => value !== null && value !== undefined,
    );
    return {
      ...this.calls.get(update.toolCallId),
      ...Object.fromEntries(given),
      toolCallId: update.toolCallId,
    };
  }

  finish(response: PromptResponse): Outcome {
    const outcome = this.outcomeOf(response.stopReason);
    this.endMessage("stop");

    const usage = tokensOf(response);
    const source = { provider: "acp", model: this.agent.name };
    if (usage)
      this.listener.emit({ type: "usage", usage, ...source, final: true, isUnpriced: true });
    return outcome;
  }

  /** Text from before a call is commentary, even if no more follows: the model may have failed. */
  private get answer(): string {
    return this.text.trim() ? this.text : this.textAfterCalls;
  }

  private outcomeOf(reason: StopReason): Outcome {
    const { answer: text, errorText, refusal } = this;
    if (errorText !== undefined)
      return failure(`The agent's turn failed: ${oneLine(errorText, 1000) || "it gave no cause."}`);

    const gaveUp = reason === "cancelled" || reason === "end_turn";
    if (gaveUp && refusal && !refusal.hasSpokenSince)
      return failure(`The agent ended its turn when it was refused ${refusal.what}.`);

    if (reason !== "end_turn")
      return failure(FAILURES[reason] ?? `The agent stopped with "${reason}".`);
    if (!text.trim())
      return failure("The agent ended without an answer. Its model may have failed.");
    return { kind: "answer", text };
  }

  private readChunk({ content, messageId, _meta }: ContentChunk): void {
    if (content.type !== "text" || content.text === "") return;
    const delta = content.text;

    if (this.errorText !== undefined) {
      this.errorText += delta;
    } else if (NARRATION.test(delta) || _meta?.piAcp) {
      // What came before a retry belongs to the attempt that failed.
      if (!delta.startsWith("Retrying")) return;
      this.endMessage("error");
      this.textAfterCalls = "";
    } else if (this.messageId && !messageId) {
      // Where the model's messages have ids, text without one is the program's own.
      this.remark(delta);
    } else {
      if (messageId && messageId !== this.messageId) this.beginMessage(messageId);
      if (this.refusal && delta.trim()) this.refusal.hasSpokenSince = true;
      this.text += delta;
      this.textAfterCalls += delta;
      this.listener.emit({ type: "text", delta });
    }
  }

  private beginMessage(messageId: string): void {
    // A message that another follows was commentary, like the text beside a tool call.
    if (this.messageId) this.endMessage("toolUse");
    else this.remark(this.text);
    this.text = "";
    this.textAfterCalls = "";
    this.messageId = messageId;
  }

  private remark(text: string): void {
    if (!text.trim()) return;
    const said = note("setup", `The agent remarked: ${oneLine(text, 300)}`);
    this.listener.emit({ type: "note", note: said });
  }

  private readCall(update: ToolCallUpdate): void {
    const id = update.toolCallId;
    const isNew = !this.calls.has(id);
    // The first call after all earlier ones ended is the nearest thing to a new turn that ACP shows.
    if (isNew && this.calls.size === 0 && !this.listener.mayProceed()) return;
    if (isNew) this.textAfterCalls = "";
    const call = this.knownCall(update);
    const name = oneLine(call.title ?? call.kind ?? "tool");
    this.calls.set(id, call);
    if (isNew) this.startTimes.set(id, performance.now());
    this.listener.emit({
      type: "call",
      id,
      summary: describeCall(name, call.rawInput),
      reach: "any",
    });
    if (call.status !== "completed" && call.status !== "failed") return;

    // Arguments trickle in, so the transcript gets the call once it is over.
    this.calls.delete(id);
    this.endedCalls.add(id);
    const input = isRecord(call.rawInput) ? (call.rawInput as ToolCall["arguments"]) : {};
    this.endMessage("toolUse", { type: "toolCall", id, name, arguments: input });
    const isError = call.status === "failed";
    const parts = call.content ?? [];
    const blocks = parts.filter((part) => part.type === "content").map((part) => part.content);
    const content = blocks.filter((block) => block.type === "text");
    this.emitMessage({
      role: "toolResult",
      toolCallId: id,
      toolName: name,
      content,
      isError,
      timestamp: Date.now(),
    });
    const changes = !isError && ["edit", "delete", "move"].includes(call.kind ?? "");
    const paths = changes
      ? [...(call.locations ?? []), ...parts.filter((part) => part.type === "diff")]
      : [];
    this.listener.emit({
      type: "callEnd",
      id,
      changedFiles: paths.map(({ path }) => resolve(this.agent.cwd, path)),
    });
    this.onCallEnd({
      summary: describeCall(name, call.rawInput),
      input: [name, call.rawInput, call.locations],
      result: [call.status, call.content ?? call.rawOutput],
      durationMs: performance.now() - (this.startTimes.get(id) ?? 0),
    });
  }

  /** ACP reports the total for the session. An agent that counts afresh after a load reports less than before. */
  private readCost(total: number): void {
    const usage = noUsage();
    usage.cost.total = total >= this.costSoFar ? total - this.costSoFar : total;
    this.costSoFar = total;
    const final = this.answer !== "" && this.calls.size === 0;
    this.listener.emit({ type: "usage", usage, provider: "acp", model: this.agent.name, final });
  }

  private endMessage(stopReason: AssistantMessage["stopReason"], call?: ToolCall): void {
    const content = [
      ...(this.text ? [{ type: "text" as const, text: this.text }] : []),
      ...(call ? [call] : []),
    ];
    this.text = "";
    if (content.length === 0) return;
    const source = { api: "acp", provider: "acp", model: this.agent.name };
    this.emitMessage({
      role: "assistant",
      content,
      stopReason,
      ...source,
      usage: noUsage(),
      timestamp: Date.now(),
    });
  }

  private emitMessage(message: Message): void {
    this.listener.emit({ type: "message", message });
  }
}
