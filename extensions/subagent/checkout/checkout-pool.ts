// The checkouts of one working tree. They serve run after run, as bringing one up to date costs a
// fraction of a new one, and they can be got ready while the model is still writing its call.

import { join } from "node:path";
import { GitActivity } from "../git/git-activity.ts";
import type { Repository } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { Mutex } from "../util/mutex.ts";
import { type Access, accessTo } from "./access.ts";
import { Checkout, forgetSavedWork } from "./checkout.ts";
import { copyRepositories, dropSideWork } from "./git/copy-repositories.ts";
import { type Original, WorkingCopy } from "./working-copy.ts";

/** How often the copy is brought up to date while the user's files keep changing. */
const MOST_PASSES = 4;

export interface CheckoutSource {
  repository: Repository;
  shadow: ShadowRepository;
  /** No landing changes the tree while `work` lasts. */
  betweenSwaps<Result>(work: () => Promise<Result>): Promise<Result>;
}

export class PooledCheckout extends Checkout {
  readonly copy: WorkingCopy;
  /** Set from the moment that a child may boot in it, until its run gives it back. */
  access: Access | undefined;
  /** Called when `access` is set. */
  onReady: (() => void) | undefined;
  private readonly updates = new Mutex();

  constructor(
    private readonly source: CheckoutSource,
    dir: string,
    original: Original,
  ) {
    super(source.shadow, dir, { root: original.root });
    this.copy = new WorkingCopy(original, this.folder, dir, source.shadow);
  }

  /** Does the bulk of the next `refresh` ahead of it. */
  prepare(signal: AbortSignal): Promise<void> {
    return this.updates.run(async () => {
      await this.copy.update(signal);
      // Only the first capture reads every file.
      await (this.isCaptured ? this.openToChild() : this.openAndCapture());
    });
  }

  /** Makes it what the user's tree is now, and resolves to that. */
  refresh(signal: AbortSignal): Promise<Tree> {
    const update = async (): Promise<void> => {
      // A switch of branch can stand still halfway, as while git-lfs downloads a file.
      await new GitActivity(this.source.repository.gitDir).pause(signal);
      await this.copy.update(signal);
    };
    return this.updates.run(async () => {
      // A pass can catch half of a landing or of a switch of branch, and is then repeated.
      for (let pass = 1; pass < MOST_PASSES; pass++) {
        await update();
        if (await this.copy.isCurrent(signal)) return this.openAndCapture();
      }
      await this.source.betweenSwaps(update);
      return this.openAndCapture();
    }, signal);
  }

  override remove(): Promise<void> {
    return this.updates.run(() => super.remove());
  }

  private async openToChild(): Promise<void> {
    const { copy, source } = this;
    await copyRepositories(this, source.repository, copy.nestedRepositories());
    this.access = accessTo(this, copy, source.repository);
    this.onReady?.();
  }

  private async openAndCapture(): Promise<Tree> {
    const { copy } = this;
    const capture = this.captureOnly(copy.listing.files, copy.relocatedFiles());
    const opening = this.openToChild();
    // Nothing may still write here when a failure has the checkout removed.
    await Promise.allSettled([capture, opening]);
    await opening;
    return capture;
  }
}

export class CheckoutPool {
  /** Those that are being got ready come first. */
  private idle: PooledCheckout[] = [];
  private readonly preparing = new WeakMap<PooledCheckout, Promise<unknown>>();
  private readonly closing = new AbortController();
  private made = 0;

  constructor(
    private readonly source: CheckoutSource,
    private readonly original: Original,
  ) {}

  /**
   * Prepares the checkout that the run at this place in the queue will get. Returns the way into it
   * if a child can boot there already, and otherwise calls `onReady` when one can.
   */
  expect(place: number, onReady: () => void): Access | undefined {
    if (this.closing.signal.aborted) return undefined;
    const checkout = this.idle[place] ?? this.create();
    if (!this.idle.includes(checkout)) this.idle.push(checkout);
    checkout.onReady = onReady;

    // The run that takes it tries again, and reports the failure.
    if (!this.preparing.has(checkout))
      this.preparing.set(
        checkout,
        checkout.prepare(this.closing.signal).catch(() => {}),
      );
    return checkout.access;
  }

  take(): PooledCheckout {
    return this.idle.shift() ?? this.create();
  }

  giveBack(checkout: PooledCheckout): void {
    dropSideWork(checkout);
    forgetSavedWork(checkout.dir);
    checkout.access = undefined;
    this.preparing.delete(checkout);
    this.idle.push(checkout);
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all(this.idle.splice(0).map((checkout) => checkout.remove()));
  }

  private create(): PooledCheckout {
    const dir = join(this.source.shadow.dir, `checkout-${++this.made}`);
    return new PooledCheckout(this.source, dir, this.original);
  }
}
