// The order of the changes in the merge queue, and the places of those that resolve a conflict.

import type { Change, LandingOutcome } from "./change.ts";

export interface Entry<Item extends Change> {
  change: Item;
  place: number;
  arrivedAt: number;
  /** How often the tree changed while it was being checked or put in. */
  overtaken: number;
  /** Its last check failed beside another, so the next one runs with no other. */
  needsQuiet: boolean;
  /** Its run may not go on before this: its checkout is in use, or its files are being put in. */
  inUse?: Promise<unknown>;
  outcome: PromiseWithResolvers<LandingOutcome<Item>>;
}

/** A run that was handed a conflict. What touches its files waits, or the resolution would go stale. */
interface Reservation extends Pick<Change, "id" | "files"> {
  place: number;
}

function overlap(one: Pick<Change, "files">, other: Pick<Change, "files">): boolean {
  const files = new Set(one.files);
  return other.files.some((file) => files.has(file));
}

export class WaitingLine<Item extends Change> {
  entries: Entry<Item>[] = [];
  /** By key: when each change that is in review passed its trial. */
  readonly inReview = new Map<string, number>();
  private readonly reservations = new Map<string, Reservation>();
  private lastPlace = 0;
  private nextNews = Promise.withResolvers<void>();
  private emptying = new AbortController();

  /** `wasAtFault` is unset for a change that leaves without a verdict. */
  constructor(private readonly onLeft: (change: Item, wasAtFault?: boolean) => void) {}

  /** Resolves when the line or a reservation next changes. */
  get news(): Promise<void> {
    return this.nextNews.promise;
  }

  /** Aborts when no change is left. */
  get emptied(): AbortSignal {
    return this.emptying.signal;
  }

  add(change: Item): Entry<Item> {
    this.inReview.delete(change.key);
    const entry = {
      change,
      place: this.reservations.get(change.key)?.place ?? ++this.lastPlace,
      arrivedAt: performance.now(),
      overtaken: 0,
      needsQuiet: false,
      outcome: Promise.withResolvers<LandingOutcome<Item>>(),
    };
    this.entries = [...this.entries, entry].sort((one, other) => one.place - other.place);
    this.announce();
    return entry;
  }

  has(entry: Entry<Item>): boolean {
    return this.entries.includes(entry);
  }

  /** Those that need not wait for a run that resolves a conflict. The others are told that they do. */
  ready(): Entry<Item>[] {
    return this.entries.filter((entry) => {
      const blocker = this.blockerOf(entry);
      if (blocker) entry.change.onWait(`waits to land, for ${blocker} to resolve a conflict`);
      return !blocker;
    });
  }

  settle(entry: Entry<Item>, outcome: LandingOutcome<Item>): void {
    const isJudged = ["landed", "passed", "rejected"].includes(outcome.kind);
    if (outcome.kind === "passed") this.inReview.set(entry.change.key, performance.now());
    entry.outcome.resolve(outcome);
    this.remove(entry, isJudged ? outcome.kind === "rejected" : undefined);
  }

  fail(entry: Entry<Item>, error: unknown): void {
    entry.outcome.reject(error);
    this.remove(entry);
  }

  reserve({ change: { key, id, files }, place }: Entry<Item>): void {
    this.reservations.set(key, { id, files, place });
  }

  release(key: string): void {
    this.reservations.delete(key);
    this.endReview(key);
  }

  endReview(key: string): void {
    this.inReview.delete(key);
    this.announce();
  }

  /** The id of the run that this one has to wait for, if any. */
  blockerOf({ change, place }: Entry<Item>): string | undefined {
    return [...this.reservations.values()].find(
      (other) => other.place < place && overlap(other, change),
    )?.id;
  }

  /** Whether a change that may land first touches its files. A conflict is handed over only after that. */
  isBehindOverlap(entry: Entry<Item>, underWay: Entry<Item>[]): boolean {
    const ahead = [...underWay, ...this.entries.filter(({ place }) => place < entry.place)];
    return ahead.some(({ change }) => overlap(change, entry.change));
  }

  private remove(entry: Entry<Item>, wasAtFault?: boolean): void {
    if (!this.has(entry)) return;
    this.entries = this.entries.filter((other) => other !== entry);
    this.onLeft(entry.change, wasAtFault);
    if (this.entries.length === 0) {
      this.emptying.abort();
      this.emptying = new AbortController();
    }
    this.announce();
  }

  private announce(): void {
    this.nextNews.resolve();
    this.nextNews = Promise.withResolvers();
  }
}
