// The only stand-in: a scripted model on loopback, speaking OpenAI's, Anthropic's and Google's formats.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Wire, wireFor } from "./wire.ts";

export interface Reply {
  text?: string;
  calls?: { id?: string; name: string; args: unknown }[];
  /** An HTTP error, with `text` as its message. */
  status?: number;
  headers?: Record<string, string>;
  /** The stream breaks off after the text, with this error. */
  brokenBy?: string;
  /** Reasoning comes first, with this signature, in the formats that sign it. */
  signature?: string;
  cutOff?: boolean;
  inputTokens?: number;
  /** The stream stays open after the text until this resolves. */
  holdText?: Promise<unknown>;
  /** The stream stays open after the calls' arguments until this resolves. */
  holdCalls?: Promise<unknown>;
  /** Spreads the arguments over this long, as a model that writes them would. */
  writeMs?: number;
  /** Nothing is sent for this long. */
  silentMs?: number;
  onFinished?(): void;
}

type Content = string | null | { type: string; text?: string; content?: Content }[];

interface Body {
  model: string;
  system?: Content;
  messages: { role: string; content: Content }[];
  tools?: { name?: string; function?: { name: string } }[];
}

export interface ModelRequest {
  body: Body;
  bytes: number;
  headers: IncomingHttpHeaders;
  receivedAt: number;
  system: string;
  /** The conversation without system messages. Tool results have the role `tool`. */
  messages: { role: string; text: string }[];
  last: { role: string; text: string };
  tools: string[];
  toolResults: string[];
  isChild: boolean;
}

export type Script = (request: ModelRequest) => Reply | string | Promise<Reply | string>;

function textOf(content: Content | undefined): string {
  return typeof content === "string"
    ? content
    : (content ?? []).map((part) => part.text ?? textOf(part.content)).join("");
}

interface ResponsesBody extends Body {
  instructions?: string;
  input: { role?: string; content?: Content; output?: Content }[];
}

function fromResponses(body: ResponsesBody): Body {
  const messages = body.input.map(({ role, content, output }) => ({
    role: role ?? (output === undefined ? "assistant" : "tool"),
    content: content ?? output ?? "",
  }));
  return { ...body, system: body.instructions, messages };
}

interface GeminiBody {
  systemInstruction?: { parts: { text: string }[] };
  contents: { role: string; parts: { text?: string; functionResponse?: object }[] }[];
  tools?: { functionDeclarations?: { name: string }[] }[];
}

function fromGemini(body: GeminiBody, url: string): Body {
  const messages = body.contents.map(({ role, parts }) => ({
    role: parts[0]?.functionResponse ? "tool" : role.replace("model", "assistant"),
    content: parts.map((part) => part.text ?? JSON.stringify(part)).join(""),
  }));
  return {
    model: /models\/([^:]+)/.exec(url)?.[1] ?? "",
    system: body.systemInstruction?.parts.map(({ text }) => text).join(""),
    messages,
    tools: body.tools?.flatMap(({ functionDeclarations = [] }) => functionDeclarations),
  };
}

function bodyOf(raw: string, url: string): Body {
  const body = JSON.parse(raw);
  if (body.contents) return fromGemini(body, url);
  return body.input ? fromResponses(body) : body;
}

function describe(
  raw: string,
  url: string,
  headers: IncomingHttpHeaders,
  receivedAt: number,
): ModelRequest {
  const body = bodyOf(raw, url);
  const all = body.messages.map(({ role, content }) => ({
    role:
      Array.isArray(content) && content[0]?.type === "tool_result"
        ? "tool"
        : role.replace("developer", "system"),
    text: textOf(content),
  }));
  const messages = all.filter(({ role }) => role !== "system");
  const system =
    textOf(body.system) +
    all.flatMap(({ role, text }) => (role === "system" ? text : [])).join("\n");
  return {
    body,
    bytes: Buffer.byteLength(raw),
    headers,
    receivedAt,
    system,
    messages,
    last: messages.at(-1) ?? { role: "", text: "" },
    tools: (body.tools ?? []).map((tool) => tool.name ?? tool.function?.name ?? ""),
    toolResults: messages.filter(({ role }) => role === "tool").map(({ text }) => text),
    isChild:
      system.includes("<assignment>") || messages.some(({ text }) => text.startsWith("<role>")),
  };
}

let callsMade = 0;

async function answer(response: ServerResponse, wire: Wire, reply: Reply): Promise<void> {
  const { text, calls = [], writeMs = 0 } = reply;
  if (reply.silentMs) await sleep(reply.silentMs);
  wire.start(reply.inputTokens ?? 1000);
  if (reply.signature) wire.think?.(reply.signature);
  if (text) wire.text(text);
  if (reply.brokenBy) {
    const error = { type: "error", error: { message: reply.brokenBy } };
    return void response.end(`event: error\ndata: ${JSON.stringify(error)}\n\n`);
  }
  await reply.holdText;
  for (const { id, name, args } of calls) {
    wire.call(id ?? `call_${++callsMade}`, name);
    const json = JSON.stringify(args);
    const pieces = writeMs > 0 ? 20 : 1;
    const size = Math.ceil(json.length / pieces);
    for (let piece = 0; piece < pieces; piece++) {
      if (writeMs > 0) await sleep(writeMs / pieces / calls.length);
      wire.args(json.slice(piece * size, (piece + 1) * size));
    }
  }
  await reply.holdCalls;
  wire.finish(
    reply.cutOff ? "length" : calls.length > 0 ? "calls" : "stop",
    reply.inputTokens ?? 1000,
    100,
  );
  response.end();
  reply.onFinished?.();
}

export interface Model {
  url: string;
  close(): void;
}

export async function startModel(script: Script): Promise<Model> {
  const server = createServer(async (request, response) => {
    try {
      const raw = await readText(request);
      const { url = "", headers } = request;
      // Outside agents also probe the server, and ask it to count tokens.
      if (!raw || /count_?tokens/i.test(url)) return void response.writeHead(404).end();
      const scripted = await script(describe(raw, url, headers, performance.now()));
      const reply = typeof scripted === "string" ? { text: scripted } : scripted;
      if (reply.status) {
        response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
        response.end(JSON.stringify({ error: { message: reply.text } }));
        return;
      }
      response.writeHead(200, { "content-type": "text/event-stream" });
      await answer(response, wireFor(url, response), reply);
    } catch (error) {
      // A client that was killed mid-request is expected. A fault in a script must show.
      if (!request.destroyed || request.complete) console.error(error);
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
