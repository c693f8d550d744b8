import type { Usage } from "@earendil-works/pi-ai";
import type { Host } from "../host/host.ts";
import { addUsage } from "../protocol/usage.ts";

/** Of this many responses, at most one is not in pi's totals yet. */
const RESPONSES_PER_HELD = 100;

interface Spent {
  provider: string;
  model: string;
  usage: Usage;
}

/**
 * Adds the responses of a job's children to pi's totals as they arrive. So the footer is live, and a
 * run that fails or is lost still counts. Results carry no `usage` for pi, which would count it again.
 *
 * pi walks its whole session after each new entry, so the responses of a long job are summed first.
 */
export class UsageForwarder {
  private readonly held = new Map<string, Spent & { note: string }>();
  private responses = 0;
  private forwarded = 0;

  constructor(
    private readonly host: Host,
    private readonly jobId: string | undefined,
  ) {}

  add(runId: string, { provider, model, usage }: Spent): void {
    if (usage.totalTokens + usage.cost.total === 0) return;
    const key = `${provider}/${model}`;
    const earlier = this.held.get(key);
    const sum = earlier && { usage: addUsage(earlier.usage, usage), note: this.jobId ?? runId };
    this.held.set(key, { provider, model, usage, note: runId, ...sum });
    this.responses++;

    // An ancestor's cost limit has to see the spending at once.
    const mayHold = this.jobId !== undefined && !this.host.inherited;
    const waiting = this.responses - this.forwarded;
    if (!mayHold || waiting * RESPONSES_PER_HELD >= this.responses) this.flush();
  }

  flush(): void {
    const { host } = this;
    for (const spent of this.held.values()) {
      host.ready
        .then(() => host.conversation.addUsage({ kind: "subagent", ...spent }))
        // pi could not write its own session file, and says so itself.
        .catch(() => {});
    }
    this.held.clear();
    this.forwarded = this.responses;
  }
}
