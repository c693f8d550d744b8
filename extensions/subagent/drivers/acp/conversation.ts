// One prompt to an outside agent, from the handshake to its answer.

import { Readable, Writable } from "node:stream";
import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import { contentText } from "@earendil-works/pi-ai";
import { paragraphs, recap, roleAsMessage } from "../../briefing/prompt.ts";
import type { Timings } from "../../config/timings.ts";
import type { ChildProcess, Leftovers, Parting } from "../../process/child-process.ts";
import type { KeepPolicy } from "../../process/keep-policy.ts";
import { note } from "../../protocol/notes.ts";
import { Repeats, type RepeatVerdict } from "../../protocol/repeats.ts";
import { messageOf, oneLine } from "../../text/format.ts";
import { type Child, failure, type Listener, type Order, type Outcome } from "../driver.ts";
import { MAX_LINE_BYTES } from "../pi/event-lines.ts";
import { chooseAskingMode, chooseModelAndLevel } from "./options.ts";
import { optionFor, PermissionRequests } from "./permissions.ts";
import { openSession, type Session, steerTurn } from "./session.ts";
import { AcpUpdateReader } from "./updates.ts";

/** A closed connection is usually an exit, and the exit says more. It gets this long to show. */
const EXIT_WAIT_MS = 500;

/** Agents take a leading slash for one of their own commands. */
const asPlainText = (text: string): string => text.replace(/^(?=\s*\/)/, "Message:\n");

export interface AcpSetup {
  name: string;
  ownModel: string;
  process: ChildProcess;
  order: Order;
  listener: Listener;
  timings: Timings;
}

export class AcpConversation implements Child {
  readonly outcome: Promise<Outcome>;
  private readonly crashed: Promise<Outcome>;
  private readonly permissions: PermissionRequests;
  private readonly prompted = Promise.withResolvers<Session>();
  private readonly broken = Promise.withResolvers<Outcome>();
  private readonly cancelled = Promise.withResolvers<undefined>();
  /** Unset until the prompt is sent, since loading a session replays its old messages. */
  private reader: AcpUpdateReader | undefined;
  private cancelTurn: (() => Promise<void>) | undefined;
  private cancelSent: Promise<void> | undefined;

  constructor(private readonly setup: AcpSetup) {
    this.permissions = new PermissionRequests(setup.order, setup.listener);
    this.crashed = setup.process.exited.then((ending) =>
      this.failed(`${ending}, and never answered`),
    );
    const answered = this.converse().catch((error) => this.explain(error));
    this.outcome = Promise.race([answered, this.crashed, this.broken.promise]);
  }

  restrictTools(only: string[]): void {
    const { permissions } = this;
    permissions.restrictTools(only);
    this.prompted.promise
      .then((session) => (permissions.mustAsk ? chooseAskingMode(session) : undefined))
      .catch(async (error) => this.broken.resolve(await this.explain(error)));
  }

  steer(text: string, taken: () => void, refused: (why: string) => void): void {
    this.prompted.promise
      .then(async (session) => {
        if (!session.canSteer)
          return refused("is an outside agent that cannot be steered mid-turn");
        if (!(await steerTurn(session, asPlainText(text)))) return;
        this.record(text);
        taken();
      })
      .catch((error) => refused(`did not take the message (${oneLine(messageOf(error), 300)})`));
  }

  stderrTail(): string {
    return this.setup.process.stderrTail();
  }

  keep(policy: KeepPolicy): void {
    this.setup.process.keep(policy);
  }

  async stop(how: Parting): Promise<Leftovers> {
    const { process, timings } = this.setup;
    if (how === "interrupted" && this.cancelTurn) {
      void this.cancel();
      await Promise.race([this.outcome, sleep(timings.cancelWaitMs)]);
    }
    process.stdin?.end();
    return process.stop(how, true);
  }

  private get cwd(): string {
    const { role, boot } = this.setup.order;
    return role.remoteCwd ?? boot.cwd;
  }

  private async converse(): Promise<Outcome> {
    const { name, order, listener } = this.setup;
    const agent = this.connect();
    if (!agent) return this.crashed;

    const instructions = roleAsMessage(order.config.systemPrompt, order.config.guidance);
    const earlierId = order.earlier.sessionId;
    const session = await openSession(agent, { cwd: this.cwd, instructions, earlierId });
    await this.configure(session);
    // The SDK may hand over a response ahead of the notifications that came just before it.
    await nextTick();
    if (!listener.mayProceed()) return this.crashed;

    const { sessionId, isContinued } = session;
    const costSoFar = isContinued ? order.earlier.costSoFar : 0;
    const repeats = new Repeats(order.config.maxRepeats);
    this.reader = new AcpUpdateReader({ name, cwd: this.cwd, costSoFar }, listener, (call) =>
      this.actOn(repeats.count(call)),
    );
    this.cancelTurn = () => agent.notify("session/cancel", { sessionId });
    listener.emit({ type: "started", sessionId });

    const message = paragraphs(!this.knowsRole(session) && instructions, order.config.prompt);
    this.record(message);
    const text = asPlainText(this.recapFor(session) + message);
    const answered = agent.request("session/prompt", {
      sessionId,
      prompt: [{ type: "text", text }],
    });
    this.prompted.resolve(session);

    const response = await answered;
    await nextTick();
    return this.reader.finish(response);
  }

  private actOn(verdict: RepeatVerdict | undefined): void {
    if (verdict?.kind === "stuck") this.broken.resolve(verdict);
    // An agent that cannot be steered cannot be told.
    const ignore = (): void => {};
    if (verdict?.kind === "remind") this.steer(verdict.message, ignore, ignore);
  }

  private connect(): acp.ClientContext | undefined {
    const { stdin, stdout } = this.setup.process;
    if (!stdin || !stdout) return undefined;

    const input = Readable.toWeb(stdout) as ReadableStream<Uint8Array>;
    const stream = acp.ndJsonStream(Writable.toWeb(stdin), input, {
      maxMessageBytes: MAX_LINE_BYTES,
    });
    return acp
      .client({ name: "pi-delegate" })
      .onNotification("session/update", ({ params }) => this.reader?.read(params.update))
      .onRequest("session/request_permission", ({ params }) => this.permit(params))
      .connect(stream).agent;
  }

  private async configure(session: Session): Promise<void> {
    const { order, listener, ownModel } = this.setup;
    const { chosen, notes } = await chooseModelAndLevel(session, order.ownChoice ?? {});
    const model = chosen.model && `${ownModel}/${oneLine(chosen.model)}`;
    listener.emit({ type: "chose", choice: { ...chosen, model } });
    for (const note of notes) listener.emit({ type: "note", note });

    // The mode is set last, since an agent may change its mode along with its model.
    if (this.permissions.mustAsk) await chooseAskingMode(session);
  }

  /** Whether the agent has its role already, from its system prompt or an earlier attempt. */
  private knowsRole({ isInstructed }: Session): boolean {
    const first = this.setup.order.config.history.find(({ role }) => role === "user");
    return isInstructed || contentText(first?.content ?? "").startsWith("<role>");
  }

  private recapFor({ isContinued }: Session): string {
    const { order, listener } = this.setup;
    const earlier = isContinued ? "" : recap(order.config.history);
    if (earlier) {
      const text = "The agent could not load its session, so it was given the transcript as text.";
      listener.emit({ type: "note", note: note("setup", text) });
    }
    return earlier;
  }

  private record(content: string): void {
    const message = { role: "user" as const, content, timestamp: Date.now() };
    this.setup.listener.emit({ type: "message", message });
  }

  private async permit(
    request: acp.RequestPermissionRequest,
  ): Promise<acp.RequestPermissionResponse> {
    // Deciding throws once the run has been stopped.
    const decided = this.chooseOption(request).catch(() => undefined);
    const optionId = await Promise.race([this.cancelled.promise, decided]);
    if (optionId !== undefined) return { outcome: { outcome: "selected", optionId } };

    // ACP has no other way to pick none of the options than to cancel the turn.
    await this.cancel();
    return { outcome: { outcome: "cancelled" } };
  }

  private async chooseOption({
    toolCall,
    options,
  }: acp.RequestPermissionRequest): Promise<string | undefined> {
    // The update that describes the call may still be on its way through the SDK.
    await nextTick();
    const allow = optionFor("allow", options);
    const call = this.reader?.knownCall(toolCall) ?? toolCall;
    const refusal = await this.permissions.refusalOf(call, allow !== undefined);
    if (!refusal) return allow;
    this.reader?.noteRefusal(refusal);
    return optionFor("reject", options);
  }

  /** Cancels the turn once, and with it every request that is pending or still comes. */
  private cancel(): Promise<void> | undefined {
    if (!this.cancelTurn) return undefined;
    this.cancelled.resolve(undefined);
    this.cancelSent ??= this.cancelTurn().catch(() => {});
    return this.cancelSent;
  }

  private async explain(error: unknown): Promise<Outcome> {
    const data = Reflect.get(Object(error), "data");
    const cause = oneLine(`${messageOf(error)} ${data ? JSON.stringify(data) : ""}`, 1000);
    await sleep(EXIT_WAIT_MS);
    return this.failed(`failed: ${cause}`);
  }

  private failed(cause: string): Outcome {
    return failure(`The agent ${this.setup.name} ${cause}.${this.stderrTail()}`);
  }
}
