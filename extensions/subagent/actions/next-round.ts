// A task of a job as it is planned again, by a follow-up or a resume.

import { firstMessage, paragraphs } from "../briefing/prompt.ts";
import type { Task } from "../planning/tasks.ts";
import type { Registry } from "../runs/registry.ts";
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

/** A task of a job that has had a run. */
export interface BegunTask {
  task: Task;
  row: TaskRow | undefined;
  latest: RunRecord;
  /** Its job file has changed its wording, and its child has not heard of that yet. */
  isReworded: boolean;
}

export function begunTask(
  task: Task,
  row: TaskRow | undefined,
  run: Run,
  registry: Registry,
): BegunTask {
  const since = row?.rewordedAfter;
  const isReworded =
    since !== undefined &&
    !registry.rounds(run.record.id).some(({ record }) => record.round > since && record.turns > 0);
  return { task, row, latest: run.record, isReworded };
}

/** The task as it is now given, with the model and the place that its last round came to have. */
export function nextRound(begun: BegunTask, message: string, goesOn: boolean): Task {
  const { task, row, latest, isReworded } = begun;
  const { cwd, thinkingLevel = task.thinkingLevel, fork } = latest.setup;
  // What the job file asks for now may need a checkout where the last round had none.
  const isolated = latest.setup.isolated || row?.isolated || task.isolation === "worktree";
  const assignment = { task: task.task, context: task.context, item: task.unplacedItem };
  const wording = isReworded && `Your task now reads:\n${firstMessage(assignment, undefined, [])}`;
  const words = goesOn
    ? {
        task: paragraphs(wording, message),
        context: undefined,
        unplacedItem: undefined,
        attachments: undefined,
      }
    : { task: paragraphs(task.task, message) };
  return {
    ...task,
    ...words,
    ...(isReworded ? {} : { model: latest.model || task.model, thinkingLevel }),
    cwd,
    fork: fork && goesOn,
    isolation: isolated ? "worktree" : "none",
    apply: isolated ? task.apply : undefined,
  };
}
