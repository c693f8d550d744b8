// The order of the changes in the merge queue, and the places of those that resolve a conflict.

import type { Change, Outcome } from "./change.ts";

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
  outcome: PromiseWithResolvers<Outcome<Item>>;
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
  private readonly reservations = new Map<string, Reservation>();
  private lastPlace = 0;

  add(change: Item): Entry<Item> {
    const entry = {
      change,
      place: this.reservations.get(change.key)?.place ?? ++this.lastPlace,
      arrivedAt: performance.now(),
      overtaken: 0,
      needsQuiet: false,
      outcome: Promise.withResolvers<Outcome<Item>>(),
    };
    this.entries = [...this.entries, entry].sort((one, other) => one.place - other.place);
    return entry;
  }

  has(entry: Entry<Item>): boolean {
    return this.entries.includes(entry);
  }

  remove(entry: Entry<Item>): void {
    this.entries = this.entries.filter((other) => other !== entry);
  }

  reserve({ change: { key, id, files }, place }: Entry<Item>): void {
    this.reservations.set(key, { id, files, place });
  }

  release(key: string): void {
    this.reservations.delete(key);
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
}
