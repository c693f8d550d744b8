// Runs `setup` and `verify` for a run, and says what their verdict means for it.

import { failedCheckMessage } from "../../briefing/prompt.ts";
import type { CheckVerdict } from "../../landing/change.ts";
import type { CommandKind } from "../../planning/plan.ts";
import { formatDuration, oneLine } from "../../text/format.ts";
import type { CommandRunner } from "../../workspace/checker.ts";
import { Attempt, type Work } from "../attempt.ts";
import { orderForCheck } from "../briefing.ts";
import type { Check, Objection, Submission } from "./check.ts";
import { conflictOf } from "./merge.ts";
import { checkRemotely } from "./remote.ts";

const OUTPUT_IN_ERROR = 1500;
const SUBJECTS = { setup: "setup", verify: "The check" };

export function commandRunner(submission: Omit<Submission, "parts">): CommandRunner {
  const { work, services, order, checkedBefore } = submission;
  const { run, plan, limits } = work;
  return {
    setup: plan.setup,
    verify: plan.verify,
    timeoutMs: plan.limits.timeoutMs,
    run: (kind, commands, signal) =>
      new Attempt(work, services).runCommands(orderForCheck(order), kind, commands, signal),
    runRemotely: plan.checkOn.length > 0 ? (check) => checkRemotely(submission, check) : undefined,
    withDeadline: (timeoutMs, onTimeUp, check) => limits.withDeadline(timeoutMs, onTimeUp, check),
    onWait: (reason) => run.apply({ type: "waiting", reason }),
    onMachine: (ranOn) => {
      const { verify } = run.record;
      if (verify) run.amend({ verify: { ...verify, ranOn } });
    },
    // One answer counts as one attempt, however often it is checked.
    onCheck: () => {
      const { command } = run.record.verify ?? {};
      if (command) run.amend({ verify: { command, passed: false, attempts: checkedBefore + 1 } });
    },
  };
}

/** There they run on the tree that the change will join. A rival that waits for a judge may hold no place in it. */
export function isCheckedInQueue({ workspace, race }: Work): boolean {
  return workspace.isolated?.isToLand === true && !race;
}

export const checkCommands: Check = async (submission) => {
  const { work } = submission;
  const { isolated } = work.workspace;
  if (work.plan.verify.length === 0 || isCheckedInQueue(work)) return undefined;

  const runner = commandRunner(submission);
  if (!isolated) runner.onCheck();
  const verdict = isolated
    ? await work.limits.offTheClock(() => isolated.candidate.verify(runner))
    : await runner.run("verify", runner.verify, work.run.decided);
  return conflictOf(work.workspace) ?? recordVerdict(work, verdict);
};

export function recordVerdict(work: Work, verdict: CheckVerdict): Objection | undefined {
  const { verify } = work.run.record;
  if (verify && verdict.kind === "passed") work.run.amend({ verify: { ...verify, passed: true } });

  const isSetups = verdict.kind === "failed" && !work.plan.verify.includes(verdict.command);
  return objectionTo(work, isSetups ? "setup" : "verify", verdict);
}

export function objectionTo(
  { run, plan }: Work,
  kind: CommandKind,
  verdict: CheckVerdict,
): Objection | undefined {
  const subject = SUBJECTS[kind];
  if (verdict.kind === "unjudged" || verdict.kind === "unreachable")
    run.stop("failed", `${subject} could not be run: ${verdict.cause}`);
  if (verdict.kind === "timed_out") {
    const limit = formatDuration(plan.limits.timeoutMs);
    run.stop("timed_out", `Timed out after ${limit} (timeoutMs), in its check.`);
  }
  if (verdict.kind !== "failed") return undefined;
  const ranOn = run.record.verify?.ranOn;
  return {
    message: failedCheckMessage(verdict.command, verdict.output, plan.isIsolated, ranOn),
    error: `${subject} failed: ${oneLine(verdict.command)}\n${verdict.output.slice(-OUTPUT_IN_ERROR).trim()}`,
  };
}
