// Gets a child's work from its checkout into the change store, and until then marks it there for a
// pi that has to recover it.

import type { Unsaved } from "../checkout/checkout.ts";
import type { Drift } from "../checkout/git/drift.ts";
import { type Draft, fold, saveChangeSet, unmergedName } from "../landing/change-store.ts";
import type { Isolation, Parts } from "./isolation.ts";
import type { WorkingTree } from "./working-tree.ts";

export class Keeper {
  drift: Drift | undefined;
  /** As of the last `save`. A later merge may leave none of them. */
  hasChanges = false;
  private unsaved: Unsaved | undefined;

  constructor(
    private readonly workingTree: WorkingTree,
    private readonly isolation: Isolation,
    private readonly parts: Parts,
  ) {}

  /** Call before a child works in the checkout. */
  beginWork(): void {
    const { checkout, merger, verifier } = this.parts;
    const { name, fate, earlier, conditions } = this.isolation;
    if (fate === "drop") return;
    // A fallback model goes on with work that began before it.
    if (!this.unsaved) verifier.beginWork();

    const { root, builtOn, commit } = this.draft();
    const { own, handed } = merger;
    this.unsaved = {
      name,
      root,
      folder: checkout.folder,
      base: (handed ?? own).base,
      start: (handed ?? own).result,
      builtOn,
      conditions,
      commit,
      earlier: earlier?.name,
      excluded: verifier.excluded,
      hasMarkers: handed !== undefined,
    };
    checkout.unsaved = this.unsaved;
  }

  /** Puts what the child has done in the change store, as kept. */
  async save(): Promise<void> {
    const { checkout, merger, verifier } = this.parts;
    const { shadow } = this.workingTree;
    const { name, earlier } = this.isolation;
    const { unsaved } = this;
    if (!unsaved) return;

    const { tree, drift } = await checkout.captureWork(unsaved);
    this.drift = drift;
    const halfMerged = await merger.takeIn(tree);
    this.hasChanges = merger.own.base !== merger.own.result;
    if (halfMerged)
      await saveChangeSet(shadow, this.draft(halfMerged), unmergedName(name), "folded");
    await saveChangeSet(shadow, this.draft(), name, "kept");
    if (earlier) fold(earlier.name, name);
    checkout.unsaved = undefined;
    this.unsaved = undefined;
    await verifier.endWork();
  }

  /** The approval is stored with the changes, and holds until the child goes back to them. */
  async approve(reviewer: string): Promise<void> {
    const { acceptance } = this.parts;
    const { name, fate } = this.isolation;
    acceptance.approvedBy = [...acceptance.approvedBy, reviewer];
    if (fate !== "drop") await saveChangeSet(this.workingTree.shadow, this.draft(), name, "kept");
  }

  private draft(sides = this.parts.merger.own): Draft & { builtOn: string[] } {
    const builtOn = this.isolation.builtOn.map(({ name }) => name);
    return {
      ...sides,
      root: this.workingTree.repository.root,
      builtOn,
      conditions: this.parts.acceptance.conditions,
      commit: this.isolation.commit,
    };
  }
}
