import { CheckoutPool } from "../checkout/checkout-pool.ts";
import type { Original } from "../checkout/working-copy.ts";
import { operationsUnderWay } from "../git/operations.ts";
import type { Repository } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { Snapshotter } from "../git/snapshot.ts";
import { type Landing, land } from "../landing/landing.ts";
import { withTreeLock } from "../landing/lock.ts";
import { Mutex } from "../util/mutex.ts";
import { Branch } from "./branch.ts";
import type { Destination } from "./destination.ts";
import { Timeline } from "./timeline.ts";

/** All that one session has for one of the user's working trees. */
export class WorkingTree implements Destination {
  readonly isStrict = false;
  private readonly snapshots: Snapshotter;
  readonly timeline: Timeline;
  private readonly landings = new Mutex();
  private readonly swaps = new Mutex();
  private readonly branches = new Map<string, Branch>();
  private warming: Promise<unknown> | undefined;
  private pool: CheckoutPool | undefined;

  constructor(
    readonly repository: Repository,
    readonly shadow: ShadowRepository,
    private readonly mendCrashes: () => Promise<unknown>,
  ) {
    this.snapshots = new Snapshotter(shadow, repository.root);
    this.timeline = new Timeline(shadow, repository.root);
  }

  /** The first caller says what they are copies of. */
  checkouts(original: Original): CheckoutPool {
    this.pool ??= new CheckoutPool(this, original);
    return this.pool;
  }

  /** A branch of its repository, as another place where changes can land. */
  branch(name: string): Branch {
    const { repository, shadow, branches, mendCrashes } = this;
    const branch = branches.get(name) ?? new Branch(repository, shadow, name, mendCrashes);
    branches.set(name, branch);
    return branch;
  }

  exclusively<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const options = { signal, afterCrash: this.mendCrashes };
    return this.landings.run(() => withTreeLock(this.repository.root, options, work), signal);
  }

  /** Waits for this pi's landings and looks. Another pi may hold the tree's lock for a long check. */
  async close(): Promise<void> {
    await this.pool?.close();
    for (const branch of this.branches.values()) await branch.close();
    await this.landings.run(() => Promise.all([this.timeline.rest(), this.warming]));
  }

  /** The first snapshot reads every file. Taken while a child works, it does not hold up the landing. */
  warmUp(): void {
    this.warming ??= this.snapshots.take().catch(() => {});
  }

  /** For a snapshot, which must not catch half of a landing, and need not wait for a check. */
  betweenSwaps<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.swaps.run(work);
  }

  async snapshot(files: string[]): Promise<Tree> {
    return (await this.betweenSwaps(() => this.snapshots.take(undefined, files))).tree;
  }

  refusal(askedForAt: number): string | undefined {
    const begun = operationsUnderWay(this.repository).find(({ since }) => since > askedForAt);
    return begun && `the user has begun a ${begun.name} since the run was asked for`;
  }

  async land(landing: Landing): Promise<void> {
    const names = (await this.shadow.compare(landing.from, landing.to)).map(({ name }) => name);
    const act = this.timeline.begin(landing, Date.now());
    act.names = names;
    await this.betweenSwaps(() => land(this.shadow, this.repository, landing)).finally(() =>
      this.timeline.end(act),
    );
  }
}
