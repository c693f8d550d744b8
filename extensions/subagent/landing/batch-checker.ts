// Runs the check of a batch, and draws the conclusion from a failure.

import type { Tree } from "../git/shadow-repository.ts";
import { count } from "../text/format.ts";
import type { Batcher } from "./batcher.ts";
import type { Change, Merged } from "./change.ts";
import type { Check, Checked, CheckSlots } from "./check-slots.ts";
import type { Entry, WaitingLine } from "./waiting-line.ts";

/** Changes that are merged one after the other onto `base`, which gives `tree`. */
export interface Batch<Item extends Change> {
  entries: Entry<Item>[];
  merges: Merged<Item>[];
  /** The last entry. Its checkout runs the check. */
  host: Entry<Item>;
  base: Tree;
  tree: Tree;
  cancel: AbortController;
}

export function needsCheck<Item extends Change>({ entries, host, tree }: Batch<Item>): boolean {
  return host.change.commands.length > 0 && entries.some(({ change }) => change.passedOn !== tree);
}

export class BatchChecker<Item extends Change> {
  /** How long the latest check that passed took. */
  lastPassMs: number | undefined;
  private lastFailure: (Checked & { host: Entry<Item>; tree: Tree }) | undefined;

  constructor(
    private readonly line: WaitingLine<Item>,
    private readonly batcher: Batcher<Item>,
    readonly slots: CheckSlots,
  ) {}

  /** Never rejects. */
  async check(batch: Batch<Item>): Promise<Checked> {
    const { entries, host, tree, cancel } = batch;
    if (!needsCheck(batch)) return { verdict: { kind: "passed" }, hadCompany: false };

    const { lastFailure } = this;
    // The last suspect left makes the very tree that has failed in its checkout.
    const isKnown = entries.length === 1 && lastFailure?.host === host && lastFailure.tree === tree;
    if (isKnown && !host.needsQuiet) return lastFailure;

    const changes = entries.map(({ change }) => change);
    const limits = changes.map(({ timeoutMs }) => timeoutMs).filter(Boolean);
    const signal = AbortSignal.any([cancel.signal, ...changes.map((change) => change.signal)]);
    const request = {
      tree,
      commands: host.change.commands,
      timeoutMs: limits.length > 0 ? Math.min(...limits) : 0,
      signal,
    };
    const run: Check = async (onNetwork) => {
      for (const change of changes) {
        change.onCheck();
        change.onWait(describeCheck(changes, host.change));
      }
      const began = performance.now();
      const verdict = await host.change.check({
        ...request,
        onMachine: ({ name, network }) => {
          onNetwork(network);
          for (const change of changes) change.onMachine(name);
        },
      });
      if (verdict.kind === "passed") this.lastPassMs = performance.now() - began;
      return verdict;
    };

    const needs = { signal, isRemote: host.change.isRemote, mustBeAlone: host.needsQuiet };
    return this.slots.run(run, needs).catch((error) => {
      this.line.fail(host, error);
      return { verdict: { kind: "stopped" }, hadCompany: false };
    });
  }

  /** Tells a single change of its failure, and has a batch split. */
  blame({ entries, host, base, tree }: Batch<Item>, checked: Checked): void {
    const { verdict, hadCompany } = checked;
    if (verdict.kind === "unreachable") {
      for (const entry of entries) this.line.settle(entry, { kind: "rejected", base, verdict });
    } else if (entries.length > 1) {
      this.lastFailure = verdict.kind === "failed" ? { ...checked, host, tree } : undefined;
      this.batcher.noteFailure(
        entries.map(({ change }) => change),
        verdict,
      );
    } else if (hadCompany && verdict.kind !== "unjudged") {
      host.needsQuiet = true;
      this.batcher.singleOut(host.change);
    } else {
      this.line.settle(host, { kind: "rejected", base, verdict });
    }
  }
}

function describeCheck(changes: Change[], host: Change): string {
  return changes.length === 1
    ? "is being checked"
    : `waits to land, for a check of ${count(changes.length, "change")} in ${host.id}`;
}
