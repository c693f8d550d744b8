// What stands between a child's answer and its landing.

import { checkInQueue } from "../landing.ts";
import type { Check, Objection, Submission } from "./check.ts";
import { checkRace } from "./judge.ts";
import { checkConflicts, checkDrift } from "./merge.ts";
import { checkProtected } from "./protect.ts";
import { checkReview } from "./review.ts";
import { checkShape } from "./shape.ts";
import { checkCommands } from "./verify.ts";

/** Cheapest first. */
const CHECKS: Check[] = [
  checkShape,
  checkProtected,
  checkDrift,
  checkConflicts,
  checkCommands,
  checkInQueue,
  checkReview,
  checkRace,
];

export async function firstObjection(submission: Submission): Promise<Objection | undefined> {
  for (const check of CHECKS) {
    const objection = await check(submission);
    if (objection || submission.work.run.decided.aborted) return objection;
  }
  return undefined;
}
