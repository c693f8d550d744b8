// Lands finished changes, each on a tree that has passed the checks of all that land with it.
//
// It works in rounds. A round starts from a snapshot, merges a batch onto that, checks the result
// and lands it. If more checks may run at once, further batches are stacked on top of the first. A
// round ends when nothing is left of its stack, or when a failure or an edit has made that void.

import { setTimeout as sleep } from "node:timers/promises";
import type { Tree } from "../git/shadow-repository.ts";
import { count } from "../text/format.ts";
import { Batcher } from "./batcher.ts";
import type { Change, Merged, Outcome, Target } from "./change.ts";
import type { Checked, CheckSlots } from "./check-slots.ts";
import { Conflict } from "./swap.ts";
import { type Entry, WaitingLine } from "./waiting-line.ts";

/** How often a change starts over because the user went on changing the tree. */
const MOST_REPEATS = 2;
/** A check waits this share of its own length for runs that are about to finish. */
const GATHER_SHARE = 1 / 4;

interface Batch<Item extends Change> {
  entries: Entry<Item>[];
  merges: Merged<Item>[];
  /** The last entry. Its checkout runs the check. */
  host: Entry<Item>;
  base: Tree;
  tree: Tree;
  isChecked: boolean;
  cancel: AbortController;
  /** Never rejects. */
  checked: Promise<Checked>;
}

interface Round<Item extends Change> {
  /** The ignored files that its snapshots take in. */
  files: string[];
  /** What the target is known to hold. */
  landed: Tree;
  stack: Batch<Item>[];
  /** They conflict with a change that has not landed yet. */
  deferred: Set<Entry<Item>>;
  isLocked: boolean;
}

export class MergeQueue<Item extends Change> {
  private readonly line = new WaitingLine<Item>();
  private readonly batcher = new Batcher<Item>();
  /** The runs that will submit a change. */
  private readonly expected = new Set<string>();
  private news = Promise.withResolvers<void>();
  /** Aborts when no change is left. */
  private emptied = new AbortController();
  private isDraining = false;
  private lastFailure: (Checked & { host: Entry<Item>; tree: Tree }) | undefined;
  private gatherMs: number;

  constructor(
    private readonly target: Target<Item>,
    private readonly slots: CheckSlots,
    /** How long the first check waits for other runs, and a tenth of the most that any does. */
    private readonly firstGatherMs: number,
  ) {
    this.gatherMs = firstGatherMs;
  }

  /** Call when a run begins. Returns the function to call when it ends. */
  expect(key: string): () => void {
    this.expected.add(key);
    return () => {
      this.expected.delete(key);
      this.line.release(key);
      this.announce();
    };
  }

  /** Rejects if the change cannot be put in. The target is then untouched. */
  async submit(change: Item): Promise<Outcome<Item>> {
    const entry = this.line.add(change);
    const withdraw = (): void => this.settle(entry, { kind: "withdrawn" });
    change.signal.addEventListener("abort", withdraw);
    if (change.signal.aborted) withdraw();
    change.onWait("waits to land, behind a check");
    this.announce();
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
      const news = this.news.promise;
      if (!(await this.takeRound())) await news;
    }
    this.isDraining = false;
  }

  /** Runs of one call finish close together, and those that miss a check wait for the whole of it. */
  private async gather(): Promise<void> {
    for (;;) {
      const ready = this.ready().filter(({ change }) => change.commands.length > 0);
      const times = ready.map(({ arrivedAt }) => arrivedAt);
      const until =
        Math.min(Math.max(...times), Math.min(...times) + this.gatherMs) + this.gatherMs;
      const waitMs = until - performance.now();
      if (waitMs <= 0 || this.line.entries.length >= this.expected.size) return;

      for (const { change } of ready)
        change.onWait("waits to land, for other runs to share a check");
      await Promise.race([this.news.promise, sleep(waitMs)]);
    }
  }

  /** Resolves to false if every change has to wait for some run. */
  private async takeRound(): Promise<boolean> {
    const ready = this.ready();
    if (ready.length === 0) return this.line.entries.length === 0;

    // After one repeat other pis have to wait, or two busy ones could overtake each other for ever.
    const isLocked = ready.some(({ overtaken }) => overtaken > 0);
    this.emptied = new AbortController();
    try {
      const round = (): Promise<boolean> => this.round(ready, isLocked);
      return await (isLocked ? this.target.exclusively(round, this.emptied.signal) : round());
    } catch (error) {
      for (const entry of ready) this.fail(entry, error);
      return true;
    }
  }

  private async round(ready: Entry<Item>[], isLocked: boolean): Promise<boolean> {
    const files = [...new Set(ready.flatMap(({ change }) => change.files))];
    const landed = await this.target.snapshot(files);
    const round: Round<Item> = { files, landed, stack: [], deferred: new Set(), isLocked };
    const { stack } = round;

    try {
      for (;;) {
        const news = this.news.promise;
        await this.fillStack(round);
        const [bottom] = stack;
        if (!bottom) return ready.some((entry) => !this.line.has(entry));

        const checked = await Promise.race([bottom.checked, news]);
        if (!bottom.entries.every((entry) => this.line.has(entry))) return true;
        if (!checked) continue;

        if (checked.verdict.kind !== "passed") this.blame(bottom, checked);
        if (checked.verdict.kind !== "passed" || !(await this.land(bottom, round))) return true;
        round.landed = bottom.tree;
        stack.shift();
        if (stack.length === 0) return true;
      }
    } finally {
      for (const { cancel } of stack) cancel.abort();
      await Promise.all(stack.map(({ checked }) => checked));
    }
  }

  private async fillStack(round: Round<Item>): Promise<void> {
    const { stack, deferred } = round;
    while (stack.length < this.slots.limit()) {
      const underWay = stack.flatMap(({ entries }) => entries);
      const isRivalOf = ({ change: { race } }: Entry<Item>): boolean =>
        race !== undefined && underWay.some(({ change }) => change.race === race);
      const free = this.ready().filter(
        (entry) => !underWay.includes(entry) && !deferred.has(entry) && !isRivalOf(entry),
      );
      const chosen = this.batcher.choose(
        free.map(({ change }) => change),
        this.slots.limit(),
      );
      if (chosen.length === 0) return;

      // One that will land whatever the user edits must not take along one that still has repeats.
      const wanted = free.filter(({ change }) => chosen.includes(change));
      const onLastTry = wanted.filter(({ overtaken }) => overtaken >= MOST_REPEATS);
      const entries = onLastTry.length > 0 ? onLastTry : wanted;
      const batch = await this.mergeBatch(entries, underWay, round);
      if (batch) stack.push(batch);
    }
  }

  /** Starts the check of those that merge. Each of the others is settled or deferred. */
  private async mergeBatch(
    chosen: Entry<Item>[],
    underWay: Entry<Item>[],
    round: Round<Item>,
  ): Promise<Batch<Item> | undefined> {
    const base = round.stack.at(-1)?.tree ?? round.landed;
    const entries: Entry<Item>[] = [];
    const merges: Merged<Item>[] = [];
    let tree = base;

    for (const entry of chosen) {
      const { change } = entry;
      try {
        // One before it in this very batch may just have been handed a conflict.
        if (this.isRefused(entry) || this.line.blockerOf(entry)) continue;
        const to = await this.target.merge(change, tree);
        if (to === undefined)
          await this.handOverConflict(entry, tree, [...underWay, ...entries], round);
        if (to === undefined) continue;
        entries.push(entry);
        merges.push({ change, from: tree, to });
        tree = to;
      } catch (error) {
        this.fail(entry, error);
      }
    }

    const host = entries.at(-1);
    if (!host) return undefined;
    const batch = { entries, merges, host, base, tree, cancel: new AbortController() };
    const isChecked = host.change.commands.length > 0;
    const passed: Checked = { verdict: { kind: "passed" }, hadCompany: false };
    const checked = isChecked ? this.check(batch) : Promise.resolve(passed);
    host.inUse = checked;
    return { ...batch, isChecked, checked };
  }

  private async handOverConflict(
    entry: Entry<Item>,
    triedOn: Tree,
    underWay: Entry<Item>[],
    { landed, deferred }: Round<Item>,
  ): Promise<void> {
    deferred.add(entry);
    if (this.line.isBehindOverlap(entry, underWay)) return;
    if (triedOn !== landed && (await this.target.merge(entry.change, landed)) !== undefined) return;
    if (!this.line.has(entry)) return;
    this.line.reserve(entry);
    this.settle(entry, { kind: "conflict", base: landed });
  }

  private async check(batch: Omit<Batch<Item>, "checked" | "isChecked">): Promise<Checked> {
    const { entries, host, tree, cancel } = batch;
    const { lastFailure } = this;
    // The last suspect left makes the very tree that has failed in its checkout.
    const isKnown = entries.length === 1 && lastFailure?.host === host && lastFailure.tree === tree;
    if (isKnown && !host.needsQuiet) return lastFailure;

    const changes = entries.map(({ change }) => change);
    const limits = changes.map(({ timeoutMs }) => timeoutMs).filter(Boolean);
    const signal = AbortSignal.any([cancel.signal, ...changes.map((change) => change.signal)]);
    const request = {
      tree,
      commands: host.change.commands,
      timeoutMs: limits.length > 0 ? Math.min(...limits) : 0,
      signal,
    };
    const run = async (): ReturnType<Change["check"]> => {
      for (const change of changes) {
        change.onCheck();
        change.onWait(describeCheck(changes, host.change));
      }
      const began = performance.now();
      const verdict = await host.change.check(request);
      const share = (performance.now() - began) * GATHER_SHARE;
      if (verdict.kind === "passed") this.gatherMs = Math.min(share, 10 * this.firstGatherMs);
      return verdict;
    };

    return this.slots.run(run, { signal, mustBeAlone: host.needsQuiet }).catch((error) => {
      this.fail(host, error);
      return { verdict: { kind: "stopped" }, hadCompany: false };
    });
  }

  private blame({ entries, host, base, tree }: Batch<Item>, checked: Checked): void {
    const { verdict, hadCompany } = checked;
    if (entries.length > 1) {
      this.lastFailure = verdict.kind === "failed" ? { ...checked, host, tree } : undefined;
      this.batcher.noteFailure(
        entries.map(({ change }) => change),
        verdict,
      );
    } else if (hadCompany) {
      host.needsQuiet = true;
      this.batcher.singleOut(host.change);
    } else {
      this.settle(host, { kind: "rejected", base, verdict });
    }
  }

  /** Resolves to whether the target now holds the batch's tree. */
  private async land(batch: Batch<Item>, { files, isLocked }: Round<Item>): Promise<boolean> {
    const { entries, host } = batch;
    const signal = AbortSignal.any(entries.map(({ change }) => change.signal));
    let isLanded = false;

    const putIn = async (): Promise<boolean> => {
      const now = batch.isChecked ? await this.target.snapshot(files) : batch.base;
      if (entries.filter((entry) => this.isRefused(entry)).length > 0) return false;
      const outranCheck = now !== batch.base;
      const merges = outranCheck ? await this.mergeAgain(entries, now) : batch.merges;
      if (!merges) return false;

      await this.target.land(merges, signal, () => {
        isLanded = true;
        for (const entry of entries)
          this.settle(entry, { kind: "landed", checkedIn: host.change, outranCheck });
        for (const { change } of entries) change.onLanded();
      });
      return !outranCheck;
    };

    const landing = (isLocked ? putIn() : this.target.exclusively(putIn, signal)).catch((error) => {
      if (!isLanded && !signal.aborted) this.afterFailedLanding(entries, error);
      return false;
    });
    for (const entry of entries) entry.inUse = landing;
    return landing;
  }

  /** For a tree that has changed under a check. Undefined if the batch has to start over. */
  private async mergeAgain(entries: Entry<Item>[], now: Tree): Promise<Merged<Item>[] | undefined> {
    for (const entry of entries) entry.overtaken++;
    if (entries.every(({ overtaken }) => overtaken <= MOST_REPEATS)) return undefined;

    const merges: Merged<Item>[] = [];
    for (const { change } of entries) {
      const from = merges.at(-1)?.to ?? now;
      const to = await this.target.merge(change, from);
      if (to === undefined) return undefined;
      merges.push({ change, from, to });
    }
    return merges;
  }

  private afterFailedLanding(entries: Entry<Item>[], error: unknown): void {
    const [only, ...others] = entries;
    // Somebody may have saved one of its files in that very moment.
    const mayRepeat = only && error instanceof Conflict && only.overtaken++ < MOST_REPEATS;
    if (others.length > 0) this.batcher.noteFailure(entries.map(({ change }) => change));
    else if (only && !mayRepeat) this.fail(only, error);
  }

  /** Those that need not wait for a run that resolves a conflict. The others are told that they do. */
  private ready(): Entry<Item>[] {
    return this.line.entries.filter((entry) => {
      const blocker = this.line.blockerOf(entry);
      if (blocker) entry.change.onWait(`waits to land, for ${blocker} to resolve a conflict`);
      return !blocker;
    });
  }

  private isRefused(entry: Entry<Item>): boolean {
    const reason = this.target.refusal(entry.change);
    if (reason !== undefined) this.settle(entry, { kind: "refused", reason });
    return reason !== undefined;
  }

  private settle(entry: Entry<Item>, outcome: Outcome<Item>): void {
    const isJudged = outcome.kind === "landed" || outcome.kind === "rejected";
    entry.outcome.resolve(outcome);
    this.leave(entry, isJudged ? outcome.kind === "rejected" : undefined);
  }

  private fail(entry: Entry<Item>, error: unknown): void {
    entry.outcome.reject(error);
    this.leave(entry);
  }

  private leave(entry: Entry<Item>, wasAtFault?: boolean): void {
    if (!this.line.has(entry)) return;
    this.line.remove(entry);
    this.batcher.noteLeft(entry.change, wasAtFault);
    if (this.line.entries.length === 0) this.emptied.abort();
    this.announce();
  }

  /** Wakes whatever waits for the line to change. */
  private announce(): void {
    this.news.resolve();
    this.news = Promise.withResolvers();
  }
}

function describeCheck(changes: Change[], host: Change): string {
  return changes.length === 1
    ? "is being checked"
    : `waits to land, for a check of ${count(changes.length, "change")} in ${host.id}`;
}
