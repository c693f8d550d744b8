import { mkdirSync, realpathSync } from "node:fs";
import { join, relative } from "node:path";
import { isWithin } from "../config/paths.ts";
import { type Note, note } from "../protocol/notes.ts";
import { listSome, messageOf } from "../text/format.ts";
import type { Checkout } from "./checkout.ts";
import { shownName } from "./git.ts";
import { lendHistory, saveSideWork } from "./history.ts";
import { Merger } from "./merger.ts";
import { ignoredAmong } from "./repository.ts";
import {
  type ChangeSet,
  type Draft,
  findChangeSet,
  fold,
  saveChangeSet,
  summaryOf,
  unmergedName,
  unpack,
} from "./shelf.ts";
import type { Site } from "./site.ts";
import { Conflict } from "./swap.ts";
import type { Tree } from "./vault.ts";
import { furnish, type Means } from "./view.ts";
import type { Access, Collected, Judge, Workspace } from "./workspace.ts";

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
  signal: AbortSignal;
}

/** A run in a checkout of its own. */
export class Isolated implements Workspace {
  access: Access = { prefix: [] };
  private lent: string[] = [];
  /** The tree changed during every check, so it landed on one that the last check did not see. */
  private outranCheck = false;
  private readonly checkout: Checkout;
  private readonly merger: Merger;

  private constructor(
    private readonly site: Site,
    private readonly isolation: Isolation,
  ) {
    this.checkout = site.takeCheckout();
    this.merger = new Merger(site.vault);
  }

  static async open(site: Site, isolation: Isolation, means: Means): Promise<Isolated> {
    const workspace = new Isolated(site, isolation);
    try {
      await workspace.setUp(means);
      return workspace;
    } catch (error) {
      await workspace.checkout.remove();
      throw error;
    }
  }

  get conflicts(): string[] {
    return this.merger.conflicts;
  }

  beforeAttempt(): void {
    const { name, fate, earlier } = this.isolation;
    if (fate === "drop") return;
    const { root, builtOn } = this.draft();
    const { own, handed } = this.merger;
    this.checkout.unsaved = {
      name,
      root,
      base: (handed ?? own).base,
      builtOn,
      earlier: earlier?.name,
      lent: this.lent,
      hasMarkers: handed !== undefined,
    };
  }

  observe(): void {}

  async accept(onAccepted: () => void, passes?: Judge): Promise<void> {
    const { fate, builtOn, signal } = this.isolation;
    await this.save();
    if (this.conflicts.length > 0) return;

    // This first check holds no lock, so rivals and slow checks run side by side.
    if (passes && fate !== "drop" && builtOn.length === 0)
      await this.checkout.show(await this.catchUp());
    if (passes && (this.conflicts.length > 0 || !(await this.judge(passes)))) return;

    const { base, result } = this.merger.own;
    const staysOut = fate !== "land" || builtOn.length > 0 || base === result;
    if (staysOut) onAccepted();
    else await this.site.exclusively(() => this.land(onAccepted, passes), signal);
  }

  async collect(named: string[]): Promise<Collected> {
    const { site, checkout, isolation } = this;
    try {
      await this.save();
    } catch (error) {
      const text = `Its changes could not be stored (${messageOf(error)}). They are still in ${checkout.folder}, and the next pi that starts tries again.`;
      return { notes: [note("loss", text)] };
    }

    const set = findChangeSet(isolation.name);
    const files = (set?.files ?? []).map(({ name }) => join(site.repository.root, shownName(name)));
    const notes =
      isolation.fate === "drop"
        ? []
        : [...(await this.notesOnSideWork()), ...(await this.notesOnIgnored(named))];
    if (this.outranCheck)
      notes.push(
        note(
          "unenforced",
          "The tree kept changing while the check ran, so its last edits were not checked with these changes.",
        ),
      );
    await site.giveBack(checkout);
    return { files, notes, changes: summaryOf(set ? [set] : []) };
  }

  private async setUp(means: Means): Promise<void> {
    const { site, checkout, merger } = this;
    const { builtOn, earlier, cwd, signal } = this.isolation;
    const { root } = site.repository;

    const snapshot = await site.betweenSwaps(() => site.camera.take(signal));
    const { tree: now } = await site.replay(builtOn, snapshot.tree);
    merger.own = earlier
      ? await unpack(site.vault, earlier, now, false)
      : { base: now, result: now };
    this.lent = snapshot.leftOut;

    await checkout.reset(await merger.mergeInto(now), signal);
    await lendHistory(checkout, site.repository);
    const prefix = await furnish(checkout, site.repository, this.lent, means, signal);
    // git keeps no empty folder.
    mkdirSync(join(checkout.folder, relative(root, realpathSync(cwd))), { recursive: true });
    this.access = {
      prefix,
      detour: means === "none" ? { real: root, copy: checkout.folder } : undefined,
    };
  }

  /** Merges the changes with the tree as it is now. Returns what the checkout should then hold. */
  private async catchUp(): Promise<Tree> {
    const { site, merger } = this;
    const { base, result } = merger.own;
    const touched = (await site.vault.compare(base, result)).map(({ name }) => name);
    const { tree: now } = await site.betweenSwaps(() =>
      site.camera.take(this.isolation.signal, touched),
    );
    return merger.mergeInto(now);
  }

  /** What the check writes is no part of the run's changes, so it is cleared away again. */
  private async judge(passes: Judge): Promise<boolean> {
    const { checkout, merger, lent } = this;
    const verdict = await passes();
    if (this.isolation.fate === "drop") return verdict;

    await checkout.capture({ lent });
    await checkout.show(merger.own.result);
    return verdict;
  }

  /** The caller holds the lock, so a check that passes here has seen every other run's changes. */
  private async land(onLanded: () => void, passes: Judge | undefined): Promise<void> {
    const { site, checkout, merger } = this;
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
        if (!(await this.judge(passes))) return;
        judged = merged;
        merged = await this.catchUp();
      }
      if (this.conflicts.length > 0) return checkout.show(merged);
      this.outranCheck = passes !== undefined && merged !== judged;

      try {
        const steps = [{ name, draft: this.draft() }];
        return await site.land({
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
    return { ...sides, root: this.site.repository.root, builtOn };
  }

  /** Puts what the child has done on the shelf, as kept. */
  private async save(): Promise<void> {
    const { checkout, merger } = this;
    const { vault } = this.site;
    const { name, earlier } = this.isolation;
    const { unsaved } = checkout;
    if (!unsaved) return;

    const halfMerged = await merger.takeIn(await checkout.capture(unsaved));
    if (halfMerged)
      await saveChangeSet(vault, this.draft(halfMerged), unmergedName(name), "folded");
    await saveChangeSet(vault, this.draft(), name, "kept");
    if (earlier) fold(earlier.name, name);
    checkout.unsaved = undefined;
  }

  private async notesOnSideWork(): Promise<Note[]> {
    const news = await saveSideWork(this.checkout, this.isolation.name).catch(
      (error) =>
        `Any commits that it left on another branch or in the stash could not be saved: ${messageOf(error)}`,
    );
    return news ? [note("loss", news)] : [];
  }

  private async notesOnIgnored(named: string[]): Promise<Note[]> {
    const { root } = this.site.repository;
    const { folder } = this.checkout;
    const names = named
      .map((file) => relative(isWithin(folder, file) ? folder : root, file))
      .filter((name) => isWithin(root, join(root, name)));
    if (names.length === 0) return [];

    const ignored = await ignoredAmong(root, names);
    if (ignored.length === 0) return [];
    return [
      note(
        "loss",
        `Its edits to ${listSome(ignored, 10)} were not kept, as git ignores them. Its transcript has them.`,
      ),
    ];
  }
}
