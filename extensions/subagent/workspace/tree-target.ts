// The user's working tree, as the place where the merge queue lands changes.

import type { Verifier } from "../checkout/verifier.ts";
import { operationsUnderWay } from "../git/operations.ts";
import type { Tree } from "../git/shadow-repository.ts";
import type { Change, Merged, Target } from "../landing/change.ts";
import type { Merger } from "./merger.ts";
import type { WorkingTree } from "./working-tree.ts";

/** `key` is the name of its change set. */
export interface RunChange extends Change {
  merger: Pick<Merger, "tryOn">;
  verifier: Verifier;
  /** The run may be there to help with what git was in the middle of at that time. */
  askedForAt: number;
}

export class TreeTarget implements Target<RunChange> {
  constructor(
    private readonly tree: Pick<WorkingTree, "repository" | "snapshot" | "exclusively" | "land">,
  ) {}

  snapshot(files: string[]): Promise<Tree> {
    return this.tree.snapshot(files);
  }

  async merge({ merger }: RunChange, onto: Tree): Promise<Tree | undefined> {
    const { tree, conflicts } = await merger.tryOn(onto);
    return conflicts.length === 0 ? tree : undefined;
  }

  refusal({ askedForAt }: RunChange): string | undefined {
    const begun = operationsUnderWay(this.tree.repository).find(({ since }) => since > askedForAt);
    return begun && `the user has begun a ${begun.name} since the run was asked for`;
  }

  exclusively<Result>(work: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    return this.tree.exclusively(work, signal);
  }

  land(merges: Merged<RunChange>[], signal: AbortSignal, onLanded: () => void): Promise<void> {
    const { root } = this.tree.repository;
    return this.tree.land({
      from: merges[0]?.from ?? "",
      to: merges.at(-1)?.to ?? "",
      steps: merges.map(({ change, from, to }) => ({
        name: change.key,
        draft: { root, base: from, result: to },
      })),
      state: "applied",
      signal,
      onLanded,
    });
  }
}
