import { CheckoutPool } from "../checkout/checkout-pool.ts";
import type { Original } from "../checkout/working-copy.ts";
import { mergeOptionsFor } from "../git/merge-attributes.ts";
import type { Repository } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { Snapshotter } from "../git/snapshot.ts";
import { type ChangeSet, findChangeSet, unpack } from "../landing/change-store.ts";
import { type LandedSet, type Landing, land } from "../landing/landing.ts";
import { withTreeLock } from "../landing/lock.ts";
import { Conflict } from "../landing/swap.ts";
import { Refusal } from "../util/errors.ts";
import { Mutex } from "../util/mutex.ts";
import { Timeline } from "./timeline.ts";

export interface Replay {
  tree: Tree;
  steps: LandedSet[];
}

/** All that one session has for one of the user's working trees. */
export class WorkingTree {
  private readonly snapshots: Snapshotter;
  readonly timeline: Timeline;
  private readonly landings = new Mutex();
  private readonly swaps = new Mutex();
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

  /** Nothing else lands in this tree while `work` lasts. */
  exclusively<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const options = { signal, afterCrash: this.mendCrashes };
    return this.landings.run(() => withTreeLock(this.repository.root, options, work), signal);
  }

  /** Waits for this pi's landings and looks. Another pi may hold the tree's lock for a long check. */
  async close(): Promise<void> {
    await this.pool?.close();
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

  /** `files` are taken in even if they are ignored. */
  async snapshot(files: string[]): Promise<Tree> {
    return (await this.betweenSwaps(() => this.snapshots.take(undefined, files))).tree;
  }

  /** Merges stored sets into a tree, or out of it, one after the other. Throws on a conflict. */
  async replay(sets: ChangeSet[], start: Tree, backwards = false): Promise<Replay> {
    const steps: LandedSet[] = [];
    let tree = start;
    for (const set of sets) {
      const { base, result } = await unpack(this.shadow, set, tree, backwards);
      const names = set.files.map(({ name }) => name);
      // A driver such as `union` would keep the very lines that an undo takes out.
      const options = () => mergeOptionsFor(this.repository.root, names, this.shadow.dir);
      const merge = await this.shadow.merge(base, tree, result, backwards ? undefined : options);
      if (merge.conflicts.length > 0) throw new Conflict(merge.conflicts);

      // An undone set stays whole, even if the user had already taken some of it out by hand.
      const sides = backwards ? { base: result, result: base } : { base: tree, result: merge.tree };
      steps.push({
        name: set.name,
        draft: { root: this.repository.root, builtOn: set.builtOn, ...sides },
      });
      tree = merge.tree;
    }
    return { tree, steps };
  }

  /** The caller holds the lock. */
  async land(landing: Landing): Promise<void> {
    const names = (await this.shadow.compare(landing.from, landing.to)).map(({ name }) => name);
    const act = this.timeline.begin(landing, Date.now());
    act.names = names;
    await this.betweenSwaps(() => land(this.shadow, this.repository, landing)).finally(() =>
      this.timeline.end(act),
    );
  }

  /** Applies stored sets to the tree, or takes them out of it. */
  change(sets: ChangeSet[], state: Landing["state"]): Promise<void> {
    return this.exclusively(async () => {
      if (sets.some((set) => findChangeSet(set.name)?.state !== set.state)) {
        throw new Refusal("another command has just changed their state");
      }
      const stray = sets.find(({ root }) => root !== this.repository.root);
      if (stray) throw new Refusal(`${stray.root} is no longer a repository`);

      const touched = sets.flatMap(({ files }) => files.map(({ name }) => name));
      const { tree: from } = await this.snapshots.take(undefined, touched);
      const { tree: to, steps } = await this.replay(sets, from, state === "undone");
      await this.land({ from, to, steps, state });
    });
  }
}
