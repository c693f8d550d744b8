// A task of a job as it is planned again, by a follow-up or a resume.

import { paragraphs } from "../briefing/prompt.ts";
import type { Task } from "../planning/tasks.ts";
import type { Run } from "../runs/run.ts";
import type { TaskRow } from "../store/job.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";

/** Whether the run has a conversation to go on from. */
export function hasHistory(store: Store, run: Run): boolean {
  const history = store.transcriptOf(run).resume();
  store.releaseTranscript(run.dir);
  return history.some(({ role }) => role === "user" || role === "compactionSummary");
}

/** A task that has not begun. If it was to be isolated, it stays so, whatever the settings say now. */
export function firstRound(task: Task, row: TaskRow | undefined): Task {
  return row?.isolated ? { ...task, isolation: "worktree" } : task;
}

/** The task as it was given, with the model and the place that its last round came to have. */
export function nextRound(task: Task, record: RunRecord, message: string, goesOn: boolean): Task {
  const { cwd, thinkingLevel = task.thinkingLevel, fork, isolated } = record.setup;
  const words = goesOn
    ? { task: message, context: undefined, unplacedItem: undefined, attachments: undefined }
    : { task: paragraphs(task.task, message) };
  return {
    ...task,
    ...words,
    model: record.model || task.model,
    thinkingLevel,
    cwd,
    fork: fork && goesOn,
    isolation: isolated ? "worktree" : "none",
    apply: isolated ? task.apply : undefined,
  };
}
