import { setTimeout as sleep } from "node:timers/promises";
import { type AssistantMessage, cleanupSessionResources } from "@earendil-works/pi-ai";
import type { Host } from "../host/host.ts";
import type { Plan } from "../planning/plan.ts";
import type { Exchange } from "../protocol/channel.ts";
import { noUsage } from "../protocol/usage.ts";
import type { ModelCall, ModelProgress } from "../protocol/world.ts";
import type { Asker, Providers } from "../providers/providers.ts";
import type { Limits } from "./limits.ts";
import type { Run } from "./run.ts";

/** How long a stopped request gets to say what it cost. A provider's code may ignore the stop. */
const LAST_WORD_MS = 1000;

/** The model requests of one run, and of the runs below it: what they wait for, and what they cost. */
export class ModelRequests implements Asker {
  readonly waitForProviderMs: number | undefined;
  /** The run has a fallback model left, so it waits for no provider. */
  hasFallback = false;
  /** Under these ids, a provider may hold a connection open for the run. */
  private readonly sessionIds = new Set<string>();
  private readonly open = new Set<Promise<unknown>>();

  constructor(
    private readonly run: Run,
    plan: Plan,
    private readonly limits: Limits,
    private readonly services: { host: Host; providers: Providers },
    private readonly onReply: () => void,
  ) {
    this.waitForProviderMs = plan.task.isOfJob ? plan.settings.waitForProviderMs : undefined;
    void run.ended.then(() => {
      for (const id of this.sessionIds) run.guarded(() => cleanupSessionResources(id));
    });
  }

  call(call: ModelCall, exchange: Exchange<ModelProgress>): Promise<AssistantMessage> {
    const { sessionId } = call.options;
    // A fork goes by its parent's.
    if (sessionId && sessionId !== this.services.host.conversation.id)
      this.sessionIds.add(sessionId);

    const reply = this.send(call, exchange).finally(() => this.open.delete(reply));
    this.open.add(reply);
    return reply;
  }

  charge({ usage, provider, model }: AssistantMessage): void {
    if (usage?.totalTokens > 0) this.run.apply({ type: "usage", usage, provider, model });
  }

  /** Resolves once the requests that ended with the run are charged to it. */
  async settled(): Promise<void> {
    if (this.open.size === 0) return;
    await Promise.race([Promise.allSettled(this.open), sleep(LAST_WORD_MS, 0, { ref: false })]);
  }

  private async send(
    call: ModelCall,
    exchange: Exchange<ModelProgress>,
  ): Promise<AssistantMessage> {
    const { run, limits } = this;
    const signal = AbortSignal.any([exchange.signal, run.decided]);
    const hasAlternative = call.hasAlternative || (this.hasFallback && !call.isNested);

    let resumeClock: (() => void) | undefined;
    const endWait = (): void => {
      if (!resumeClock) return;
      resumeClock();
      resumeClock = undefined;
      run.apply({ type: "waiting", reason: undefined });
    };
    // A wait lasts until a reply begins, so the requests that fail meanwhile are off the clock too.
    const progress = (update: ModelProgress): void => {
      if (update.type === "waiting") {
        resumeClock ??= limits.pauseClock();
        run.apply(update);
      } else endWait();
      if (update.type === "down") run.apply({ type: "outage", cause: update.cause });
      exchange.progress(update);
    };

    const message = await this.services.providers
      .call({ ...call, hasAlternative }, this, { signal, progress })
      .finally(endWait);
    this.onReply();
    if (message.stopReason !== "error") run.apply({ type: "outage", cause: undefined });

    // A child that is being stopped reports nothing more. A run below that is stopped alone has a
    // parent that does.
    const isUnheard = call.isNested ? run.decided.aborted : signal.aborted;
    if (!isUnheard) return message;
    this.charge(message);
    return { ...message, usage: noUsage() };
  }
}
