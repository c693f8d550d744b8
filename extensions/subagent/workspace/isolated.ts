import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Access } from "../checkout/access.ts";
import type { PooledCheckout } from "../checkout/checkout-pool.ts";
import { switchToBranch } from "../checkout/git/switch-branch.ts";
import { Verifier } from "../checkout/verifier.ts";
import { rawName, shownName } from "../git/git.ts";
import type { Tree } from "../git/shadow-repository.ts";
import type { CheckVerdict } from "../landing/change.ts";
import { findChangeSet, summaryOf, unpack } from "../landing/change-store.ts";
import { type Note, note } from "../protocol/notes.ts";
import { listSome, messageOf } from "../text/format.ts";
import { Acceptance } from "./acceptance.ts";
import { Candidate } from "./candidate.ts";
import type { CommandRunner } from "./checker.ts";
import type { Collected, WorkspaceEvent } from "./collected.ts";
import type { Isolation, Shared } from "./isolation.ts";
import { Keeper } from "./keeper.ts";
import { ignoredEdits, notesOnSideWork } from "./left-out.ts";
import { Merger } from "./merger.ts";
import { treeWith } from "./replay.ts";
import type { WorkingTree } from "./working-tree.ts";

/** A run in a checkout of its own. */
export class Isolated {
  readonly isolated = this;
  readonly access: Access;
  readonly acceptance: Acceptance;
  readonly keeper: Keeper;
  readonly candidate: Candidate;
  private readonly merger: Merger;
  private readonly verifier: Verifier;
  private readonly workingTree: WorkingTree;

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
    const { approvedBy } = isolation.earlier?.conditions ?? {};
    this.acceptance = new Acceptance(this.workingTree, merger, isolation.conditions, approvedBy);

    const parts = { checkout, merger, verifier: this.verifier, acceptance: this.acceptance };
    this.keeper = new Keeper(this.workingTree, isolation, parts);
    this.candidate = new Candidate(shared, isolation, parts);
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

  /** Whether it has changes for the merge queue. */
  get isToLand(): boolean {
    return this.candidate.mayLand && this.keeper.hasChanges;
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
    this.acceptance.approvedBy = [];
    this.candidate.sendBack();
    this.keeper.beginWork();
  }

  /** In place of an attempt: the changes of its last round become this one's, with their approvals. */
  takeUpEarlierRound(): void {
    const { approvedBy } = this.acceptance;
    this.beforeAttempt();
    this.acceptance.approvedBy = approvedBy;
  }

  observe({ type }: WorkspaceEvent): void {
    if (type === "message" && this.candidate.mayLand && !this.shared.branch)
      this.workingTree.warmUp();
  }

  /** Lets a reviewer read the changes in the checkout. Whatever it does to them there is undone. */
  lendCheckout<Result>(read: () => Promise<Result>): Promise<Result> {
    return this.isolation.fate === "drop"
      ? read()
      : this.verifier.lend(this.merger.own.result, read);
  }

  async writeEdits(file: string): Promise<void> {
    await this.keeper.save();
    const { base, result } = this.merger.own;
    await this.workingTree.shadow.writePatch(base, result, file);
  }

  async collect(named: string[]): Promise<Collected> {
    const { workingTree, checkout, isolation } = this;
    this.candidate.leaveQueue?.();
    try {
      await this.keeper.save();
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
    const notes = isolation.fate === "drop" ? [] : await this.notes(names, named, set?.caveats);
    this.shared.pool.giveBack(checkout);
    return { files, notes, changes: summaryOf(set ? [set] : []) };
  }

  /** `changed` are the run's changes, `named` the files that its tools edited, and `stored` its landing's caveats. */
  private async notes(changed: string[], named: string[], stored?: string[]): Promise<Note[]> {
    const ignored = await ignoredEdits(
      this.workingTree.repository.root,
      this.checkout,
      named,
      changed,
    );
    // They take a while to find, so that is done again only where another note takes over a part.
    const caveats =
      stored && ignored.length === 0
        ? stored.map((text) => note("loss", text))
        : this.candidate.caveats(changed, ignored.map(rawName));
    const onIgnored = `Its edits to ${listSome(ignored, 10)} were not kept, as git ignores them. Its transcript has them.`;
    return [
      ...caveats,
      ...(await notesOnSideWork(this.checkout, this.isolation.name)),
      ...(ignored.length > 0 ? [note("loss", onIgnored)] : []),
    ];
  }
}
