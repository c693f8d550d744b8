// What is going on in the parent's present turn, beyond its messages.

import type { Link } from "./link.ts";

/** pi has no event for a message that has joined its queue. */
const QUEUE_POLL_MS = 100;

export class Turn {
  private readonly scripts = new Map<string, string[]>();
  private unreadSteers = 0;
  private steered = new AbortController();

  constructor(private readonly link: Link) {}

  /** The tool calls that this one was made from, innermost first. The model's own calls have none. */
  scriptsAbove(callId: string): string[] {
    return this.scripts.get(callId) ?? [];
  }

  noteCall(id: string, parentId: string | undefined): void {
    if (parentId !== undefined) this.scripts.set(id, [parentId, ...this.scriptsAbove(parentId)]);
  }

  /** A message for the model that is to be read as soon as its tool calls end. */
  noteSteer(): void {
    this.unreadSteers++;
  }

  noteMessageRead(): void {
    this.unreadSteers = Math.max(0, this.unreadSteers - 1);
  }

  noteEnd(): void {
    this.scripts.clear();
    this.unreadSteers = 0;
  }

  /** Gives `work` a signal that aborts once such a message, or one from a child's parent, waits for it to end. */
  async untilSteered<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const { signal } = this.steered;
    const over = new AbortController();
    void this.link.inherited?.takeSteering(over.signal).then(() => this.endWaits());
    const timer = setInterval(() => {
      // Another extension may have taken the message, or the user may have taken it back.
      if (this.unreadSteers > 0 && this.link.ctx.hasPendingMessages()) this.endWaits();
    }, QUEUE_POLL_MS);

    try {
      return await work(signal);
    } finally {
      clearInterval(timer);
      over.abort();
    }
  }

  private endWaits(): void {
    this.steered.abort();
    this.steered = new AbortController();
  }
}
