// Whether an answer fits the task's `outputSchema`.

import { misfitMessage, paragraphs } from "../../briefing/prompt.ts";
import type { Outcome } from "../../drivers/driver.ts";
import { canSubmit } from "../briefing.ts";
import type { Check, Submission } from "./check.ts";

/** Models like to put JSON in a fence, and to say a word before it. */
function jsonIn(text: string): { value: unknown } | undefined {
  const fenced = [...text.matchAll(/^```\w*\n([\s\S]*?)\n```/gm)].at(-1)?.[1];
  const bracketed = text.slice(
    text.search(/[[{]/),
    Math.max(text.lastIndexOf("}"), text.lastIndexOf("]")) + 1,
  );
  for (const candidate of [text, fenced ?? "", bracketed]) {
    try {
      return { value: JSON.parse(candidate) };
    } catch {
      // The next may be it.
    }
  }
  return undefined;
}

export const checkShape: Check = ({ work: { plan }, parts }) => {
  if (!plan.shape) return undefined;
  const json = parts.map(jsonIn).findLast(Boolean);
  const reasons = json ? plan.shape.misfits(json.value) : ["it is not JSON"];
  if (reasons.length === 0) return undefined;
  return {
    message: misfitMessage(reasons, canSubmit(plan)),
    error: `The answer does not fit outputSchema: ${reasons.join("; ")}.`,
  };
};

/** Should the run not complete, its output is what it handed in last, and not each attempt's. */
export function keepAsPartial({ work: { run, plan }, parts }: Submission): void {
  // An apology does not take the place of data that nearly fitted.
  if (!plan.shape || parts.some(jsonIn)) run.amend({ output: paragraphs(...parts) });
}

/** For a submission whose shape has been checked. */
export function answerIn({
  work: { plan },
  parts,
}: Submission): Extract<Outcome, { kind: "answer" }> {
  if (!plan.shape) return { kind: "answer", text: paragraphs(...parts) };
  const text = JSON.stringify(parts.map(jsonIn).findLast(Boolean)?.value);
  return { kind: "answer", text, isData: true };
}
