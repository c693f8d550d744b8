// Hands a run to a stronger model. It does better with the weaker one's edits alone than with its
// whole conversation, so it starts a new one.

import { createReadStream, mkdirSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { text as readText } from "node:stream/consumers";
import { paragraphs, tagged } from "../briefing/prompt.ts";
import type { ModelChoice } from "../drivers/driver.ts";
import { modelName } from "../host/models.ts";
import type { Plan } from "../planning/plan.ts";
import { note } from "../protocol/notes.ts";
import { KB, listSome, oneLine } from "../text/format.ts";
import { debugError } from "../util/debug.ts";
import { AnswerCollector } from "./answer-collector.ts";
import type { Work } from "./attempt.ts";
import type { Objection } from "./checks/check.ts";
import type { Run } from "./run.ts";

const MOST_PATCH_BYTES = 48 * KB;
const MOST_FILES_NAMED = 50;

/** A follow-up goes on from the model that its run has reached. */
export function modelsToEscalateTo({ escalation, choice }: Plan, earlier: Run[]): ModelChoice[] {
  const isPresent = ({ model, thinkingLevel }: ModelChoice): boolean =>
    choice !== undefined &&
    modelName(model) === modelName(choice.model) &&
    thinkingLevel === choice.thinkingLevel;
  return escalation.slice(earlier.length > 0 ? escalation.findIndex(isPresent) + 1 : 0);
}

/** Makes the run the next model's, and resolves to the first message of its conversation. */
export async function escalate(
  work: Work,
  { model, thinkingLevel }: ModelChoice,
  objection: Objection,
  earlier: Run[],
): Promise<string> {
  const { run, history } = work;
  const { model: from, usage, escalations = [] } = run.record;
  const to = modelName(model);
  const reason = oneLine(objection.error, 300);
  run.amend({
    model: to,
    setup: { thinkingLevel },
    escalations: [...escalations, { from, to, reason, spentUsd: usage.cost?.total ?? 0 }],
  });
  run.note(note("course", `Escalated from ${from} to ${to}. ${reason}`));

  const message = paragraphs(
    history.instructions(),
    "Another model has worked on this task and did not finish it. You take over. Its edits are still in the files: keep, mend or undo them as you see fit.",
    filesChangedBy(earlier, work, "Changed before the latest message"),
    await describeEdits(work),
    "This is the last objection to its work:",
    objection.message,
  );
  history.startOver();
  work.answer = new AnswerCollector();
  return message;
}

function filesChangedBy(rounds: Run[], { plan }: Work, lead: string): string | undefined {
  const files = new Set(rounds.flatMap(({ record }) => record.changedFiles));
  const names = [...files].map((file) => relative(plan.cwd, file));
  return names.length > 0 ? `${lead}: ${listSome(names, MOST_FILES_NAMED)}` : undefined;
}

async function describeEdits(work: Work): Promise<string | undefined> {
  const { run, workspace } = work;
  const file = join(run.dir, "edits.patch");
  const namesOnly = filesChangedBy([run], work, "It has edited at least these files");
  if (!workspace.writeEdits) return namesOnly;

  try {
    mkdirSync(run.dir, { recursive: true, mode: 0o700 });
    await workspace.writeEdits(file);
    const start = await readText(createReadStream(file, { end: MOST_PATCH_BYTES - 1 }));
    const isCut = statSync(file).size > MOST_PATCH_BYTES;
    if (!start) return namesOnly;
    return tagged(
      "edits_so_far",
      isCut ? `${start}\n[Cut. The whole patch is in ${file} ]` : start,
    );
  } catch (error) {
    // The edits themselves are in the files, so the next model can do without the patch.
    debugError(run.record.id, error);
    return namesOnly;
  }
}
