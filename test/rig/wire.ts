import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";

export interface Wire {
  start(inputTokens: number): void;
  think?(signature: string): void;
  text(text: string): void;
  call(id: string, name: string): void;
  args(json: string): void;
  finish(reason: "stop" | "calls" | "length", inputTokens: number, outputTokens: number): void;
}

export function openAiWire(response: ServerResponse): Wire {
  let index = -1;
  const send = (delta: object, finish_reason: string | null = null, usage?: object): void => {
    response.write(
      `data: ${JSON.stringify({ id: "reply", choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`,
    );
  };
  return {
    start: () => send({ role: "assistant" }),
    text: (content) => send({ content }),
    call: (id, name) =>
      send({
        tool_calls: [{ index: ++index, id, type: "function", function: { name, arguments: "" } }],
      }),
    args: (json) => send({ tool_calls: [{ index, function: { arguments: json } }] }),
    finish: (reason, prompt_tokens, completion_tokens) => {
      send({}, reason === "calls" ? "tool_calls" : reason, { prompt_tokens, completion_tokens });
      response.write("data: [DONE]\n\n");
    },
  };
}

export function anthropicWire(response: ServerResponse): Wire {
  let index = -1;
  const send = (type: string, fields: object = {}): void => {
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  };
  const closeBlock = (): void => (index >= 0 ? send("content_block_stop", { index }) : undefined);
  const openBlock = (content_block: object): void => {
    closeBlock();
    send("content_block_start", { index: ++index, content_block });
  };
  return {
    start: (input_tokens) =>
      send("message_start", {
        message: { id: randomUUID(), role: "assistant", content: [], usage: { input_tokens } },
      }),
    think: (signature) => {
      openBlock({ type: "thinking", thinking: "" });
      send("content_block_delta", { index, delta: { type: "thinking_delta", thinking: "Hm." } });
      send("content_block_delta", { index, delta: { type: "signature_delta", signature } });
    },
    text: (text) => {
      openBlock({ type: "text", text: "" });
      send("content_block_delta", { index, delta: { type: "text_delta", text } });
    },
    call: (id, name) => openBlock({ type: "tool_use", id, name, input: {} }),
    args: (partial_json) =>
      send("content_block_delta", { index, delta: { type: "input_json_delta", partial_json } }),
    finish: (reason, _input, output_tokens) => {
      closeBlock();
      const stop_reason = { stop: "end_turn", calls: "tool_use", length: "max_tokens" }[reason];
      send("message_delta", { delta: { stop_reason }, usage: { output_tokens } });
      send("message_stop");
    },
  };
}

export function responsesWire(response: ServerResponse): Wire {
  const id = randomUUID();
  let call: { call_id: string; name: string; arguments: string } | undefined;
  const send = (type: string, fields: object): void => {
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  };
  const closeCall = (): void => {
    if (call) send("response.output_item.done", { item: { type: "function_call", ...call } });
  };
  return {
    start: () => send("response.created", { response: { id } }),
    think: (encrypted_content) => {
      const item = { type: "reasoning", id: `rs_${randomUUID()}`, summary: [] };
      send("response.output_item.added", { item });
      send("response.output_item.done", { item: { ...item, encrypted_content } });
    },
    text: (text) => {
      const item = { type: "message", id: randomUUID(), role: "assistant", content: [] };
      send("response.output_item.added", { item });
      send("response.output_text.delta", { item_id: item.id, delta: text });
      const content = [{ type: "output_text", text }];
      send("response.output_item.done", { item: { ...item, content } });
    },
    call: (call_id, name) => {
      closeCall();
      call = { call_id, name, arguments: "" };
    },
    args: (json) => {
      if (call) call.arguments += json;
    },
    finish: (_reason, input_tokens, output_tokens) => {
      closeCall();
      const usage = { input_tokens, output_tokens, total_tokens: input_tokens + output_tokens };
      send("response.completed", { response: { id, usage } });
    },
  };
}

export function geminiWire(response: ServerResponse): Wire {
  const parts: object[] = [];
  const calls: { id: string; name: string; json: string }[] = [];
  return {
    start: () => {},
    text: (text) => parts.push({ text }),
    call: (id, name) => calls.push({ id, name, json: "" }),
    args: (json) => {
      const call = calls.at(-1);
      if (call) call.json += json;
    },
    finish: (reason, promptTokenCount, candidatesTokenCount) => {
      for (const { id, name, json } of calls)
        parts.push({ functionCall: { id, name, args: JSON.parse(json) } });
      const finishReason = reason === "length" ? "MAX_TOKENS" : "STOP";
      const candidates = [{ content: { role: "model", parts }, finishReason }];
      const usageMetadata = { promptTokenCount, candidatesTokenCount };
      response.write(`data: ${JSON.stringify({ candidates, usageMetadata })}\n\n`);
    },
  };
}

export function wireFor(url: string, response: ServerResponse): Wire {
  if (url.includes("/messages")) return anthropicWire(response);
  if (url.includes("/responses")) return responsesWire(response);
  return url.includes(":streamGenerateContent") ? geminiWire(response) : openAiWire(response);
}
