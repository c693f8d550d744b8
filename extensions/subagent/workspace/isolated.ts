import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import type { Access } from "../checkout/access.ts";
import { namesOf } from "../checkout/caveats.ts";
import type { Unsaved } from "../checkout/checkout.ts";
import type { CheckoutPool, PooledCheckout } from "../checkout/checkout-pool.ts";
import { saveSideWork } from "../checkout/git/copy-repositories.ts";
import type { Drift } from "../checkout/git/drift.ts";
import { Verifier } from "../checkout/verifier.ts";
import { isWithin } from "../config/paths.ts";
import { rawName, shownName } from "../git/git.ts";
import { ignoredAmong } from "../git/repository.ts";
import type { Tree } from "../git/shadow-repository.ts";
import {
  type ChangeSet,
  type Draft,
  findChangeSet,
  fold,
  saveChangeSet,
  summaryOf,
  unmergedName,
  unpack,
} from "../landing/change-store.ts";
import { Conflict } from "../landing/swap.ts";
import { type Note, note } from "../protocol/notes.ts";
import { listSome, messageOf } from "../text/format.ts";
import { Merger } from "./merger.ts";
import type { WorkingTree } from "./working-tree.ts";
import type { Collected, Commands, Judge, Workspace } from "./workspace.ts";

/** How often a landing starts over because somebody saved a file in that very moment. */
const LANDING_TRIES = 3;
/** How often the check runs again because the user went on changing the tree while it ran. */
const MOST_RECHECKS = 2;

export interface Isolation {
  /** The name of its change set. */
  name: string;
  cwd: string;
  /** `land` once it completes, `keep` for review, or `drop`, for a read-only role. */
  fate: "land" | "keep" | "drop";
  /** Kept sets of earlier steps of its chain. It works on top of them. */
  builtOn: ChangeSet[];
  /** The kept set of its own last round. It takes that up into its own. */
  earlier: ChangeSet | undefined;
  /** The text of its `setup` and `verify`. */
  commands: readonly string[];
  /** Called as soon as a child can boot in the checkout, which is before it can work there. */
  onAccess(access: Access): void;
  signal: AbortSignal;
}

/** A run in a checkout of its own. */
export class Isolated implements Workspace {
  readonly access: Access;
  drift: Drift | undefined;
  /** The tree changed during every check, so it landed on one that the last check did not see. */
  private outranCheck = false;
  private unsaved: Unsaved | undefined;
  private readonly merger: Merger;
  private readonly verifier: Verifier;
  private readonly unreadable: string[];

  private constructor(
    private readonly workingTree: WorkingTree,
    private readonly pool: CheckoutPool,
    private readonly checkout: PooledCheckout,
    private readonly isolation: Isolation,
    start: Tree,
  ) {
    this.access = checkout.access ?? { prefix: [] };
    this.merger = new Merger(workingTree.shadow);
    this.verifier = new Verifier(checkout, workingTree.shadow, start);
    this.unreadable = checkout.copy.unreadable();
  }

  static async open(
    workingTree: WorkingTree,
    pool: CheckoutPool,
    isolation: Isolation,
  ): Promise<Isolated> {
    const checkout = pool.take();
    checkout.onReady = () => checkout.access && isolation.onAccess(checkout.access);
    checkout.onReady();
    try {
      const start = await checkout.refresh(isolation.signal);
      const workspace = new Isolated(workingTree, pool, checkout, isolation, start);
      await workspace.showEarlierWork(start);
      return workspace;
    } catch (error) {
      await checkout.remove();
      throw error;
    }
  }

  get conflicts(): string[] {
    return this.merger.conflicts;
  }

  /** It runs without the changes of an earlier round, as those may be what a follow-up has to mend. */
  async setUp(setup: Judge): Promise<void> {
    const { checkout, merger, verifier } = this;
    const { base, result } = merger.handed ?? merger.own;
    await checkout.show(base);
    await verifier.setUp(base, setup);
    await checkout.show(result);
  }

  beforeAttempt(): void {
    const { name, fate, earlier } = this.isolation;
    if (fate === "drop") return;
    const { root, builtOn } = this.draft();
    const { own, handed } = this.merger;
    this.unsaved = {
      name,
      root,
      folder: this.checkout.folder,
      base: (handed ?? own).base,
      start: (handed ?? own).result,
      builtOn,
      earlier: earlier?.name,
      excluded: this.verifier.excluded,
      hasMarkers: handed !== undefined,
    };
    this.checkout.unsaved = this.unsaved;
    this.verifier.beginWork();
  }

  observe({ type }: Parameters<Workspace["observe"]>[0]): void {
    if (type === "message" && this.isolation.fate === "land") this.workingTree.warmUp();
  }

  async accept(onAccepted: () => void, { setup, verify }: Commands): Promise<void> {
    const { fate, builtOn, signal } = this.isolation;
    const passes =
      verify && fate !== "drop"
        ? () => this.verifier.passes(this.merger.own.result, { setup, verify })
        : verify;
    await this.save();
    if (this.drift || this.conflicts.length > 0) return;

    // This first check holds no lock, so rivals and slow checks run side by side.
    if (passes && fate !== "drop" && builtOn.length === 0)
      await this.checkout.show(await this.catchUp());
    if (passes && (this.conflicts.length > 0 || !(await passes()))) return;

    const { base, result } = this.merger.own;
    const staysOut = fate !== "land" || builtOn.length > 0 || base === result;
    if (staysOut) onAccepted();
    else await this.workingTree.exclusively(() => this.land(onAccepted, passes), signal);
  }

  async collect(named: string[]): Promise<Collected> {
    const { workingTree, checkout, isolation } = this;
    try {
      await this.save();
    } catch (error) {
      const hope = existsSync(checkout.folder)
        ? ` They are still in ${checkout.folder}, and the next pi that starts tries again.`
        : "";
      return {
        notes: [note("loss", `Its changes could not be stored (${messageOf(error)}).${hope}`)],
      };
    }

    const set = findChangeSet(isolation.name);
    const names = (set?.files ?? []).map(({ name }) => name);
    const files = names.map((name) => join(workingTree.repository.root, shownName(name)));
    const notes = isolation.fate === "drop" ? [] : await this.notes(names, named);
    this.pool.giveBack(checkout);
    return { files, notes, changes: summaryOf(set ? [set] : []) };
  }

  private async showEarlierWork(start: Tree): Promise<void> {
    const { workingTree, checkout, merger } = this;
    const { builtOn, earlier, signal } = this.isolation;
    const { tree: now } = await workingTree.replay(builtOn, start);
    merger.own = earlier
      ? await unpack(workingTree.shadow, earlier, now, false)
      : { base: now, result: now };
    await checkout.show(await merger.mergeInto(now), signal);
  }

  /** Merges the changes with the tree as it is now. Returns what the checkout should then hold. */
  private async catchUp(): Promise<Tree> {
    const { workingTree, merger } = this;
    const { base, result } = merger.own;
    const touched = (await workingTree.shadow.compare(base, result)).map(({ name }) => name);
    const { tree: now } = await workingTree.betweenSwaps(() =>
      workingTree.snapshots.take(this.isolation.signal, touched),
    );
    return merger.mergeInto(now);
  }

  /** The caller holds the lock, so a check that passes here has seen every other run's changes. */
  private async land(onLanded: () => void, passes: Judge | undefined): Promise<void> {
    const { workingTree, checkout, merger } = this;
    const { name, signal } = this.isolation;
    let judged = merger.own.result;
    let rechecks = 0;

    for (let tries = 1; ; tries++) {
      let merged = await this.catchUp();
      while (
        passes &&
        this.conflicts.length === 0 &&
        merged !== judged &&
        rechecks++ < MOST_RECHECKS
      ) {
        await checkout.show(merged);
        if (!(await passes())) return;
        judged = merged;
        merged = await this.catchUp();
      }
      if (this.conflicts.length > 0) return checkout.show(merged);
      this.outranCheck = passes !== undefined && merged !== judged;

      try {
        const steps = [{ name, draft: this.draft() }];
        return await workingTree.land({
          from: merger.own.base,
          to: merged,
          steps,
          place: "applied",
          signal,
          onLanded,
        });
      } catch (error) {
        if (!(error instanceof Conflict) || tries === LANDING_TRIES) throw error;
      }
    }
  }

  private draft(sides = this.merger.own): Draft & { builtOn: string[] } {
    const builtOn = this.isolation.builtOn.map(({ name }) => name);
    return { ...sides, root: this.workingTree.repository.root, builtOn };
  }

  /** Puts what the child has done in the change store, as kept. */
  private async save(): Promise<void> {
    const { checkout, merger } = this;
    const { shadow } = this.workingTree;
    const { name, earlier } = this.isolation;
    const { unsaved } = this;
    if (!unsaved) return;

    const { tree, drift } = await checkout.captureWork(unsaved);
    this.drift = drift;
    const halfMerged = await merger.takeIn(tree);
    if (halfMerged)
      await saveChangeSet(shadow, this.draft(halfMerged), unmergedName(name), "folded");
    await saveChangeSet(shadow, this.draft(), name, "kept");
    if (earlier) fold(earlier.name, name);
    checkout.unsaved = undefined;
    this.unsaved = undefined;
    await this.verifier.endWork();
  }

  /** `changed` are the run's changes, and `named` the files that its tools edited. */
  private async notes(changed: string[], named: string[]): Promise<Note[]> {
    const ignored = await this.ignoredAmong(named);
    const unreadable = new Set([...this.unreadable, ...this.checkout.unreadable]);
    const remarks = [
      ignored.length > 0 &&
        `Its edits to ${listSome(ignored, 10)} were not kept, as git ignores them. Its transcript has them.`,
      this.outranCheck &&
        "The tree kept changing while the check ran, so its last edits were not checked with these changes.",
      unreadable.size > 0 && `Left out, as you may not read them: ${namesOf(unreadable)}.`,
    ];
    return [
      ...this.verifier.notes(this.isolation.commands, changed, ignored.map(rawName)),
      ...(await this.notesOnSideWork()),
      ...remarks.flatMap((text) => (text ? note("loss", text) : [])),
    ];
  }

  private async notesOnSideWork(): Promise<Note[]> {
    const news = await saveSideWork(this.checkout, this.isolation.name).catch(
      (error) =>
        `Any commits that it left on another branch or in the stash could not be saved: ${messageOf(error)}`,
    );
    return news ? [note("loss", news)] : [];
  }

  private async ignoredAmong(files: string[]): Promise<string[]> {
    const { root } = this.workingTree.repository;
    const { folder } = this.checkout;
    const names = files
      .map((file) => relative(isWithin(folder, file) ? folder : root, file))
      .filter((name) => isWithin(root, join(root, name)));
    return names.length > 0 ? ignoredAmong(root, names) : [];
  }
}
