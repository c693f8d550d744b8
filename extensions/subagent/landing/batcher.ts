// Chooses the changes that are checked together. While checks pass, that is all that wait. A batch
// that fails is halved until the change that fails on its own is found, as bors does it.

import { isDeepStrictEqual } from "node:util";
import { shownName } from "../git/git.ts";
import type { Change, CheckVerdict } from "./change.ts";

/** How many of the latest changes the size of a batch is guessed from. */
const MEMORY = 32;

function mayShareCheck(first: Change, other: Change, batch: Change[]): boolean {
  const isRival = other.race !== undefined && batch.some(({ race }) => race === other.race);
  // Different commands could help or hinder each other, so each list is a check of its own.
  const hasSameCheck =
    isDeepStrictEqual(first.commands, other.commands) &&
    (first.commands.length === 0 || first.environment === other.environment);
  // A tree with a trial in it is not the one that lands.
  return hasSameCheck && !isRival && !first.isTrial === !other.isTrial;
}

/** What has passed its trial goes first. */
function inLandingOrder<Item extends Change>(changes: Item[]): Item[] {
  return changes.toSorted((one, other) => Number(!one.passedOn) - Number(!other.passedOn));
}

/** The first of them, and those that may share its check. */
function batchOf<Item extends Change>(candidates: Item[], most: number): Item[] {
  // A trial that comes after a landing may have the tree that it will land on, and save a check.
  const [first, ...others] = inLandingOrder(candidates);
  if (!first) return [];

  const batch = [first];
  for (const other of others) {
    if (batch.length < most && mayShareCheck(first, other, batch)) batch.push(other);
  }
  return batch;
}

export class Batcher<Item extends Change> {
  /** These have failed together, so at least one of them is at fault. */
  private suspects: Item[] = [];
  /** The rest of a batch whose output named the changes at fault. They go before those, to free their slots. */
  private unnamed: Item[] = [];
  /** These are checked on their own. */
  private readonly singledOut = new WeakSet<Item>();
  /** These have passed on their own, and wait to share the check that lands them. */
  private readonly screened = new WeakSet<Item>();
  /** Whether each of the latest changes was at fault. */
  private readonly faults: boolean[] = [];

  /**
   * A stack of checks finds only its lowest failure. So while failures are frequent, and more changes
   * wait than there are slots, each is first checked on its own, side by side with the others.
   * `queued` are all in the queue, and `free` those of them that are in no check.
   */
  chooseToScreen(queued: Item[], free: Item[], slots: number): Item | undefined {
    const hasFailures =
      this.faults.slice(-2 * slots).includes(true) ||
      (this.suspects.length > 0 && this.suspects.length <= slots);
    if (slots === 1 || !hasFailures) return undefined;

    const plain = free.filter(
      ({ isRemote, isTrial, passedOn }) => isRemote && !isTrial && !passedOn,
    );
    const [next] = plain.filter((change) => !this.screened.has(change));
    const isBatchDue = plain.filter((change) => this.screened.has(change)).length >= slots;
    if (!next || isBatchDue || free.some((change) => this.singledOut.has(change))) return undefined;
    // It only pays if those that pass can then share one check.
    const sharers = queued.filter((other) => mayShareCheck(next, other, [next]));
    return sharers.length > slots ? next : undefined;
  }

  noteScreened(change: Item): void {
    this.screened.add(change);
    this.suspects = this.suspects.filter((other) => other !== change);
  }

  /**
   * `all` that wait are in the queue's order, and so is the batch. `slots` checks can run at once, and
   * `freeSlots` of them are still to be given out.
   */
  choose(all: Item[], slots: number, freeSlots: number): Item[] {
    const single = all.find((change) => this.singledOut.has(change));
    const waiting = all.filter((change) => !this.singledOut.has(change));
    if (single && !waiting.some((change) => this.unnamed.includes(change))) return [single];

    const suspects = waiting.filter((change) => this.suspects.includes(change));
    if (suspects.length > 0)
      return batchOf(suspects, Math.floor(this.suspects.length / (slots + 1)));
    const screened = waiting.filter((change) => this.screened.has(change));
    if (screened.length > 0) return batchOf(screened, screened.length);

    // Other machines add no load here, and smaller batches show at once where a failure lies.
    const batches = waiting.every(({ isRemote }) => isRemote) ? freeSlots : 1;
    return batchOf(waiting, Math.min(this.bestSize(), Math.ceil(waiting.length / batches)));
  }

  noteFailure(batch: Item[], verdict?: CheckVerdict): void {
    // Compilers and tests name the file that is at fault. Unless they name all, that saves the search.
    const output = verdict?.kind === "failed" ? verdict.output : "";
    const named = batch.filter(({ files }) =>
      files.some((file) => output.includes(shownName(file))),
    );
    const isTelling = named.length > 0 && named.length <= batch.length / 2;

    this.suspects = isTelling ? [] : batch;
    this.unnamed = isTelling ? batch.filter((change) => !named.includes(change)) : [];
    if (isTelling) for (const change of named) this.singleOut(change);
  }

  singleOut(change: Item): void {
    this.singledOut.add(change);
  }

  /** `wasAtFault` is unset for a change that leaves without a verdict. */
  noteLeft(change: Item, wasAtFault?: boolean): void {
    // Once the one at fault has left, or may have, nothing is known of the others.
    if (this.suspects.includes(change))
      this.suspects = wasAtFault === false ? this.suspects.filter((other) => other !== change) : [];

    if (wasAtFault === undefined || change.commands.length === 0) return;
    // Smaller batches only pay where the one at fault has to be searched for.
    this.faults.push(wasAtFault && !this.singledOut.has(change));
    if (this.faults.length > MEMORY) this.faults.shift();
  }

  /** A check tells most when it is as likely to pass as to fail. */
  private bestSize(): number {
    const failureRate = this.faults.filter(Boolean).length / MEMORY;
    return Math.round(Math.LN2 / -Math.log1p(-failureRate));
  }
}
