// The stored form of a job: one call, whole, as it was before anything started. What has become of
// each task is in the records of its run.

import { z } from "zod";
import { type JobSummary, STATUSES } from "../protocol/result.ts";
import type { RunRecord } from "./record.ts";

export const JOB_VERSION = 3;

const rowSchema = z.object({
  /** The name of its run's folder. */
  id: z.string(),
  /** The places of the tasks that must complete first. */
  after: z.array(z.int()).optional(),
  isolated: z.boolean().optional(),
  /** The last round that its run had when its job file changed its wording. */
  rewordedAfter: z.int().optional(),
});

export const storedJobSchema = z.object({
  version: z.literal(JOB_VERSION),
  /** The parameters of the call. With `eachFrom`, `each` has the items that it gave. */
  request: z.record(z.string(), z.unknown()),
  /** A row for each of the call's tasks, in their order. */
  tasks: z.array(rowSchema),
  /** The session that began it. All its runs lie in that session's folder. */
  session: z.string().optional(),
});

/** What changes while a job runs. It is small, and so can be saved at each ending. */
export const progressSchema = z.object({
  label: z.string().optional(),
  counts: z.partialRecord(z.enum(STATUSES), z.int()),
  /** Why it paused, or was cut off. */
  reason: z.string().optional(),
  /** It paused before all the tasks that a resume took up had begun again. They keep their old ending. */
  holdsBackRetries: z.boolean().optional(),
  /** The tasks that a resume took up and a question then held back, by folder name. */
  behindQuestions: z.array(z.string()).optional(),
  spentUsd: z.number(),
  /** These were given to `resume`, and replace the call's. */
  maxCostUsd: z.number().optional(),
  model: z.string().optional(),
  /** The id of the rival that the judge picked. `on` is a digest of what it chose among. */
  ruling: z
    .object({ on: z.string(), winner: z.string(), reason: z.string().optional() })
    .optional(),
  /** The folder name of the run that won its race. */
  winner: z.string().optional(),
  /** It was killed, so the tasks without a run count as killed too. */
  isKilled: z.boolean().optional(),
  /** How the runs ended that `cleanup: delete` has removed, by folder name. */
  deleted: z.record(z.string(), z.enum(STATUSES)).optional(),
});

export type StoredJob = z.infer<typeof storedJobSchema>;
export type TaskRow = z.infer<typeof rowSchema>;
export type JobProgress = z.infer<typeof progressSchema>;

export function stateOf(progress: JobProgress, isRunning: boolean): JobSummary["state"] {
  if (isRunning) return "running";
  const { counts, holdsBackRetries, behindQuestions } = progress;
  return counts.queued || holdsBackRetries || behindQuestions?.length ? "paused" : "done";
}

/** Before version 3, a record held its own task, and the later steps of a chain that it had paused. */
export function jobInOlderRecord(record: RunRecord): StoredJob {
  const { id, agent, task, label, cleanup, laterSteps, setup } = record;
  const { timeoutMs, maxCostUsd, retries, fallbackModels, apply, verify, outputSchema } = setup;
  const options = { timeoutMs, maxCostUsd, retries, fallbackModels, apply, verify, outputSchema };
  const { ids = [], request = {} } = laterSteps ?? {};
  const later = Array.isArray(request.tasks) ? request.tasks : [];

  return {
    version: JOB_VERSION,
    request: { ...request, cleanup, tasks: [{ agent, task, label, ...options }, ...later] },
    tasks: [id, ...ids].map((run, index) => ({
      id: run,
      after: index > 0 ? [index - 1] : undefined,
    })),
  };
}
