// Lands finished changes, each on a tree that has passed the checks of all that land with it.

import { setTimeout as sleep } from "node:timers/promises";
import { BatchChecker } from "./batch-checker.ts";
import { Batcher } from "./batcher.ts";
import type { Change, LandingOutcome, Target } from "./change.ts";
import type { CheckSlots } from "./check-slots.ts";
import { Cycle } from "./cycle.ts";
import { type Entry, WaitingLine } from "./waiting-line.ts";

/** A check waits this share of its own length for the next run that is about to finish. */
const GATHER_SHARE = 1 / 4;
const BEHIND = "waits to land, behind a check";

export class MergeQueue<Item extends Change> {
  private readonly batcher = new Batcher<Item>();
  private readonly line = new WaitingLine<Item>((change, wasAtFault) =>
    this.batcher.noteLeft(change, wasAtFault),
  );
  private readonly checker: BatchChecker<Item>;
  /** The runs that will submit a change. */
  private readonly expected = new Set<string>();
  private isDraining = false;

  constructor(
    private readonly target: Target<Item>,
    slots: CheckSlots,
    /** How long the first check waits for the next run, and a tenth of the most that any does. */
    private readonly firstGatherMs: number,
  ) {
    this.checker = new BatchChecker(this.line, this.batcher, slots);
  }

  /** Call when a run begins. Returns the function to call when it ends. */
  expect(key: string): () => void {
    this.expected.add(key);
    return () => {
      this.expected.delete(key);
      this.line.release(key);
    };
  }

  /** Call when a change goes back to its child, and so will not return from a review. */
  sendBack(key: string): void {
    this.line.endReview(key);
  }

  /** Rejects if the change cannot be put in. The target is then untouched. */
  async submit(change: Item): Promise<LandingOutcome<Item>> {
    const entry = this.line.add(change);
    const withdraw = (): void => this.line.settle(entry, { kind: "withdrawn" });
    change.signal.addEventListener("abort", withdraw);
    if (change.signal.aborted) withdraw();
    change.onWait(BEHIND);
    void this.drain();

    try {
      return await entry.outcome.promise;
    } finally {
      change.signal.removeEventListener("abort", withdraw);
      await entry.inUse;
    }
  }

  private async drain(): Promise<void> {
    if (this.isDraining) return;
    this.isDraining = true;
    while (this.line.entries.length > 0) {
      await this.gather();
      const news = this.line.news;
      if (!(await this.runCycle())) await news;
    }
    this.isDraining = false;
  }

  private async gather(): Promise<void> {
    for (;;) {
      const ready = this.line.ready().filter(({ change }) => change.commands.length > 0);
      // A run that comes late has its check stacked on those under way.
      const canStack = this.checker.slots.limit(true) > 1;
      if (canStack && ready.every(({ change }) => change.isRemote)) return;

      const waitMs =
        Math.max(this.arrivalsDueAt(ready), this.reviewsDueAt(ready)) - performance.now();
      if (waitMs <= 0 || this.line.entries.length >= this.expected.size) return;

      for (const { change } of ready)
        change.onWait("waits to land, for other runs to share a check");
      // A timer that was left running would keep pi from exiting.
      const timer = new AbortController();
      await Promise.race([this.line.news, sleep(waitMs, undefined, { signal: timer.signal })]);
      timer.abort();
    }
  }

  /** Runs of one call finish close together, and those that miss a check wait for the whole of it. */
  private arrivalsDueAt(ready: Entry<Item>[]): number {
    if (ready.some(({ change }) => change.passedOn)) return 0;
    const times = ready.map(({ arrivedAt }) => arrivedAt);
    return Math.min(Math.max(...times), Math.min(...times) + this.gatherMs) + this.gatherMs;
  }

  /**
   * Changes that come back from their reviews together land without another check. That is worth a
   * wait as long as the check, though only to changes that are reviewed themselves.
   */
  private reviewsDueAt(ready: Entry<Item>[]): number {
    const areReviewed = ready.every(({ change }) => change.isTrial || change.passedOn);
    if (ready.length === 0 || !areReviewed) return 0;
    return Math.max(...this.line.inReview.values()) + (this.checker.lastPassMs ?? 0);
  }

  /** Resolves to false if every change has to wait for some run. */
  private async runCycle(): Promise<boolean> {
    for (const { change } of this.line.entries) change.onWait(BEHIND);
    const ready = this.line.ready();
    if (ready.length === 0) return this.line.entries.length === 0;

    // After one repeat other pis have to wait, or two busy ones could overtake each other for ever.
    const isLocked = ready.some(({ overtaken }) => overtaken > 0);
    try {
      const cycle = (): Promise<boolean> =>
        new Cycle(this.target, this.line, this.batcher, this.checker, isLocked).run(ready);
      return await (isLocked ? this.target.exclusively(cycle, this.line.emptied) : cycle());
    } catch (error) {
      for (const entry of ready) this.line.fail(entry, error);
      return true;
    }
  }

  private get gatherMs(): number {
    const { lastPassMs } = this.checker;
    const { firstGatherMs } = this;
    return lastPassMs ? Math.min(lastPassMs * GATHER_SHARE, 10 * firstGatherMs) : firstGatherMs;
  }
}
