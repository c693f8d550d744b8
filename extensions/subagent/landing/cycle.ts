// One cycle of the merge queue. It starts from a snapshot, merges a batch onto that, checks the
// result and lands it. If more checks may run at once, further batches are stacked on the first. It
// ends when nothing is left of its stack, or when a failure or an edit has made the stack void.

import type { Tree } from "../git/shadow-repository.ts";
import { type Batch, type BatchChecker, needsCheck } from "./batch-checker.ts";
import type { Batcher } from "./batcher.ts";
import type { Change, Merged, Target } from "./change.ts";
import type { Checked } from "./check-slots.ts";
import { Conflict } from "./swap.ts";
import type { Entry, WaitingLine } from "./waiting-line.ts";

/** How often a change starts over because the user went on changing the tree. */
const MOST_REPEATS = 2;

type Stacked<Item extends Change> = Batch<Item> & {
  checked: Promise<Checked>;
  /** Its one change stays in the queue if it passes, and its failure voids no other check. */
  isScreening: boolean;
};

const isTrial = <Item extends Change>({ host }: Batch<Item>): boolean =>
  host.change.isTrial === true;

const checkedIn = <Item extends Change>(batch: Batch<Item>): Item | undefined =>
  needsCheck(batch) ? batch.host.change : undefined;

export class Cycle<Item extends Change> {
  /** The ignored files that its snapshots take in. */
  private files: string[] = [];
  /** What the target is known to hold. */
  private landed: Tree = "";
  private readonly stack: Stacked<Item>[] = [];
  /** They conflict with a change that has not landed yet. */
  private readonly deferred = new Set<Entry<Item>>();

  constructor(
    private readonly target: Target<Item>,
    private readonly line: WaitingLine<Item>,
    private readonly batcher: Batcher<Item>,
    private readonly checker: BatchChecker<Item>,
    /** The caller holds the target's lock for the whole cycle. */
    private readonly isLocked: boolean,
  ) {}

  /** Resolves to false if nothing could be done with the changes that were `ready`. */
  async run(ready: Entry<Item>[]): Promise<boolean> {
    const { line, stack } = this;
    this.files = [...new Set(ready.flatMap(({ change }) => change.files))];
    this.landed = await this.target.snapshot(this.files);

    try {
      for (;;) {
        const { news } = line;
        await this.fillStack();
        const [bottom] = stack;
        if (!bottom) return ready.some((entry) => !line.has(entry));

        const checked = await Promise.race([bottom.checked, news]);
        if (!bottom.entries.every((entry) => line.has(entry))) return true;
        if (!checked) continue;

        if (checked.verdict.kind === "unreachable") {
          await this.failUnreachable();
          return true;
        }
        if (checked.verdict.kind !== "passed") {
          this.checker.blame(bottom, checked);
          if (!bottom.isScreening) return true;
        } else if (bottom.isScreening) this.batcher.noteScreened(bottom.host.change);
        else if (isTrial(bottom)) this.endTrial(bottom);
        else if (await this.land(bottom)) this.landed = bottom.tree;
        else return true;
        stack.shift();
        if (stack.length === 0) return true;
      }
    } finally {
      for (const { cancel } of stack) cancel.abort();
      await Promise.all(stack.map(({ checked }) => checked));
    }
  }

  private async fillStack(): Promise<void> {
    const { stack, deferred } = this;
    const limit = this.checker.slots.limit(this.line.entries.some(({ change }) => change.isRemote));
    while (stack.length < limit) {
      const underWay = stack.flatMap(({ entries }) => entries);
      const isRivalOf = ({ change: { race } }: Entry<Item>): boolean =>
        race !== undefined && underWay.some(({ change }) => change.race === race);
      const free = this.line
        .ready()
        .filter((entry) => !underWay.includes(entry) && !deferred.has(entry) && !isRivalOf(entry));
      const waiting = free.map(({ change }) => change);
      const queued = this.line.entries.map(({ change }) => change);
      const toScreen = this.batcher.chooseToScreen(queued, waiting, limit);
      const chosen = toScreen
        ? [toScreen]
        : this.batcher.choose(waiting, limit, limit - stack.length);
      if (chosen.length === 0) return;

      // One that will land whatever the user edits must not take along one that still has repeats.
      const wanted = free.filter(({ change }) => chosen.includes(change));
      const onLastTry = wanted.filter(({ overtaken }) => overtaken >= MOST_REPEATS);
      const entries = onLastTry.length > 0 ? onLastTry : wanted;
      const batch = await this.mergeBatch(entries, underWay, toScreen !== undefined);
      if (batch) stack.push(batch);
    }
  }

  /** Starts the check of those that merge. Each of the others is settled or deferred. */
  private async mergeBatch(
    chosen: Entry<Item>[],
    underWay: Entry<Item>[],
    isScreening: boolean,
  ): Promise<Stacked<Item> | undefined> {
    // Nothing is stacked on a trial or a screening, as those do not land.
    const base =
      this.stack.findLast((batch) => !isTrial(batch) && !batch.isScreening)?.tree ?? this.landed;
    const entries: Entry<Item>[] = [];
    const merges: Merged<Item>[] = [];
    let tree = base;

    for (const entry of chosen) {
      const { change } = entry;
      try {
        // One before it in this very batch may just have been handed a conflict.
        if (this.isRefused(entry) || this.line.blockerOf(entry)) continue;
        const to = await this.target.merge(change, tree);
        if (to === undefined) await this.handOverConflict(entry, tree, [...underWay, ...entries]);
        if (to === undefined) continue;
        entries.push(entry);
        merges.push({ change, from: tree, to });
        tree = to;
      } catch (error) {
        this.line.fail(entry, error);
      }
    }

    const host = entries.at(-1);
    if (!host) return undefined;
    const batch = { entries, merges, host, base, tree, cancel: new AbortController() };
    const checked = this.checker.check(batch);
    host.inUse = checked;
    return { ...batch, checked, isScreening };
  }

  private async handOverConflict(
    entry: Entry<Item>,
    triedOn: Tree,
    underWay: Entry<Item>[],
  ): Promise<void> {
    const { landed, deferred } = this;
    deferred.add(entry);
    if (this.line.isBehindOverlap(entry, underWay)) return;
    if (triedOn !== landed && (await this.target.merge(entry.change, landed)) !== undefined) return;
    if (!this.line.has(entry)) return;
    this.line.reserve(entry);
    this.line.settle(entry, { kind: "conflict", base: landed });
  }

  /** That verdict does not depend on the tree, so it holds for the batches further up too. */
  private async failUnreachable(): Promise<void> {
    for (const batch of this.stack) {
      const checked = await batch.checked;
      if (checked.verdict.kind !== "unreachable") return;
      this.checker.blame(batch, checked);
    }
  }

  /** They leave the queue for their reviews. */
  private endTrial(batch: Batch<Item>): void {
    const { base, tree } = batch;
    for (const entry of batch.entries)
      this.line.settle(entry, { kind: "passed", base, tree, checkedIn: checkedIn(batch) });
  }

  /** Resolves to whether the target now holds the batch's tree. */
  private async land(batch: Batch<Item>): Promise<boolean> {
    const { files, isLocked } = this;
    const { entries, host } = batch;
    const signal = AbortSignal.any(entries.map(({ change }) => change.signal));
    let isLanded = false;

    const putIn = async (): Promise<boolean> => {
      const now = host.change.commands.length > 0 ? await this.target.snapshot(files) : batch.base;
      if (entries.filter((entry) => this.isRefused(entry)).length > 0) return false;
      const outranCheck = now !== batch.base;
      const merges = outranCheck ? await this.mergeAgain(entries, now) : batch.merges;
      if (!merges) return false;

      const pass = { checkedIn: checkedIn(batch), outranCheck };
      const onLanded = (): void => {
        isLanded = true;
        for (const entry of entries) this.line.settle(entry, { kind: "landed", ...pass });
        for (const { change } of entries) change.onLanded();
      };
      await this.target.land(merges, signal, onLanded, pass);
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
    if (this.target.isStrict) return undefined;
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
    else if (only && !mayRepeat) this.line.fail(only, error);
  }

  private isRefused(entry: Entry<Item>): boolean {
    const reason = this.target.refusal(entry.change);
    if (reason !== undefined) this.line.settle(entry, { kind: "refused", reason });
    return reason !== undefined;
  }
}
