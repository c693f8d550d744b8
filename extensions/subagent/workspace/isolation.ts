// What an isolated run is opened with, and what it works with.

import type { Access } from "../checkout/access.ts";
import type { CheckoutPool, PooledCheckout } from "../checkout/checkout-pool.ts";
import type { Verifier } from "../checkout/verifier.ts";
import type { ChangeSet, CommitPlan } from "../landing/change-store.ts";
import type { CheckSlots } from "../landing/check-slots.ts";
import type { MergeQueue } from "../landing/merge-queue.ts";
import type { Conditions } from "../protocol/conditions.ts";
import type { Acceptance } from "./acceptance.ts";
import type { Branch } from "./branch.ts";
import type { Merger } from "./merger.ts";
import type { RunChange } from "./tree-target.ts";
import type { WorkingTree } from "./working-tree.ts";

/** What all isolated runs in one working tree share. */
export interface Shared {
  workingTree: WorkingTree;
  /** Set if they start from a branch and land on it. */
  branch?: Branch;
  pool: CheckoutPool;
  queue: MergeQueue<RunChange>;
  checkSlots: CheckSlots;
}

export interface Isolation {
  /** The name of its change set. */
  name: string;
  cwd: string;
  /** `land` once it completes, `keep` for review, or `drop`, for a read-only role. */
  fate: "land" | "keep" | "drop";
  /** Set if it starts from a branch, and lands there as a commit. */
  commit?: CommitPlan;
  /** Kept sets of the tasks before it, each after those that it builds on. It works on top of them. */
  builtOn: ChangeSet[];
  /** The kept set of its own last round. It takes that up into its own. */
  earlier: ChangeSet | undefined;
  conditions: Conditions | undefined;
  /** The text of its `setup` and `verify`. */
  commands: readonly string[];
  /** Called as soon as a child can boot in the checkout, which is before it can work there. */
  onAccess(access: Access): void;
  signal: AbortSignal;
}

/** What one isolated run has to itself. */
export interface Parts {
  checkout: PooledCheckout;
  merger: Merger;
  verifier: Verifier;
  acceptance: Acceptance;
}
