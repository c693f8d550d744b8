// The message of a run's commit on a branch. It comes from the task, which says what the change is
// for, and not from the answer, which is a report to the parent.

import type { CommitPlan } from "../landing/change-store.ts";
import type { Plan } from "../planning/plan.ts";
import type { RunRecord } from "../store/record.ts";
import { oneLine } from "../text/format.ts";
import type { Run } from "./run.ts";

const LINE_LENGTH = 72;
const MAX_SENTENCE_LENGTH = 600;

function firstSentence(task: string): string {
  const [paragraph = ""] = task
    .replaceAll("{previous}", "")
    .trim()
    .split(/\n\s*\n|\n(?=\s*(?:[-*#`]|\d+\.|\p{Lu}))/u);
  const text = oneLine(paragraph.replace(/^#+ /, ""), MAX_SENTENCE_LENGTH);
  const [sentence = ""] = text.split(/(?<!\be\.g|\bi\.e)[.!?] (?=\p{Lu})/u);
  return sentence.replace(/[\s.:]+$/, "");
}

const asWords = (text: string): string =>
  ` ${text.toLowerCase()} `.replace(/[^\p{L}\p{N}]+/gu, " ");

/** A word that is longer than a line stays whole. */
function wrapped(text: string): string[] {
  const line = new RegExp(`\\S.{0,${LINE_LENGTH - 1}}(?= |$)|\\S+`, "gu");
  return text.match(line) ?? [];
}

/** The task's first sentence, after its label or item unless that is in it. One that is cut is also the body. */
export function commitMessage({ task, label }: Pick<RunRecord, "task" | "label">): string {
  const sentence = firstSentence(task) || "Apply a delegated change";
  const [start = ""] = wrapped(sentence);
  const isLabelled = !label || asWords(start).includes(asWords(label));
  const subject = isLabelled ? sentence : `${label}: ${sentence}`;

  const [first = "", ...rest] = wrapped(subject);
  return rest.length === 0 ? subject : `${first}…\n\n${wrapped(`${sentence}.`).join("\n")}`;
}

/** A follow-up that only goes on with kept work, as "try again" does, does not say what that work is. */
export function commitFor(run: Run, { task }: Plan, earlier: Run[]): CommitPlan | undefined {
  if (task.branch === undefined) return undefined;
  const lastLanded = earlier.findLastIndex(
    ({ record }) => record.status === "completed" && record.changes?.state === "applied",
  );
  const beganWork = ({ record }: Run): boolean =>
    record.status !== "completed" || record.changes?.state === "kept";
  const { record } = earlier.slice(lastLanded + 1).find(beganWork) ?? run;
  return { branch: task.branch, message: commitMessage(record) };
}
