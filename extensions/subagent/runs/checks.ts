// What stands between a child's answer and `completed`: its shape, the merge, and `verify`.
import {
  conflictMessage,
  failedCheckMessage,
  misfitMessage,
  paragraphs,
} from "../briefing/prompt.ts";
import type { Outcome } from "../drivers/driver.ts";
import { shownName } from "../git/git.ts";
import type { CommandKind, Plan } from "../planning/plan.ts";
import type { CheckResult } from "../protocol/requests.ts";
import { listSome, messageOf, oneLine } from "../text/format.ts";
import type { Judge, Workspace } from "../workspace/workspace.ts";
import type { Work } from "./attempt.ts";
import { canSubmit } from "./briefing.ts";

type Answered = Extract<Outcome, { kind: "answer" }>;

/** Why an answer is not yet a result. */
export interface Objection {
  /** What the child is told. */
  message: string;
  /** The run's error, if the objection stands. */
  error: string;
}

const OUTPUT_IN_ERROR = 1500;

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

function shaped(parts: string[], plan: Plan): Answered | Objection {
  if (!plan.shape) return { kind: "answer", text: paragraphs(...parts) };
  const json = parts.map(jsonIn).findLast(Boolean);
  const reasons = json ? plan.shape.misfits(json.value) : ["it is not JSON"];
  if (json && reasons.length === 0)
    return { kind: "answer", text: JSON.stringify(json.value), isData: true };

  return {
    message: misfitMessage(reasons, canSubmit(plan)),
    error: `The answer does not fit outputSchema: ${reasons.join("; ")}.`,
  };
}

export function conflictOf({ conflicts }: Workspace): Objection | undefined {
  if (conflicts.length === 0) return undefined;
  const files = conflicts.map(shownName);
  return {
    message: conflictMessage(files),
    error: `Its changes conflict with the working tree in ${listSome(files, 20)}. The tree is untouched.`,
  };
}

export type CommandRunner = (kind: CommandKind) => Promise<CheckResult | undefined>;

const SUBJECTS = { setup: "setup", verify: "The check" };

/** Stops the run if the command could not be run, which no child could mend. */
export function objectionTo(
  { run, plan }: Work,
  kind: CommandKind,
  result: CheckResult | undefined,
): Objection | undefined {
  const subject = SUBJECTS[kind];
  if (result?.kind === "unjudged")
    run.stop("failed", `${subject} could not be run: ${result.cause}`);
  if (result?.kind !== "failed") return undefined;
  return {
    message: failedCheckMessage(result.command, result.output, plan.isIsolated),
    error: `${subject} failed: ${oneLine(result.command)}\n${result.output.slice(-OUTPUT_IN_ERROR).trim()}`,
  };
}

/** Completes the run, unless there is an objection or it is stopped meanwhile. */
export async function checkAnswer(
  work: Work,
  lastWords: string,
  runCommands: CommandRunner,
): Promise<Objection | undefined> {
  const { run, plan, workspace } = work;
  const answer = shaped(work.answer.parts(lastWords), plan);
  if ("message" in answer) return answer;

  // One answer counts as one attempt, even if the tree moves on and it is checked again.
  const before = run.record.verify;
  const notePassed = (passed: boolean): void =>
    before && run.amend({ verify: { ...before, passed, attempts: before.attempts + 1 } });
  let objection: Objection | undefined;
  const judge = (kind: CommandKind): Judge | undefined => {
    if (plan[kind].length === 0) return undefined;
    return async () => {
      notePassed(false);
      const result = await runCommands(kind);
      objection = objectionTo(work, kind, result);
      if (kind === "verify" && result?.kind === "passed") notePassed(true);
      return result?.kind === "passed";
    };
  };

  const commands = { setup: judge("setup"), verify: judge("verify") };
  await workspace
    .accept(() => run.apply({ type: "outcome", outcome: answer }), commands)
    .catch((error) => {
      if (!plan.isIsolated) throw error;
      run.stop(
        "failed",
        `Its changes could not be applied, and the tree is untouched: ${messageOf(error)}`,
      );
    });

  if (workspace.drift) return { message: workspace.drift.remedy, error: workspace.drift.cause };

  const conflict = conflictOf(workspace);
  const { verify: after } = run.record;
  // What passed was a merge with a tree that has moved on since.
  if (conflict && after) run.amend({ verify: { ...after, passed: false } });
  return conflict ?? objection;
}
