// Has each reviewer approve what a child handed in.

import { join } from "node:path";
import { findingsMessage, reviewMessage, verdictOpening } from "../../briefing/acceptance.ts";
import { paragraphs } from "../../briefing/prompt.ts";
import type { PlannedOptions } from "../../planning/plan.ts";
import { firstBytes, KB, oneLine } from "../../text/format.ts";
import { consult, type Opinion } from "../referee.ts";
import { shownDiff } from "../shown-diff.ts";
import type { Check, Objection, Submission } from "./check.ts";

/** The child gets all of them, and the reviewer's transcript keeps them. */
const FINDINGS_IN_RESULT = 16 * KB;

function askReviewer(
  { work, services, parts }: Submission,
  referee: PlannedOptions,
  name: string,
): Promise<Opinion | undefined> {
  const { run, workspace, history } = work;
  const { isolated, access } = workspace;
  const message = (dir: string): string =>
    reviewMessage({
      task: history.instructions(),
      diff: isolated && shownDiff(run, join(dir, "changes.patch")),
      answer: paragraphs(...parts),
    });
  const ask = (): Promise<Opinion | undefined> =>
    consult(work, services, { referee, name, title: `Review ${run.record.id}`, access, message });

  run.apply({ type: "waiting", reason: `is in review, by ${referee.role.name}` });
  return isolated ? isolated.lendCheckout(ask) : ask();
}

function conclude(
  { work: { run } }: Submission,
  asked: { agent: string; attempts: number },
  opinion: Opinion,
): Objection | undefined {
  const { agent } = asked;
  if ("error" in opinion) {
    run.stop("failed", `It is not approved, as the review by ${agent} failed: ${opinion.error}`);
    return undefined;
  }

  const verdict = verdictOpening(opinion.last);
  const findings = firstBytes(opinion.answer, FINDINGS_IN_RESULT);
  run.amend({ review: { ...asked, verdict, findings } });
  if (verdict === "PASS") return undefined;
  if (verdict === "FAIL") {
    return {
      message: findingsMessage(opinion.answer),
      error: `The review by ${agent} rejected it.\n${findings}`,
    };
  }
  const said = oneLine(opinion.last, 1000);
  run.stop("failed", `It is not approved, as ${agent} opened with neither PASS nor FAIL: ${said}`);
  return undefined;
}

export const checkReview: Check = async (submission) => {
  const { run, plan, workspace } = submission.work;
  const { isolated } = workspace;
  const { reviewers } = plan;
  if (reviewers.length === 0) return undefined;

  const attempts = (run.record.review?.attempts ?? 0) + 1;
  for (const [index, reviewer] of reviewers.entries()) {
    const agent = reviewer.role.name;
    // An earlier round may have had these very changes approved.
    if (isolated?.acceptance.approvedBy.includes(agent)) continue;

    run.amend({ review: { agent, attempts, findings: "" } });
    const name = `review-${attempts}${reviewers.length > 1 ? `-${index + 1}` : ""}`;
    const opinion = await askReviewer(submission, reviewer, name);
    const objection = opinion && conclude(submission, { agent, attempts }, opinion);
    // A run that has been stopped since keeps the approval that it has paid for.
    if (run.record.review?.verdict !== "PASS") return objection;
    await isolated?.keeper.approve(agent);
  }

  const agent = reviewers.map(({ role }) => role.name).join(", ");
  const { findings = "" } = run.record.review ?? {};
  run.amend({ review: { agent, verdict: "PASS", attempts, findings } });
  return undefined;
};
