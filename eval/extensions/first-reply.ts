// Loaded into pi to get one reply from the model. None of the reply's calls is run.
import { fauxAssistantMessage, fauxToolCall, type Message } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Exchange } from "../score.ts";

function asMessages({ call, result, isError = false }: Exchange, index: number): Message[] {
  const block = fauxToolCall(call.name, call.arguments, { id: `earlier_${index}` });
  return [
    fauxAssistantMessage(block, { stopReason: "toolUse" }),
    {
      role: "toolResult",
      toolCallId: block.id,
      toolName: block.name,
      content: [{ type: "text", text: result }],
      isError,
      timestamp: Date.now(),
    },
  ];
}

export default function firstReply(pi: ExtensionAPI): void {
  const earlier: Exchange[] = JSON.parse(process.env.PI_DELEGATE_EVAL_EARLIER ?? "[]");

  pi.on("context", ({ messages }) => ({ messages: [...messages, ...earlier.flatMap(asMessages)] }));
  pi.on("tool_call", () => ({ block: true, terminate: true }));
  // A malformed call never reaches that hook, and pi would ask the model again.
  pi.on("tool_execution_end", (_event, ctx) => ctx.abort());
}
