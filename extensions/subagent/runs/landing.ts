// The last step of a run: its changes land, if they are to, and it completes in the same tick.

import type { Check, Objection, Submission } from "./checks/check.ts";
import { conflictOf } from "./checks/merge.ts";
import { checkProtected } from "./checks/protect.ts";
import { answerIn } from "./checks/shape.ts";
import { commandRunner, isCheckedInQueue, recordVerdict } from "./checks/verify.ts";

/** Without `onLanded` it is a trial: the changes are merged and checked, and do not land. */
async function goThroughQueue(
  submission: Submission,
  onLanded?: () => void,
): Promise<Objection | undefined> {
  const { work } = submission;
  const { run, plan, limits, workspace } = work;
  const { isolated } = workspace;
  if (!isolated) return undefined;

  const outcome = await limits.offTheClock(() =>
    isolated.candidate.land(commandRunner(submission), {
      id: run.record.id,
      askedForAt: run.record.createdAt,
      environment: JSON.stringify([
        plan.role.name,
        plan.cwd,
        plan.setup,
        plan.checkOn,
        plan.boot,
        plan.sandbox,
      ]),
      race: plan.task.race ? run.record.job : undefined,
      isTrial: !onLanded,
      answer: answerIn(submission),
      onLanded: () => {
        recordVerdict(work, { kind: "passed" });
        onLanded?.();
      },
    }),
  );

  if (outcome.kind === "refused") {
    run.stop("failed", `Its changes were kept and not applied, as ${outcome.reason}.`);
  }
  const conflict = conflictOf(workspace);
  if (conflict) return conflict;
  if (outcome.kind === "conflict") return checkProtected(submission);
  // A pass in a batch may be owed to another change, so it counts only once this one lands.
  if (outcome.kind === "passed" && isolated.candidate.hasPassedAlone)
    return recordVerdict(work, { kind: "passed" });
  return outcome.kind === "rejected" ? recordVerdict(work, outcome.verdict) : undefined;
}

/** No review is paid for before the check has passed, and changes that wait for one share their check too. */
export const checkInQueue: Check = (submission) => {
  const { work } = submission;
  const isWanted = work.plan.reviewers.length > 0 && isCheckedInQueue(work);
  return isWanted ? goThroughQueue(submission) : undefined;
};

/** Completes the run, unless the merge queue has an objection or the run is stopped meanwhile. */
export async function land(submission: Submission): Promise<Objection | undefined> {
  const { run, workspace } = submission.work;
  const complete = (): undefined =>
    void run.apply({ type: "outcome", outcome: answerIn(submission) });
  return workspace.isolated?.isToLand ? goThroughQueue(submission, complete) : complete();
}
