// What the merge queue needs to know of a change, and of the place where changes land.

import type { Tree } from "../git/shadow-repository.ts";
import type { CheckResult } from "../protocol/requests.ts";
import type { Machine } from "../remote/session.ts";

export type CheckVerdict =
  | CheckResult
  | { kind: "timed_out" }
  /** The check was called off, and says nothing. */
  | { kind: "stopped" }
  /** The machine for the check did not answer, which no change can have caused. */
  | { kind: "unreachable"; cause: string };

export interface CheckRequest {
  tree: Tree;
  commands: readonly string[];
  /** 0 is no limit. */
  timeoutMs: number;
  signal: AbortSignal;
  /** A remote check calls this once it knows where it runs. */
  onMachine(machine: Machine): void;
}

/** The finished work of one run. */
export interface Change {
  /** Tells its run from all others, also when that submits again. */
  key: string;
  /** The run's id, for the user. */
  id: string;
  files: readonly string[];
  commands: readonly string[];
  /** Only changes that agree in this can have their commands run in each other's checkouts. */
  environment: string;
  /** Its checks run on another machine. */
  isRemote: boolean;
  /** Of the changes that share this, only one may land. */
  race?: string;
  /** It is only to be checked, as a review has to come before it lands. */
  isTrial?: boolean;
  /** The tree of its trial. If it would land as a part of that very tree, it needs no other check. */
  passedOn?: Tree;
  timeoutMs: number;
  /** Aborts when the run is stopped, which takes the change out of the queue. */
  signal: AbortSignal;
  /** Runs commands on a tree, in this run's checkout. */
  check(request: CheckRequest): Promise<CheckVerdict>;
  /** Says what the change waits for. */
  onWait(reason: string): void;
  /** Called whenever a check that includes it begins. */
  onCheck(): void;
  /** Says where that check runs, if it is remote. */
  onMachine(name: string): void;
  /** Called in the tick in which it lands. */
  onLanded(): void;
}

/** How the changes of one landing have passed. */
export interface Pass<Item extends Change> {
  /** The change in whose checkout the check ran, if one had to. */
  checkedIn?: Item;
  /** The tree changed during every check, so the last one did not see all of it. */
  outranCheck: boolean;
}

export type LandingOutcome<Item extends Change> =
  | ({ kind: "landed" } & Pass<Item>)
  /** `base` is the tree that it would have joined. */
  | { kind: "conflict"; base: Tree }
  /** The end of a trial. `tree` is what was checked: `base` with its whole batch. */
  | { kind: "passed"; base: Tree; tree: Tree; checkedIn?: Item }
  | { kind: "rejected"; base: Tree; verdict: CheckVerdict }
  | { kind: "refused"; reason: string }
  | { kind: "withdrawn" };

/** One change on its way from one tree to the next. */
export interface Merged<Item extends Change> {
  change: Item;
  from: Tree;
  to: Tree;
}

export interface Target<Item extends Change> {
  /** Nothing lands on a tree that its check did not see, however often the target moves on. */
  readonly isStrict?: boolean;
  /** `files` are taken in even if they are ignored. */
  snapshot(files: string[]): Promise<Tree>;
  /** Undefined on a conflict. */
  merge(change: Item, onto: Tree): Promise<Tree | undefined>;
  /** Why the change may not land now, if so. */
  refusal(change: Item): string | undefined;
  /** No other pi lands anything while `work` lasts. */
  exclusively<Result>(work: () => Promise<Result>, signal: AbortSignal): Promise<Result>;
  /** All or nothing. It looks at `signal` last in the tick in which it calls `onLanded`. */
  land(
    merges: Merged<Item>[],
    signal: AbortSignal,
    onLanded: () => void,
    pass: Pass<Item>,
  ): Promise<void>;
}
