// The user's working tree or a branch, as the place where the merge queue lands changes.

import type { Verifier } from "../checkout/verifier.ts";
import type { Tree } from "../git/shadow-repository.ts";
import type { Change, Merged, Pass, Target } from "../landing/change.ts";
import type { Draft } from "../landing/change-store.ts";
import type { Destination } from "./destination.ts";
import type { Merger } from "./merger.ts";

/** `key` is the name of its change set. */
export interface RunChange extends Change, Pick<Draft, "commit" | "answer"> {
  merger: Pick<Merger, "tryOn">;
  verifier: Verifier;
  /** The run may be there to help with what git was in the middle of at that time. */
  askedForAt: number;
  /** They are stored with it as it lands, as pi may die before its run has ended. */
  caveatsAfter(pass: Pass<RunChange>): string[];
}

export class TreeTarget implements Target<RunChange> {
  constructor(private readonly destination: Destination) {}

  get isStrict(): boolean {
    return this.destination.isStrict;
  }

  snapshot(files: string[]): Promise<Tree> {
    return this.destination.snapshot(files);
  }

  async merge({ merger }: RunChange, onto: Tree): Promise<Tree | undefined> {
    const { tree, conflicts } = await merger.tryOn(onto);
    return conflicts.length === 0 ? tree : undefined;
  }

  refusal({ askedForAt }: RunChange): string | undefined {
    return this.destination.refusal(askedForAt);
  }

  exclusively<Result>(work: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    return this.destination.exclusively(work, signal);
  }

  land(
    merges: Merged<RunChange>[],
    signal: AbortSignal,
    onLanded: () => void,
    pass: Pass<RunChange>,
  ): Promise<void> {
    const { root } = this.destination.repository;
    return this.destination.land({
      from: merges[0]?.from ?? "",
      to: merges.at(-1)?.to ?? "",
      steps: merges.map(({ change, from, to }) => ({
        name: change.key,
        draft: {
          root,
          base: from,
          result: to,
          commit: change.commit,
          answer: change.answer,
          caveats: change.caveatsAfter(pass),
        },
        tree: to,
      })),
      state: "applied",
      signal,
      onLanded,
    });
  }
}
