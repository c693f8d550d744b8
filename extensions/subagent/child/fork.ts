import { getCurrentSystemMessage, type Message } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Makes every request of a fork start exactly as the parent's did, so that the provider's prompt cache hits. */
export function keepParentPrefix(pi: ExtensionAPI, history: Message[]): void {
  // pi appends system messages that switch to the child's own prompt and tools. They are left out.
  pi.on("context_with_system", ({ messages }) => {
    const compacted = messages.some((message) => message.role === "compactionSummary");
    const seeded = compacted ? 0 : history.length;
    const kept = messages.filter((message, index) => index < seeded || message.role !== "system");
    const parentPrompt = compacted ? getCurrentSystemMessage(history) : undefined;
    return { messages: parentPrompt ? [parentPrompt, ...kept] : kept };
  });

  // The parent's other tools stay declared, so pi's "not found" would puzzle the model.
  pi.on("message_end", ({ message }) => {
    if (message.role !== "toolResult" || !message.isError) return undefined;
    const usable = pi.getActiveTools();
    if (usable.includes(message.toolName)) return undefined;
    const text = `Refused: your role may not use ${message.toolName}. It may use: ${usable.join(", ") || "no tools"}.`;
    return { message: { ...message, content: [{ type: "text", text }] } };
  });
}
