// Knows who is about to give each result to the parent, so that it is given exactly once.

import type { Conversation } from "../host/conversation.ts";
import { isLive, resultsInEntry, runKey } from "../protocol/result.ts";
import type { Registry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";

const SKIP_WORD = "ANNOUNCE_SKIP";

function asksForNoPush({ record }: Run): boolean {
  return record.status === "completed" && record.output.trim() === SKIP_WORD;
}

/** A result that went to a script has arrived only once that script has ended well. */
type Handing = "returned" | "pushed" | { scripts: string[] };

export class Ledger {
  /** Runs that a tool call or a chain is waiting on. While one is, the result is not pushed. */
  private readonly claims = new Map<Run, number>();
  /** Runs whose results are pushed with the rest of their job. A question does not wait for that. */
  private readonly grouped = new Set<Run>();
  /** Handed to pi, but not yet known to be in its transcript. */
  private readonly handed = new Map<Run, Handing>();
  /** What the model has been given since the parent was last idle. */
  private readonly seenThisTurn = new Set<Run>();
  private entriesSeen = 0;

  constructor(
    private readonly conversation: Conversation,
    private readonly registry: Registry,
  ) {}

  /** Returns the function that gives the claim up. */
  claim(runs: Run[]): () => void {
    const claimed = [...runs];
    const change = (by: number): void => {
      for (const run of claimed) {
        const claims = (this.claims.get(run) ?? 0) + by;
        if (claims > 0) this.claims.set(run, claims);
        else this.claims.delete(run);
      }
    };
    change(1);
    return () => change(-1);
  }

  /** Keeps these results back until `done`. */
  async group(runs: Run[], done: Promise<unknown>): Promise<void> {
    for (const run of runs) this.grouped.add(run);
    await done;
    for (const run of runs) this.grouped.delete(run);
  }

  isOwed(run: Run): boolean {
    return run.record.delivery === "owed" && !this.handed.has(run);
  }

  /** Owed, and nobody is waiting to give it. */
  isOpen(run: Run): boolean {
    const waitsForOthers = this.grouped.has(run) && run.record.status !== "needs_input";
    return this.isOwed(run) && !this.claims.has(run) && !waitsForOthers;
  }

  hand(runs: Run[], how: Handing): void {
    for (const run of runs) {
      this.handed.set(run, how);
      if (typeof how === "string") this.seenThisTurn.add(run);
    }
  }

  wasJustSeen(run: Run): boolean {
    return this.seenThisTurn.has(run);
  }

  /** Call when any tool call ends. */
  onCallEnd(callId: string, isError: boolean): void {
    for (const [run, how] of this.handed) {
      if (typeof how === "string" || !how.scripts.includes(callId)) continue;
      if (isError) this.handed.delete(run);
      else if (callId === how.scripts.at(-1)) this.handed.set(run, "returned");
    }
  }

  /** Results that wait until the user returns to the branch that asked for them. */
  onOtherBranches(): Run[] {
    return this.unattended().filter((run) => !asksForNoPush(run) && this.isAstray(run));
  }

  /** The runs that have not ended yet. */
  unfinished(): Run[] {
    return this.registry.loaded().filter((run) => run.live);
  }

  /** The results to push: ended, and nobody has given them or is about to. */
  due(): Run[] {
    return this.unattended().filter((run) => !asksForNoPush(run) && !this.isAstray(run));
  }

  /** Settles the results that would be due, but asked not to be pushed. */
  skipSilent(): void {
    for (const run of this.unattended().filter(asksForNoPush)) this.settle(run, "skipped");
  }

  /** The run owes nothing any more. */
  settle(run: Run, delivery: "delivered" | "skipped"): void {
    run.apply({ type: "settle", delivery, at: Date.now() });
  }

  /**
   * Records deliveries. The proof of a push is its entry in the parent's transcript, and once the
   * parent is idle, a push without proof is due again. A tool's return needs no proof.
   */
  reconcile(parentIsIdle: boolean): void {
    const entries = this.conversation.entries();
    const results = entries.slice(this.entriesSeen).flatMap(resultsInEntry);
    const proven = new Set(results.filter((result) => !isLive(result)).map(runKey));
    this.entriesSeen = entries.length;
    if (parentIsIdle) this.seenThisTurn.clear();
    for (const run of this.registry.loaded()) {
      if (run.record.delivery !== "owed" || run.live) continue;
      const arrived = proven.has(runKey(run.record)) || this.handed.get(run) === "returned";
      if (arrived) this.settle(run, "delivered");
    }
    for (const run of this.handed.keys()) {
      if (parentIsIdle || run.record.delivery !== "owed") this.handed.delete(run);
    }
  }

  get awaitsProof(): boolean {
    return this.handed.size > 0;
  }

  private isAstray({ record }: Run): boolean {
    return this.conversation.isOnAnotherBranch(record.askedAt);
  }

  private unattended(): Run[] {
    return this.registry.loaded().filter((run) => !run.live && this.isOpen(run));
  }
}
