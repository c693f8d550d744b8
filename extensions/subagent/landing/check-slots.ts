// Holds the checks of a pi's isolated runs to `maxChecks` at once, first come, first served.

import { untilAborted } from "../util/abort.ts";
import type { CheckVerdict } from "./change.ts";

const DEFAULT_LIMITS = { here: 1, remote: 4 };
const THIS_MACHINE = "";

export interface Checked {
  verdict: CheckVerdict;
  /** Another check ran on its machine meanwhile, and may have taken a port or a database from it. */
  hadCompany: boolean;
}

/** A remote check calls `onNetwork` once it knows which machine's ports it uses. */
export type Check = (onNetwork: (network: string) => void) => Promise<CheckVerdict>;

interface Needs {
  signal: AbortSignal;
  isRemote: boolean;
  mustBeAlone?: boolean;
}

interface Request extends Needs {
  network?: string;
  hadCompany: boolean;
  start(): void;
}

export class CheckSlots {
  private readonly running = new Set<Request>();
  private readonly waiting = new Set<Request>();

  constructor(private readonly maxChecks: () => number | undefined) {}

  limit(isRemote: boolean): number {
    return this.maxChecks() ?? (isRemote ? DEFAULT_LIMITS.remote : DEFAULT_LIMITS.here);
  }

  async run(check: Check, needs: Needs): Promise<Checked> {
    const { signal } = needs;
    const { promise: turn, resolve: start } = Promise.withResolvers<void>();
    const request: Request = { ...needs, hadCompany: false, start };
    this.waiting.add(request);
    this.admit();

    try {
      await untilAborted(turn, signal).catch(() => {});
      const verdict: CheckVerdict = signal.aborted
        ? { kind: "stopped" }
        : await check((network) => this.place(request, network));
      return { verdict, hadCompany: request.hadCompany };
    } finally {
      this.waiting.delete(request);
      this.running.delete(request);
      this.admit();
    }
  }

  /** A failure counts only if no other check can have caused it. */
  async judge(needs: Needs, check: Check): Promise<CheckVerdict> {
    const { verdict, hadCompany } = await this.run(check, needs);
    const isInDoubt = hadCompany && (verdict.kind === "failed" || verdict.kind === "timed_out");
    return isInDoubt ? (await this.run(check, { ...needs, mustBeAlone: true })).verdict : verdict;
  }

  private admit(): void {
    const { running, waiting } = this;
    for (const request of waiting) {
      if (!this.hasRoomFor(request)) return;
      waiting.delete(request);
      running.add(request);
      if (!request.isRemote) this.place(request, THIS_MACHINE);
      request.start();
    }
  }

  /** The default for remote checks leaves those on this machine at one. */
  private hasRoomFor(request: Request): boolean {
    const running = [...this.running];
    if ([request, ...running].some(({ mustBeAlone }) => mustBeAlone)) return running.length === 0;
    const here = running.filter(({ isRemote }) => !isRemote);
    return (
      running.length < this.limit(true) && (request.isRemote || here.length < this.limit(false))
    );
  }

  private place(request: Request, network: string): void {
    request.network = network;
    const neighbours = [...this.running].filter((other) => other.network === network);
    if (neighbours.length > 1) for (const other of neighbours) other.hadCompany = true;
  }
}
