// Drives an outside agent over the Agent Client Protocol. Loaded on first use.
import { Readable, Writable } from "node:stream";
import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import {
  type ClientContext,
  client,
  methods,
  type NewSessionRequest,
  ndJsonStream,
  PROTOCOL_VERSION,
  type PromptResponse,
} from "@agentclientprotocol/sdk";
import { messageOf, oneLine } from "../text/format.ts";
import { answerPermission, type PermissionRules } from "./acp-permissions.ts";
import { AcpUpdateReader } from "./acp-updates.ts";
import { ChildProcess } from "./child-process.ts";
import type { Child, Listener, Outcome } from "./driver.ts";
import { MAX_LINE_BYTES } from "./event-lines.ts";

/** On another machine, signals do not reach the agent's commands. Only its own cancel does. */
const CANCEL_WAIT_MS = 1000;

export interface AcpJob {
  name: string;
  command: string[];
  cwd: string;
  remoteCwd?: string;
  prompt: string;
  permissions: PermissionRules;
  /** For a follow-up. `recap` stands in for the session if the agent cannot load it. */
  resume?: { sessionId?: string; costSoFar: number; recap: string };
}

async function openSession(
  agent: ClientContext,
  job: AcpJob,
  listener: Listener,
): Promise<{ sessionId: string; recap: string }> {
  const { agentCapabilities } = await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });
  const place: NewSessionRequest = { cwd: job.remoteCwd ?? job.cwd, mcpServers: [] };
  const sessionId = job.resume?.sessionId;
  if (sessionId && agentCapabilities?.loadSession) {
    const loading = agent.request(methods.agent.session.load, { ...place, sessionId });
    if (
      await loading.then(
        () => true,
        () => false,
      )
    )
      return { sessionId, recap: "" };
  }
  if (job.resume)
    listener.emit({
      type: "note",
      text: "The agent could not load its session, so it was given the transcript as text.",
    });
  const created = await agent.request(methods.agent.session.new, place);
  return { sessionId: created.sessionId, recap: job.resume?.recap ?? "" };
}

export function runAcpAgent(job: AcpJob, listener: Listener): Child {
  const child = new ChildProcess(job.command, job.cwd, "stdin");
  const stopped = new AbortController();
  const note = (text: string): void => listener.emit({ type: "note", text });
  const crashed = child.exited.then((ending) => ({
    error: `The agent ${job.name} ${ending} before it answered.${child.stderrTail()}`,
  }));
  // Unset until the prompt is sent, since loading a session replays its old messages.
  let reader: AcpUpdateReader | undefined;
  let cancel: (() => Promise<void>) | undefined;

  const converse = async (): Promise<Outcome> => {
    const { stdin, stdout } = child.node;
    if (!stdin || !stdout) return crashed;
    const { agent } = client({ name: "pi-delegate" })
      .onNotification(methods.client.session.update, ({ params }) => reader?.read(params.update))
      .onRequest(methods.client.session.requestPermission, ({ params }) => {
        const toolCall = reader?.knownCall(params.toolCall) ?? params.toolCall;
        return answerPermission({ ...params, toolCall }, job.permissions, stopped.signal, note);
      })
      .connect(
        ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>, {
          maxMessageBytes: MAX_LINE_BYTES,
        }),
      );

    const { sessionId, recap } = await openSession(agent, job, listener);
    // The SDK may hand over a response ahead of the notifications that came just before it.
    await nextTick();
    stopped.signal.throwIfAborted();
    const text = recap + job.prompt;
    const costSoFar = sessionId === job.resume?.sessionId ? job.resume.costSoFar : 0;
    reader = new AcpUpdateReader({ name: job.name, cwd: job.remoteCwd ?? job.cwd, costSoFar }, listener);
    cancel = () => agent.notify(methods.agent.session.cancel, { sessionId });
    listener.emit({ type: "started" });
    listener.emit({ type: "session", id: sessionId });
    listener.emit({ type: "message", message: { role: "user", content: job.prompt, timestamp: Date.now() } });
    // Agents take a leading slash for one of their own commands.
    const prompt = [{ type: "text" as const, text: text.replace(/^(?=\s*\/)/, "Message:\n") }];
    const response = await agent.request<PromptResponse>(methods.agent.session.prompt, { sessionId, prompt });
    await nextTick();
    return reader.finish(response.stopReason);
  };

  // A closed connection is usually an exit, and the exit says more.
  const explain = async (error: unknown): Promise<Outcome> => {
    const data = Reflect.get(Object(error), "data");
    const cause = oneLine(`${messageOf(error)} ${data ? JSON.stringify(data) : ""}`, 1000);
    await sleep(500);
    return { error: `The agent ${job.name} failed: ${cause}${child.stderrTail()}` };
  };
  const outcome = Promise.race([converse().catch(explain), crashed]);

  return {
    outcome,
    restrictTools: (only) => {
      job.permissions.tools = { ...job.permissions.tools, only };
    },
    stderrTail: () => child.stderrTail(),
    stop: async (how) => {
      stopped.abort();
      if (how === "interrupted" && cancel) {
        cancel().catch(() => {});
        await Promise.race([outcome, sleep(CANCEL_WAIT_MS)]);
      }
      const leftovers = child.leftovers();
      child.node.stdin?.end();
      const reaped = child.reap();
      if (how === "interrupted") await Promise.race([child.exited, reaped]);
      return leftovers;
    },
  };
}
