// A run's changes on their way to land: through the merge queue, or through a check outside it.

import { namesOf } from "../checkout/caveats.ts";
import type { Tree } from "../git/shadow-repository.ts";
import type { CheckVerdict, LandingOutcome } from "../landing/change.ts";
import { type Note, note } from "../protocol/notes.ts";
import type { Machine } from "../remote/session.ts";
import { Checker, type CommandRunner } from "./checker.ts";
import type { Isolation, Parts, Shared } from "./isolation.ts";
import type { RunChange } from "./tree-target.ts";

export class Candidate {
  readonly mayLand: boolean;
  /** The tree changed during every check, so it landed on one that the last check did not see. */
  private outranCheck = false;
  /** Call when the run ends, so that the queue no longer waits for it. */
  readonly leaveQueue: (() => void) | undefined;
  /** The tree on which the changes, as they are now, have passed their check. */
  private passedOn: Tree | undefined;
  private readonly checker: Checker;
  private readonly unreadable: string[];

  constructor(
    private readonly shared: Shared,
    private readonly isolation: Isolation,
    private readonly parts: Parts,
  ) {
    const { name, cwd, fate, builtOn } = isolation;
    const run = { cwd, isReadOnly: fate === "drop" };
    this.checker = new Checker(shared.workingTree, parts.verifier, run);
    this.unreadable = parts.checkout.copy.unreadable();
    this.mayLand = fate === "land" && builtOn.length === 0;
    if (this.mayLand) this.leaveQueue = shared.queue.expect(name);
  }

  /** Whether the changes have passed their check with no other run's beside them. */
  get hasPassedAlone(): boolean {
    return this.passedOn === this.parts.merger.own.result;
  }

  /** Call when the changes go back to the child. */
  sendBack(): void {
    this.passedOn = undefined;
    this.shared.queue.sendBack(this.isolation.name);
  }

  /** Checks changes that are not to land now, on the tree as it is. It may leave conflicts instead. */
  async verify(runner: CommandRunner): Promise<CheckVerdict> {
    const { checkout, merger } = this.parts;
    const destination = this.shared.branch ?? this.shared.workingTree;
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
        if (merger.conflicts.length > 0) return { kind: "stopped" };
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
    const { merger, verifier, acceptance } = this.parts;
    const files = await merger.files();
    const outcome = await this.shared.queue.submit({
      ...run,
      key: this.isolation.name,
      commit: this.isolation.commit,
      files,
      commands: runner.verify,
      passedOn: this.passedOn,
      timeoutMs: runner.timeoutMs,
      signal: this.isolation.signal,
      check: (request) => this.checker.check(runner, request),
      onWait: runner.onWait,
      onCheck: runner.onCheck,
      onMachine: runner.onMachine,
      isRemote: Boolean(runner.runRemotely),
      merger: acceptance,
      verifier,
      caveatsAfter: ({ checkedIn, outranCheck }) => {
        if (checkedIn) verifier.passedIn(checkedIn.verifier, checkedIn.id);
        return this.caveats(files, [], outranCheck).map(({ text }) => text);
      },
    });

    if (outcome.kind === "passed" && outcome.checkedIn)
      verifier.passedIn(outcome.checkedIn.verifier, outcome.checkedIn.id);
    if (outcome.kind === "passed") this.passedOn = outcome.tree;
    if (outcome.kind === "landed") this.outranCheck = outcome.outranCheck;
    if ("base" in outcome) await verifier.show(await merger.mergeInto(outcome.base));
    return outcome;
  }

  /** Where a check may have judged other files than `changed`. Another note names those in `told`. */
  caveats(changed: string[], told: string[], outranCheck = this.outranCheck): Note[] {
    const { checkout, verifier } = this.parts;
    const unreadable = new Set([...this.unreadable, ...checkout.unreadable]);
    const remarks = [
      outranCheck &&
        "The tree kept changing while the check ran, so its last edits were not checked with these changes.",
      unreadable.size > 0 && `Left out, as you may not read them: ${namesOf(unreadable)}.`,
    ];
    return [
      ...verifier.notes(this.isolation.commands, changed, told),
      ...remarks.flatMap((text) => (text ? note("loss", text) : [])),
    ];
  }
}
