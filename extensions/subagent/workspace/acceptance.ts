// How an isolated run's changes stand toward their conditions.

import { rmSync } from "node:fs";
import { type FileChange, type Merge, reversed, type Tree } from "../git/shadow-repository.ts";
import { protectedAmong } from "../landing/conditions.ts";
import type { Conditions } from "../protocol/conditions.ts";
import type { Merger } from "./merger.ts";
import type { WorkingTree } from "./working-tree.ts";

export class Acceptance {
  constructor(
    private readonly workingTree: WorkingTree,
    private readonly merger: Merger,
    private readonly asked: Conditions | undefined,
    /** The roles that have approved the changes as they are now. */
    public approvedBy: string[] = [],
  ) {}

  /** As they are stored with the changes. */
  get conditions(): Conditions | undefined {
    return this.asked && { ...this.asked, approvedBy: this.approvedBy };
  }

  /** What differs between these trees in protected paths. By default, that is of the run's changes. */
  async protectedChanges({ base, result } = this.merger.own): Promise<FileChange[]> {
    const { shadow, repository } = this.workingTree;
    const { protect = [] } = this.asked ?? {};
    if (protect.length === 0) return [];
    return protectedAmong(await shadow.compare(base, result), protect, repository.root);
  }

  /** A merge follows a file that was moved meanwhile, and where that is protected, it counts as a conflict. */
  async tryOn(base: Tree): Promise<Merge> {
    const { tree, conflicts } = await this.merger.tryOn(base);
    const barred = await this.protectedChanges({ base, result: tree });
    return { tree, conflicts: [...conflicts, ...barred.map(({ name }) => name)] };
  }

  /** Makes a folder hold these files as they were before the changes, and nothing else. */
  async writeOriginals(changes: FileChange[], folder: string): Promise<void> {
    rmSync(folder, { recursive: true, force: true });
    await this.workingTree.shadow.extract(reversed(changes), folder);
  }
}
