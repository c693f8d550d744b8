import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { STEER_TYPE, type Steer } from "../protocol/requests.ts";

/**
 * Holds steering until pi is about to look for it. Handed over at any other moment, it could start
 * a second run after the parent has taken the result.
 */
export class Steering {
  private readonly waiting: Steer[] = [];
  private stopListening: (() => void) | undefined;
  /** A model can make several calls that wait, side by side. */
  private readonly takers = new Set<() => void>();

  constructor(private readonly pi: ExtensionAPI) {
    pi.on("agent_start", () => this.handOver());
  }

  add(steer: Steer): void {
    this.waiting.push(steer);
    // A turn_end handler makes pi copy the session after each turn, so it is set only while needed.
    this.stopListening ??= this.pi.on("turn_end", ({ outcome }) => {
      if (outcome === "completed") this.handOver();
    });
    this.offer();
  }

  /** For a child that only waits for its own background runs, in a call or after its answer. */
  takeNext(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal.aborted) return;
      this.takers.add(resolve);
      signal.addEventListener("abort", () => this.takers.delete(resolve));
      this.offer();
    });
  }

  private offer(): void {
    if (this.takers.size === 0 || this.waiting.length === 0) return;
    this.handOver();
    for (const take of this.takers) take();
    this.takers.clear();
  }

  /** All that waits goes in as one message, since pi takes only one a turn. */
  private handOver(): void {
    this.stopListening?.();
    this.stopListening = undefined;
    const steers = this.waiting.splice(0);
    if (steers.length === 0) return;

    const content = steers.map(({ text }) => text).join("\n\n");
    const details = { ids: steers.flatMap(({ id }) => id ?? []) };
    const message = { customType: STEER_TYPE, content, details, display: true };
    this.pi.sendMessage(message, { deliverAs: "steer" });
  }
}
