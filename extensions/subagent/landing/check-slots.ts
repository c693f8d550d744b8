// Holds the checks of a pi's isolated runs to `maxChecks` at once, first come, first served.

import { untilAborted } from "../util/abort.ts";
import type { CheckVerdict } from "./change.ts";

export interface Checked {
  verdict: CheckVerdict;
  /** Another check ran at the same time, and may have taken a port or a database from this one. */
  hadCompany: boolean;
}

interface Request {
  mustBeAlone: boolean;
  hadCompany: boolean;
  start(): void;
}

export class CheckSlots {
  private readonly running = new Set<Request>();
  private readonly waiting = new Set<Request>();

  constructor(readonly limit: () => number) {}

  async run(
    check: () => Promise<CheckVerdict>,
    { signal, mustBeAlone = false }: { signal: AbortSignal; mustBeAlone?: boolean },
  ): Promise<Checked> {
    const { promise: turn, resolve: start } = Promise.withResolvers<void>();
    const request = { mustBeAlone, hadCompany: false, start };
    this.waiting.add(request);
    this.admit();

    try {
      await untilAborted(turn, signal).catch(() => {});
      const verdict: CheckVerdict = signal.aborted ? { kind: "stopped" } : await check();
      return { verdict, hadCompany: request.hadCompany };
    } finally {
      this.waiting.delete(request);
      this.running.delete(request);
      this.admit();
    }
  }

  /** A failure counts only if no other check can have caused it. */
  async judge(check: () => Promise<CheckVerdict>, signal: AbortSignal): Promise<CheckVerdict> {
    const { verdict, hadCompany } = await this.run(check, { signal });
    const isInDoubt = hadCompany && (verdict.kind === "failed" || verdict.kind === "timed_out");
    return isInDoubt ? (await this.run(check, { signal, mustBeAlone: true })).verdict : verdict;
  }

  private admit(): void {
    const { running, waiting } = this;
    for (const request of waiting) {
      const needsAll = [request, ...running].some(({ mustBeAlone }) => mustBeAlone);
      if (running.size >= (needsAll ? 1 : this.limit())) return;

      waiting.delete(request);
      running.add(request);
      if (running.size > 1) for (const other of running) other.hadCompany = true;
      request.start();
    }
  }
}
