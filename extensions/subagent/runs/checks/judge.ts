// A rival's part in a race that a judge decides.

import { createHash } from "node:crypto";
import { join } from "node:path";
import { judgeMessage, type ShownRival, winnerOpening } from "../../briefing/acceptance.ts";
import { paragraphs } from "../../briefing/prompt.ts";
import { findChangeSet } from "../../landing/change-store.ts";
import type { PlannedOptions } from "../../planning/plan.ts";
import { oneLine } from "../../text/format.ts";
import { consult } from "../referee.ts";
import { MOST_DIFF_BYTES, shownDiff } from "../shown-diff.ts";
import type { Check, Submission } from "./check.ts";
import { answerIn } from "./shape.ts";

export type Ruling = { winner: Submission; reason?: string } | { error: string };

/** The winner goes on to land. Any other rival has its ending when this resolves. */
export const checkRace: Check = async (submission) => {
  const { race, limits, leaveSlot } = submission.work;
  if (!race) return undefined;
  // A rival that has not begun may need it.
  leaveSlot();
  await limits.offTheClock(() => race.enter(submission));
  return undefined;
};

function shown(
  { work: { run, history }, parts }: Submission,
  dir: string,
  most: number,
): ShownRival {
  const { id } = run.record;
  const diff = shownDiff(run, join(dir, `${id}.patch`), most);
  return { id, task: history.instructions(), answer: paragraphs(...parts), diff };
}

/** The same as long as this judge would choose among the same answers and changes. */
export function digestOf({ role }: PlannedOptions, finalists: Submission[]): string {
  const rivals = finalists.map((finalist) => {
    const { record, changeSetName } = finalist.work.run;
    const { files = [] } = findChangeSet(changeSetName) ?? {};
    return JSON.stringify([record.id, answerIn(finalist).text, files]);
  });
  return createHash("sha256")
    .update([role.name, ...rivals.sort()].join("\n"))
    .digest("hex");
}

/** The judge belongs to the run of `host`, which is one of the finalists. */
export async function askJudge(
  referee: PlannedOptions,
  finalists: Submission[],
  { work, services }: Submission,
): Promise<Ruling> {
  const { name } = referee.role;
  const share = MOST_DIFF_BYTES / finalists.length;
  const opinion = await consult(work, services, {
    referee,
    name: "judge",
    title: "Judge the race",
    access: { prefix: [] },
    message: (dir) => judgeMessage(finalists.map((finalist) => shown(finalist, dir, share))),
  });
  if (!opinion) return { error: `the judge ${name} was stopped along with ${work.run.record.id}.` };
  if ("error" in opinion) return { error: `the judge ${name} failed: ${opinion.error}` };

  const ids = finalists.map((finalist) => finalist.work.run.record.id);
  const winner = finalists[ids.indexOf(winnerOpening(opinion.last, ids) ?? "")];
  const said = oneLine(opinion.last, 600);
  return winner
    ? { winner, reason: `The judge ${name} said: ${said}` }
    : { error: `the judge ${name} named no winner: ${said}` };
}
