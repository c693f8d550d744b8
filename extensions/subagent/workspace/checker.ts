// One check of a tree for an isolated run: in its checkout, or on another machine.

import { realpathSync } from "node:fs";
import { relative } from "node:path";
import type { Verifier } from "../checkout/verifier.ts";
import { archiveOf } from "../git/archive.ts";
import type { Tree } from "../git/shadow-repository.ts";
import type { Change, CheckRequest, CheckVerdict } from "../landing/change.ts";
import type { RemoteReport, RemoteWork } from "../remote/session.ts";
import type { WorkingTree } from "./working-tree.ts";

/** A check of `commands`, with what has to travel for it. */
export interface RemoteCheck
  extends Pick<CheckRequest, "commands" | "signal" | "onMachine">,
    Pick<RemoteWork, "archive" | "root" | "folder"> {
  hasTimedOut(): boolean;
}

/** A run's commands, and its way to run some in its own shell, under its gates. */
export interface CommandRunner
  extends Pick<Change, "timeoutMs" | "onWait" | "onCheck" | "onMachine"> {
  setup: readonly string[];
  verify: readonly string[];
  run(
    kind: "setup" | "verify",
    commands: readonly string[],
    signal: AbortSignal,
  ): Promise<CheckVerdict>;
  /** Set if its checks run on another machine, where `setup` comes first each time. */
  runRemotely?(check: RemoteCheck): Promise<{ verdict: CheckVerdict; report?: RemoteReport }>;
  withDeadline(
    timeoutMs: number,
    onTimeUp: () => void,
    check: () => Promise<CheckVerdict>,
  ): Promise<CheckVerdict>;
}

export class Checker {
  constructor(
    private readonly workingTree: WorkingTree,
    private readonly verifier: Verifier,
    private readonly run: { cwd: string; isReadOnly: boolean },
  ) {}

  check(runner: CommandRunner, request: CheckRequest): Promise<CheckVerdict> {
    const { tree, commands, timeoutMs } = request;
    const timeUp = new AbortController();
    const signal = AbortSignal.any([request.signal, timeUp.signal]);
    let verdict: CheckVerdict = { kind: "stopped" };
    const judge = (kind: "setup" | "verify", list: readonly string[]) => async () => {
      verdict = await runner.run(kind, list, signal);
      return verdict.kind === "passed";
    };
    const verify = judge("verify", commands);
    const setup = runner.setup.length > 0 ? judge("setup", runner.setup) : undefined;

    const check = async (): Promise<CheckVerdict> => {
      if (runner.runRemotely) {
        const hasTimedOut = (): boolean => timeUp.signal.aborted;
        const remote = await runner.runRemotely({
          ...request,
          ...this.toSend(tree),
          signal,
          hasTimedOut,
        });
        verdict = remote.verdict;
        await this.verifier.ranRemotely(
          tree,
          verdict.kind === "passed" ? remote.report : undefined,
        );
      }
      // A read-only run's checkout is thrown away, and is never captured.
      else if (this.run.isReadOnly) await verify();
      else await this.verifier.passes(tree, { setup, verify });
      return verdict.kind === "stopped" && timeUp.signal.aborted ? { kind: "timed_out" } : verdict;
    };
    return runner.withDeadline(timeoutMs, () => timeUp.abort(), check);
  }

  private toSend(tree: Tree): Pick<RemoteCheck, "archive" | "root" | "folder"> {
    const { shadow, repository } = this.workingTree;
    const { root } = repository;
    const folder = relative(root, realpathSync(this.run.cwd));
    return { archive: () => archiveOf(shadow, tree), root, folder };
  }
}
