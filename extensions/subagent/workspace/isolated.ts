import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Access } from "../checkout/access.ts";
import { namesOf } from "../checkout/caveats.ts";
import type { Unsaved } from "../checkout/checkout.ts";
import type { CheckoutPool, PooledCheckout } from "../checkout/checkout-pool.ts";
import type { Drift } from "../checkout/git/drift.ts";
import { switchToBranch } from "../checkout/git/switch-branch.ts";
import { Verifier } from "../checkout/verifier.ts";
import { rawName, shownName } from "../git/git.ts";
import type { Tree } from "../git/shadow-repository.ts";
import type { CheckVerdict, LandingOutcome } from "../landing/change.ts";
import {
  type ChangeSet,
  type CommitPlan,
  type Draft,
  findChangeSet,
  fold,
  saveChangeSet,
  summaryOf,
  unmergedName,
  unpack,
} from "../landing/change-store.ts";
import type { CheckSlots } from "../landing/check-slots.ts";
import type { MergeQueue } from "../landing/merge-queue.ts";
import type { Conditions } from "../protocol/conditions.ts";
import { type Note, note } from "../protocol/notes.ts";
import type { Machine } from "../remote/session.ts";
import { listSome, messageOf } from "../text/format.ts";
import { Acceptance } from "./acceptance.ts";
import type { Branch } from "./branch.ts";
import { Checker, type CommandRunner } from "./checker.ts";
import type { Collected, WorkspaceEvent } from "./collected.ts";
import { ignoredEdits, notesOnSideWork } from "./left-out.ts";
import { Merger } from "./merger.ts";
import { treeWith } from "./replay.ts";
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

/** A run in a checkout of its own. */
export class Isolated {
  readonly isolated = this;
  readonly access: Access;
  readonly acceptance: Acceptance;
  drift: Drift | undefined;
  /** Whether it has changes for the merge queue, as of the last `save`. A later merge may leave none. */
  isToLand = false;
  /** The tree on which the changes, as they are now, have passed their check. */
  private passedOn: Tree | undefined;
  /** The tree changed during every check, so it landed on one that the last check did not see. */
  private outranCheck = false;
  private unsaved: Unsaved | undefined;
  private readonly merger: Merger;
  private readonly verifier: Verifier;
  private readonly checker: Checker;
  private readonly unreadable: string[];

  private readonly workingTree: WorkingTree;
  private readonly leaveQueue: (() => void) | undefined;

  private constructor(
    private readonly shared: Shared,
    private readonly checkout: PooledCheckout,
    private readonly isolation: Isolation,
    merger: Merger,
    start: Tree,
  ) {
    this.workingTree = shared.workingTree;
    this.access = checkout.access ?? { prefix: [] };
    this.merger = merger;
    this.verifier = new Verifier(checkout, this.workingTree.shadow, start);
    const run = { cwd: isolation.cwd, isReadOnly: isolation.fate === "drop" };
    this.checker = new Checker(this.workingTree, this.verifier, run);
    const { approvedBy } = isolation.earlier?.conditions ?? {};
    this.acceptance = new Acceptance(this.workingTree, merger, isolation.conditions, approvedBy);
    this.unreadable = checkout.copy.unreadable();
    if (this.mayLand) this.leaveQueue = shared.queue.expect(isolation.name);
  }

  static async open(shared: Shared, isolation: Isolation): Promise<Isolated> {
    const { workingTree, branch, pool } = shared;
    const { builtOn, earlier, signal } = isolation;
    const checkout = pool.take();
    checkout.onReady = () => checkout.access && isolation.onAccess(checkout.access);
    checkout.onReady();

    try {
      const start = await checkout.refresh(signal);
      const tip = await branch?.tipToStartFrom();
      if (branch && tip) await switchToBranch(checkout, branch.name, tip.commit);
      const now = await treeWith(workingTree, builtOn, tip?.tree ?? start);
      const merger = new Merger(workingTree.shadow, workingTree.repository.root);
      merger.own = earlier
        ? await unpack(workingTree.shadow, earlier, now, false)
        : { base: now, result: now };
      await checkout.show(await merger.mergeInto(now), signal);
      return new Isolated(shared, checkout, isolation, merger, start);
    } catch (error) {
      await checkout.remove();
      throw error;
    }
  }

  /** Whether the changes have passed their check with no other run's beside them. */
  get hasPassedAlone(): boolean {
    return this.passedOn === this.merger.own.result;
  }

  private get mayLand(): boolean {
    return this.isolation.fate === "land" && this.isolation.builtOn.length === 0;
  }

  get branchName(): string | undefined {
    return this.shared.branch?.name;
  }

  /** Files that the child is handed with conflict markers in them. */
  get conflicts(): string[] {
    return this.merger.conflicts;
  }

  /** It runs without the changes of an earlier round, as those may be what a follow-up has to mend. */
  async setUp(runner: CommandRunner): Promise<CheckVerdict> {
    const { checkout, merger, verifier } = this;
    const { base, result } = merger.handed ?? merger.own;
    let verdict: CheckVerdict = { kind: "stopped" };
    await checkout.show(base);
    await verifier.setUp(base, async () => {
      verdict = await runner.run("setup", runner.setup, this.isolation.signal);
      return verdict.kind === "passed";
    });
    await checkout.show(result);
    return verdict;
  }

  beforeAttempt(): void {
    const { name, fate, earlier, conditions } = this.isolation;
    this.acceptance.approvedBy = [];
    this.passedOn = undefined;
    this.shared.queue.sendBack(name);
    // A fallback model goes on with work that has not been saved, and that began before it.
    if (fate === "drop" || this.unsaved) return;
    const { root, builtOn, commit } = this.draft();
    const { own, handed } = this.merger;
    this.unsaved = {
      name,
      root,
      folder: this.checkout.folder,
      base: (handed ?? own).base,
      start: (handed ?? own).result,
      builtOn,
      conditions,
      commit,
      earlier: earlier?.name,
      excluded: this.verifier.excluded,
      hasMarkers: handed !== undefined,
    };
    this.checkout.unsaved = this.unsaved;
    this.verifier.beginWork();
  }

  /** In place of an attempt: the changes of its last round become this one's, with their approvals. */
  takeUpEarlierRound(): void {
    const { approvedBy } = this.acceptance;
    this.beforeAttempt();
    this.acceptance.approvedBy = approvedBy;
  }

  observe({ type }: WorkspaceEvent): void {
    if (type === "message" && this.mayLand && !this.shared.branch) this.workingTree.warmUp();
  }

  /** Checks changes that are not to land now, on the tree as it is. It may leave `conflicts` instead. */
  async verify(runner: CommandRunner): Promise<CheckVerdict> {
    const { checkout, merger } = this;
    const destination = this.shared.branch ?? this.workingTree;
    const { fate, builtOn, signal } = this.isolation;
    const { verify: commands, timeoutMs } = runner;

    runner.onWait("waits for another run's check");
    return this.shared.checkSlots.judge(
      { signal, isRemote: Boolean(runner.runRemotely) },
      async (onNetwork) => {
        runner.onWait("is being checked");
        if (fate !== "drop" && builtOn.length === 0)
          await checkout.show(
            await merger.mergeInto(await destination.snapshot(await merger.files())),
          );
        if (this.conflicts.length > 0) return { kind: "stopped" };
        runner.onCheck();
        const onMachine = ({ name, network }: Machine): void => {
          onNetwork(network);
          runner.onMachine(name);
        };
        const tree = merger.own.result;
        const verdict = await this.checker.check(runner, {
          tree,
          commands,
          timeoutMs,
          signal,
          onMachine,
        });
        if (verdict.kind === "passed") this.passedOn = tree;
        return verdict;
      },
    );
  }

  /** After a conflict, a failed check or a trial, the checkout holds the changes merged with the tree. */
  async land(
    runner: CommandRunner,
    run: Pick<
      RunChange,
      "id" | "askedForAt" | "environment" | "race" | "isTrial" | "answer" | "onLanded"
    >,
  ): Promise<LandingOutcome<RunChange>> {
    const { merger, verifier } = this;
    const outcome = await this.shared.queue.submit({
      ...run,
      key: this.isolation.name,
      commit: this.isolation.commit,
      files: await merger.files(),
      commands: runner.verify,
      passedOn: this.passedOn,
      timeoutMs: runner.timeoutMs,
      signal: this.isolation.signal,
      check: (request) => this.checker.check(runner, request),
      onWait: runner.onWait,
      onCheck: runner.onCheck,
      onMachine: runner.onMachine,
      isRemote: Boolean(runner.runRemotely),
      merger: this.acceptance,
      verifier,
    });

    if ("checkedIn" in outcome && outcome.checkedIn)
      verifier.passedIn(outcome.checkedIn.verifier, outcome.checkedIn.id);
    if (outcome.kind === "passed") this.passedOn = outcome.tree;
    if (outcome.kind === "landed") this.outranCheck = outcome.outranCheck;
    if ("base" in outcome) await verifier.show(await merger.mergeInto(outcome.base));
    return outcome;
  }

  /** Lets a reviewer read the changes in the checkout. Whatever it does to them there is undone. */
  lendCheckout<Result>(read: () => Promise<Result>): Promise<Result> {
    return this.isolation.fate === "drop"
      ? read()
      : this.verifier.lend(this.merger.own.result, read);
  }

  /** The approval is stored with the changes, and holds until the child goes back to them. */
  async approve(reviewer: string): Promise<void> {
    this.acceptance.approvedBy = [...this.acceptance.approvedBy, reviewer];
    if (this.isolation.fate !== "drop")
      await saveChangeSet(this.workingTree.shadow, this.draft(), this.isolation.name, "kept");
  }

  async writeEdits(file: string): Promise<void> {
    await this.save();
    const { base, result } = this.merger.own;
    await this.workingTree.shadow.writePatch(base, result, file);
  }

  async collect(named: string[]): Promise<Collected> {
    const { workingTree, checkout, isolation } = this;
    this.leaveQueue?.();
    try {
      await this.save();
    } catch (error) {
      const hope = existsSync(checkout.folder)
        ? ` They are still in ${checkout.folder}, and the next pi that starts tries again.`
        : "";
      return {
        notes: [note("loss", `Its changes could not be stored (${messageOf(error)}).${hope}`)],
      };
    }

    const set = findChangeSet(isolation.name);
    const names = (set?.files ?? []).map(({ name }) => name);
    const files = names.map((name) => join(workingTree.repository.root, shownName(name)));
    const notes = isolation.fate === "drop" ? [] : await this.notes(names, named);
    this.shared.pool.giveBack(checkout);
    return { files, notes, changes: summaryOf(set ? [set] : []) };
  }

  private draft(sides = this.merger.own): Draft & { builtOn: string[] } {
    const builtOn = this.isolation.builtOn.map(({ name }) => name);
    return {
      ...sides,
      root: this.workingTree.repository.root,
      builtOn,
      conditions: this.acceptance.conditions,
      commit: this.isolation.commit,
    };
  }

  /** Puts what the child has done in the change store, as kept. */
  async save(): Promise<void> {
    const { checkout, merger } = this;
    const { shadow } = this.workingTree;
    const { name, earlier } = this.isolation;
    const { unsaved } = this;
    if (!unsaved) return;

    const { tree, drift } = await checkout.captureWork(unsaved);
    this.drift = drift;
    const halfMerged = await merger.takeIn(tree);
    this.isToLand = this.mayLand && merger.own.base !== merger.own.result;
    if (halfMerged)
      await saveChangeSet(shadow, this.draft(halfMerged), unmergedName(name), "folded");
    await saveChangeSet(shadow, this.draft(), name, "kept");
    if (earlier) fold(earlier.name, name);
    checkout.unsaved = undefined;
    this.unsaved = undefined;
    await this.verifier.endWork();
  }

  /** `changed` are the run's changes, and `named` the files that its tools edited. */
  private async notes(changed: string[], named: string[]): Promise<Note[]> {
    const ignored = await ignoredEdits(
      this.workingTree.repository.root,
      this.checkout,
      named,
      changed,
    );
    const unreadable = new Set([...this.unreadable, ...this.checkout.unreadable]);
    const remarks = [
      ignored.length > 0 &&
        `Its edits to ${listSome(ignored, 10)} were not kept, as git ignores them. Its transcript has them.`,
      this.outranCheck &&
        "The tree kept changing while the check ran, so its last edits were not checked with these changes.",
      unreadable.size > 0 && `Left out, as you may not read them: ${namesOf(unreadable)}.`,
    ];
    return [
      ...this.verifier.notes(this.isolation.commands, changed, ignored.map(rawName)),
      ...(await notesOnSideWork(this.checkout, this.isolation.name)),
      ...remarks.flatMap((text) => (text ? note("loss", text) : [])),
    ];
  }
}
