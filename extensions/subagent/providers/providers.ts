// Sends the model requests of all runs at the pace that each provider bears, and repeats those that
// it could not serve.
import type { AssistantMessage, ProviderResponse } from "@earendil-works/pi-ai";
import type { Timings } from "../config/timings.ts";
import type { Host } from "../host/host.ts";
import type { Exchange } from "../protocol/channel.ts";
import type { ModelCall, ModelProgress } from "../protocol/world.ts";
import { oneLine } from "../text/format.ts";
import { untilAborted } from "../util/abort.ts";
import { Failure } from "../util/errors.ts";
import { type Course, type Endurance, Pace } from "./pace.ts";
import { type Trouble, troubleIn } from "./trouble.ts";

/** pi's default for `retry.baseDelayMs`. */
const USUAL_RETRY_DELAY_MS = 2000;

const WORDS: Record<Trouble["kind"], { waiting: string; down: string }> = {
  rateLimit: { waiting: "rate limit", down: "keeps refusing requests" },
  outage: { waiting: "no answer", down: "is down" },
  fault: { waiting: "server error", down: "is down" },
  noCredit: { waiting: "out of credit", down: "is out of credit" },
};

/** The run that a request is made for. */
export interface Asker {
  /** Set for a task of a job: how much longer it waits for a provider that is down. */
  readonly waitForProviderMs: number | undefined;
  /** Hears of what a failed request cost, if the child will never see it. */
  charge(failed: AssistantMessage): void;
}

interface Provider {
  name: string;
  pace: Pace;
  /** Resolves when a request to it ends. */
  change: PromiseWithResolvers<void>;
  lastTrouble: { kind: Trouble["kind"]; error: string };
}

export class Providers {
  private readonly byName = new Map<string, Provider>();

  constructor(
    private readonly host: Host,
    private readonly timings: Timings,
  ) {}

  async call(
    call: ModelCall,
    asker: Asker,
    exchange: Exchange<ModelProgress>,
  ): Promise<AssistantMessage> {
    const { inherited, ready } = this.host;
    // Only the user's own pi sees all requests.
    if (inherited)
      return inherited.parent.request("callModel", { ...call, isNested: true }, exchange);

    await ready;
    const provider = this.named(call.model.provider);
    if (call.hasAlternative) return this.sendOnce(provider, call, exchange);

    const endurance = this.enduranceOf(asker);
    for (;;) {
      await this.awaitTurn(provider, asker, endurance, exchange);
      const { message, course } = await this.sendInTurn(provider, call, asker, endurance, exchange);
      if (course === "down") exchange.progress({ type: "down", cause: whyDown(provider) });
      if (course !== "retry") return message;
      asker.charge(message);
    }
  }

  private named(name: string): Provider {
    const provider = this.byName.get(name) ?? {
      name,
      pace: new Pace(this.timings),
      change: Promise.withResolvers<void>(),
      lastTrouble: { kind: "rateLimit", error: "" },
    };
    this.byName.set(name, provider);
    return provider;
  }

  /**
   * Somebody waits for a single run, so in an outage it fails after pi's retries, as pi does. A user
   * who has shortened those wants to hear of an outage sooner in a job too.
   */
  private enduranceOf({ waitForProviderMs: more }: Asker): Endurance {
    const { providerDownMs } = this.timings;
    if (more === undefined) return { rateLimit: providerDownMs, outage: 0, fault: 0, noCredit: 0 };

    const { enabled, maxRetries, baseDelayMs = USUAL_RETRY_DELAY_MS } = this.host.models.retries();
    const isOff = enabled === false || maxRetries === 0;
    const share = isOff ? 0 : Math.min(1, baseDelayMs / USUAL_RETRY_DELAY_MS);
    const outage = providerDownMs * share + more;
    return { rateLimit: providerDownMs + more, outage, fault: outage, noCredit: more };
  }

  private async awaitTurn(
    provider: Provider,
    asker: Asker,
    endurance: Endurance,
    { signal, progress }: Exchange<ModelProgress>,
  ): Promise<void> {
    for (;;) {
      signal.throwIfAborted();
      const turn = provider.pace.ask(asker, endurance, performance.now());
      if (turn.kind === "go") return;
      if (turn.kind === "down") {
        progress({ type: "down", cause: whyDown(provider) });
        throw new Failure("ERR_DELEGATE_PI", provider.lastTrouble.error);
      }

      const { name, lastTrouble, change } = provider;
      progress({
        type: "waiting",
        reason: `waits for ${name}: ${WORDS[lastTrouble.kind].waiting}`,
      });
      const { promise: due, resolve } = Promise.withResolvers<void>();
      const delay = Math.min(turn.until - performance.now(), this.timings.longestRetryAfterMs);
      const timer = setTimeout(resolve, Math.max(1, delay));
      await untilAborted(Promise.race([due, change.promise]), signal).finally(() =>
        clearTimeout(timer),
      );
    }
  }

  private async sendInTurn(
    provider: Provider,
    call: ModelCall,
    asker: Asker,
    endurance: Endurance,
    exchange: Exchange<ModelProgress>,
  ): Promise<{ message: AssistantMessage; course?: Course }> {
    const { pace } = provider;
    const sentAt = performance.now();
    try {
      const { message, trouble } = await this.send(call, exchange).catch((error) => {
        pace.dropped();
        throw error;
      });
      const now = performance.now();
      if (trouble) {
        provider.lastTrouble = { kind: trouble.kind, error: message.errorMessage ?? "" };
        return { message, course: pace.failed(asker, trouble, endurance, sentAt, now) };
      }
      if (message.stopReason === "error" || message.stopReason === "aborted") pace.dropped();
      else pace.replied(asker, sentAt, now);
      return { message };
    } finally {
      provider.change.resolve();
      provider.change = Promise.withResolvers();
    }
  }

  /** pi repeats no request that fails for want of credit, so a router would not get its turn. */
  private async sendOnce(
    { name }: Provider,
    call: ModelCall,
    exchange: Exchange<ModelProgress>,
  ): Promise<AssistantMessage> {
    const { message, trouble } = await this.send(call, exchange);
    if (trouble?.kind === "noCredit") {
      const lastTrouble = { kind: trouble.kind, error: message.errorMessage ?? "" };
      exchange.progress({ type: "down", cause: whyDown({ name, lastTrouble }) });
    }
    return message;
  }

  private async send(
    call: ModelCall,
    exchange: Exchange<ModelProgress>,
  ): Promise<{ message: AssistantMessage; trouble: Trouble | undefined }> {
    let response: ProviderResponse | undefined;
    const message = await this.host.models.call(call, exchange, (latest) => {
      response = latest;
    });
    return { message, trouble: troubleIn(message, response) };
  }
}

function whyDown({ name, lastTrouble }: Pick<Provider, "name" | "lastTrouble">): string {
  return `The provider ${name} ${WORDS[lastTrouble.kind].down}: ${oneLine(lastTrouble.error, 300)}`;
}
