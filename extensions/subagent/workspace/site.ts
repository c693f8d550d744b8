import { Turns } from "../text/turns.ts";
import { CheckoutPool } from "./checkout-pool.ts";
import { type Landing, land, type Step } from "./landing.ts";
import { withTreeLock } from "./lock.ts";
import type { Repository } from "./repository.ts";
import { type ChangeSet, findChangeSet, unpack } from "./shelf.ts";
import { Camera } from "./snapshot.ts";
import { Conflict } from "./swap.ts";
import { Timeline } from "./timeline.ts";
import type { Tree, Vault } from "./vault.ts";
import type { Original } from "./working-copy.ts";

export interface Replay {
  tree: Tree;
  steps: Step[];
}

/** All that one session has for one of the user's working trees. */
export class Site {
  readonly camera: Camera;
  readonly timeline: Timeline;
  private readonly landings = new Turns();
  private readonly swaps = new Turns();
  private warming: Promise<unknown> | undefined;
  private pool: CheckoutPool | undefined;

  constructor(
    readonly repository: Repository,
    readonly vault: Vault,
    private readonly mendCrashes: () => Promise<unknown>,
  ) {
    this.camera = new Camera(vault, repository.root);
    this.timeline = new Timeline(vault, repository.root);
  }

  /** The first caller says what they are copies of. */
  checkouts(original: Original): CheckoutPool {
    this.pool ??= new CheckoutPool(this, original);
    return this.pool;
  }

  /** Nothing else lands in this tree while `work` lasts. */
  exclusively<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const options = { signal, afterCrash: this.mendCrashes };
    return this.landings.take(() => withTreeLock(this.repository.root, options, work), signal);
  }

  /** Waits for this pi's landings and looks. Another pi may hold the tree's lock for a long check. */
  async close(): Promise<void> {
    await this.pool?.close();
    await this.landings.take(() => Promise.all([this.timeline.rest(), this.warming]));
  }

  /** The first snapshot reads every file. Taken while a child works, it does not hold up the landing. */
  warmUp(): void {
    this.warming ??= this.camera.take().catch(() => {});
  }

  /** For a snapshot, which must not catch half of a landing, and need not wait for a check. */
  betweenSwaps<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.swaps.take(work);
  }

  /** Merges stored sets into a tree, or out of it, one after the other. Throws on a conflict. */
  async replay(sets: ChangeSet[], start: Tree, backwards = false): Promise<Replay> {
    const steps: Step[] = [];
    let tree = start;
    for (const set of sets) {
      const { base, result } = await unpack(this.vault, set, tree, backwards);
      const merge = await this.vault.merge(base, tree, result);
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
    const names = (await this.vault.compare(landing.from, landing.to)).map(({ name }) => name);
    const act = this.timeline.begin(landing, Date.now());
    act.names = names;
    await this.betweenSwaps(() => land(this.vault, this.repository, landing)).finally(() =>
      this.timeline.end(act),
    );
  }

  /** Applies stored sets to the tree, or takes them out of it. */
  change(sets: ChangeSet[], place: Landing["place"]): Promise<void> {
    return this.exclusively(async () => {
      if (sets.some((set) => findChangeSet(set.name)?.place !== set.place)) {
        throw new Error("another command has just changed their state");
      }
      const stray = sets.find(({ root }) => root !== this.repository.root);
      if (stray) throw new Error(`${stray.root} is no longer a repository`);

      const touched = sets.flatMap(({ files }) => files.map(({ name }) => name));
      const { tree: from } = await this.camera.take(undefined, touched);
      const { tree: to, steps } = await this.replay(sets, from, place === "undone");
      await this.land({ from, to, steps, place });
    });
  }
}
