// The last step of a run: its changes land, if they are to, and it completes in the same tick.

import type { Objection, Submission } from "./checks/check.ts";
import { conflictOf } from "./checks/merge.ts";
import { answerIn } from "./checks/shape.ts";
import { commandRunner, recordVerdict } from "./checks/verify.ts";

/** Completes the run, unless the merge queue has an objection or the run is stopped meanwhile. */
export async function land(submission: Submission): Promise<Objection | undefined> {
  const { work } = submission;
  const { run, plan, limits, workspace } = work;
  const { isolated } = workspace;
  const complete = (): undefined =>
    void run.apply({ type: "outcome", outcome: answerIn(submission) });
  if (!isolated?.isToLand) return complete();

  const outcome = await limits.offTheClock(() =>
    isolated.land(commandRunner(submission), {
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
      onLanded: () => {
        recordVerdict(work, { kind: "passed" });
        complete();
      },
    }),
  );

  if (outcome.kind === "refused") {
    run.stop("failed", `Its changes were kept and not applied, as ${outcome.reason}.`);
  }
  const conflict = conflictOf(workspace);
  return outcome.kind === "rejected" && !conflict ? recordVerdict(work, outcome.verdict) : conflict;
}
