// The conversation that a fork or a follow-up starts from.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
  getCurrentSystemMessage,
  getCurrentSystemPrompt,
  type Message,
} from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Conversation } from "../host/conversation.ts";
import { withoutResumes } from "../protocol/requests.ts";
import { noUsage } from "../protocol/usage.ts";

/**
 * Old token counts are dropped, because after a compaction they would make the child compact again
 * at once. An answer that was cut off is passed as whole, or pi would drop it as an overflow.
 */
export function asHistory(messages: AgentMessage[]): Message[] {
  return convertToLlm(withoutResumes(messages)).map((message) => {
    if (message.role === "assistant") {
      const stopReason = message.stopReason === "length" ? "stop" : message.stopReason;
      return { ...message, stopReason, usage: noUsage() };
    }
    return message.role === "toolResult"
      ? { ...message, details: undefined, usage: undefined }
      : message;
  });
}

export function forkHistory(parent: Conversation): Message[] {
  const history = asHistory(parent.lastRequest);
  const prompt = parent.systemPrompt();
  if (prompt === getCurrentSystemPrompt(history)) return history;
  // An extension replaced the prompt outright, which pi applies only as the request leaves.
  const { toolsAdded, timestamp = 0 } = getCurrentSystemMessage(history) ?? {};
  const conversation = history.filter((message) => message.role !== "system");
  return [{ role: "system", content: prompt, toolsAdded, timestamp }, ...conversation];
}
