// The parent talks to the provider. So any model that works there works here, no key enters this
// process, and only the parent refreshes a login.
import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEvent,
  type AssistantMessageEventStream,
  type Context,
  createAssistantMessageEventStream,
  type Model,
  parseStreamingJson,
  type SimpleStreamOptions,
  type ToolCall,
} from "@earendil-works/pi-ai";
import type { Exchange } from "../protocol/channel.ts";
import { noUsage } from "../protocol/usage.ts";
import type { Frame, ModelCall, ModelProgress } from "../protocol/world.ts";
import { messageOf } from "../text/format.ts";

/** Puts the growing message back into each event, as pi expects it. */
class GrowingMessage {
  message: AssistantMessage;
  private argumentsText = "";

  constructor({ api, provider, id }: Model<Api>) {
    const source = { api, provider, model: id, timestamp: Date.now() };
    this.message = {
      role: "assistant",
      content: [],
      usage: noUsage(),
      stopReason: "stop",
      ...source,
    };
  }

  add(frame: Frame): AssistantMessageEvent {
    if (frame.type === "start") {
      this.message = frame.partial;
      return frame;
    }

    const { opens, ...event } = frame;
    const { content } = this.message;
    const block = content[event.contentIndex];
    if (event.type === "text_start") content[event.contentIndex] = { type: "text", text: "" };
    if (event.type === "text_delta" && block?.type === "text") block.text += event.delta;
    if (event.type === "thinking_start")
      content[event.contentIndex] = { type: "thinking", thinking: "" };
    if (event.type === "thinking_delta" && block?.type === "thinking")
      block.thinking += event.delta;
    if (event.type === "toolcall_start") this.openCall(event.contentIndex, opens);
    if (event.type === "toolcall_delta" && block?.type === "toolCall")
      this.growCall(block, event.delta);
    if (event.type === "toolcall_end") content[event.contentIndex] = event.toolCall;
    return { ...event, partial: this.message };
  }

  private openCall(index: number, call: AssistantMessage["content"][number] | undefined): void {
    this.message.content[index] = call ?? { type: "toolCall", id: "", name: "", arguments: {} };
    this.argumentsText = "";
  }

  /** Only prestart reads half-written arguments, and parsing them again and again is quadratic. */
  private growCall(call: ToolCall, delta: string): void {
    if (call.name !== "subagent") return;
    this.argumentsText += delta;
    call.arguments = parseStreamingJson(this.argumentsText);
  }
}

/** pi's loop passes its whole configuration along, tools and all. */
function requestOptions(options: SimpleStreamOptions): SimpleStreamOptions {
  const { apiKey, signal, telemetry, env, model, ...rest } = options as SimpleStreamOptions & {
    model?: unknown;
  };
  return Object.fromEntries(
    Object.entries(rest).filter(([, value]) => typeof value !== "function"),
  );
}

export function relayTo(
  callModel: (
    call: ModelCall,
    exchange: Partial<Exchange<ModelProgress>>,
  ) => Promise<AssistantMessage>,
): (
  model: Model<Api>,
  context: Context,
  options?: SimpleStreamOptions,
) => AssistantMessageEventStream {
  return (model, context, options = {}) => {
    const stream = createAssistantMessageEventStream();
    const reply = new GrowingMessage(model);
    const { signal } = options;

    const finish = (message: AssistantMessage): void => {
      const reason = message.stopReason;
      if (reason === "error" || reason === "aborted")
        stream.push({ type: "error", reason, error: message });
      else stream.push({ type: "done", reason: reason as "stop", message });
      stream.end(message);
    };
    const fail = (error: unknown): void =>
      finish({
        ...reply.message,
        stopReason: signal?.aborted ? "aborted" : "error",
        errorMessage: messageOf(error),
      });

    const call = {
      model: { provider: model.provider, id: model.id },
      context,
      options: requestOptions(options),
    };
    let hasStarted = false;
    const progress = (update: ModelProgress): void => {
      if (update.type === "waiting" || update.type === "down") return;
      const event = reply.add(update);
      // The parent may send a request again, and pi would take a second start for a second message.
      if (event.type !== "start" || !hasStarted) stream.push(event);
      hasStarted = true;
    };
    callModel(call, { signal, progress }).then(finish, fail);
    return stream;
  };
}
