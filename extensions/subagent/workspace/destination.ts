import type { Repository } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import type { Landing } from "../landing/landing.ts";
import type { Sides } from "./merger.ts";

/** Where changes land: the user's working tree, or a branch. */
export interface Destination {
  readonly repository: Repository;
  readonly shadow: ShadowRepository;
  /** Nothing lands on a tree that its check did not see, however often the destination moves on. */
  readonly isStrict: boolean;
  /** What it holds now. `files` are taken in even if they are ignored. */
  snapshot(files: string[]): Promise<Tree>;
  /** Why a change that was asked for at that time may not land now, if so. */
  refusal(askedForAt: number): string | undefined;
  /** Set for a branch: the files before and after one of its commits, as git checks them out. */
  sidesOf?(commit: string): Promise<Sides>;
  /** Nothing else lands there while `work` lasts. */
  exclusively<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result>;
  /** All or nothing. Call it inside `exclusively`. */
  land(landing: Landing): Promise<void>;
}
