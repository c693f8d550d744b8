// Keeps a run's changes merged with a tree that moves on, and judges what a child made of a conflict.

import { mergeOptionsFor } from "../git/merge-attributes.ts";
import type { FileChange, Merge, ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { unresolvedFiles } from "./markers.ts";

/** Changes are what differs between these two trees. */
export interface Sides {
  base: Tree;
  result: Tree;
}

export class Merger {
  /** The run's changes. They never hold our conflict markers. */
  own: Sides = { base: "", result: "" };
  conflicts: string[] = [];
  /** While there are conflicts: the tree that they are with, and the merge that the child was handed. */
  handed: Sides | undefined;

  private known: { own: Sides; files: Promise<string[]>; options?: Promise<string[]> } | undefined;

  constructor(
    private readonly shadow: ShadowRepository,
    private readonly root: string,
  ) {}

  /** The files that the changes touch. */
  files(): Promise<string[]> {
    return this.facts().files;
  }

  /** Merges the changes onto a tree, and leaves them as they are. */
  tryOn(tree: Tree): Promise<Merge> {
    const { shadow, root, own } = this;
    const facts = this.facts();
    return shadow.merge(own.base, tree, own.result, () => {
      facts.options ??= facts.files.then((files) => mergeOptionsFor(root, files, shadow.dir));
      return facts.options;
    });
  }

  /** Returns what the checkout should hold. Without conflicts, the changes are now changes to `now`. */
  async mergeInto(now: Tree): Promise<Tree> {
    const { tree, conflicts } = await this.tryOn(now);
    this.conflicts = conflicts;
    if (conflicts.length > 0) this.handed = { base: now, result: tree };
    else this.own = { base: now, result: tree };
    return tree;
  }

  /** Takes in the tree that the child left. Returns its work on a conflict, if that is half done. */
  async takeIn(tree: Tree): Promise<Sides | undefined> {
    if (this.handed) return this.takeResolution(this.handed, tree);
    this.own = { ...this.own, result: tree };
    return undefined;
  }

  /** The merge queue can merge one change many times. */
  private facts(): NonNullable<Merger["known"]> {
    const { shadow, own } = this;
    if (this.known?.own === own) return this.known;
    const files = shadow.compare(own.base, own.result).then((all) => all.map(({ name }) => name));
    files.catch(() => {});
    this.known = { own, files };
    return this.known;
  }

  private async takeResolution(handed: Sides, tree: Tree): Promise<Sides | undefined> {
    const { shadow, own, conflicts: wereInConflict } = this;
    // A conflict over a deleted or a binary file has no markers, so doing nothing resolves nothing.
    if (tree === handed.result) return undefined;

    const resolution = { base: handed.base, result: tree };
    const unresolved = await unresolvedFiles(shadow, {
      sides: [handed.base, own.result],
      handed: handed.result,
      conflicts: wereInConflict,
      tree,
    });
    this.conflicts = unresolved;
    if (unresolved.length === 0) {
      this.own = resolution;
      this.handed = undefined;
      return undefined;
    }

    // The kept changes must stay fit to apply, so the half-merged files are left out of them.
    const isHalfMerged = ({ name, after }: FileChange): boolean =>
      unresolved.includes(name) || (!after && wereInConflict.includes(name));
    const edits = await shadow.compare(handed.result, tree);
    const sound = edits.filter((edit) => !isHalfMerged(edit));
    this.own = { ...own, result: await shadow.withChanges(own.result, sound) };
    return resolution;
  }
}
