// The stored form of a job: one call, whole, as it was before anything started. What has become of
// each task is in the records of its run.

import { z } from "zod";
import type { RunRecord } from "./record.ts";

export const JOB_VERSION = 3;

const rowSchema = z.object({
  /** The id of its run. */
  id: z.string(),
  /** The places of the tasks that must complete first. */
  after: z.array(z.int()).optional(),
  isolated: z.boolean().optional(),
});

export const jobSchema = z.object({
  version: z.literal(JOB_VERSION),
  /** The id that its first run got. */
  name: z.string(),
  /** The parameters of the call. */
  request: z.record(z.string(), z.unknown()),
  /** A row for each of the call's tasks, in their order. */
  tasks: z.array(rowSchema),
  /** The entry of the parent's session that asked for it. */
  askedAt: z.string().optional(),
  /** What its budget had paid for when a question held its later tasks back. */
  spentUsd: z.number().optional(),
  /** The run that won its race. */
  winner: z.string().optional(),
});

export type Job = z.infer<typeof jobSchema>;
export type TaskRow = z.infer<typeof rowSchema>;

export const inOrder = (index: number): number[] | undefined =>
  index > 0 ? [index - 1] : undefined;

/** Before version 3, a record held its own task, and the later steps of a chain that it had paused. */
export function jobInOlderRecord(record: RunRecord): Job {
  const { id, agent, task, label, cleanup, askedAt, laterSteps, setup } = record;
  const { timeoutMs, maxCostUsd, retries, fallbackModels, apply, verify, outputSchema } = setup;
  const options = { timeoutMs, maxCostUsd, retries, fallbackModels, apply, verify, outputSchema };
  const { ids = [], request = {} } = laterSteps ?? {};
  const later = Array.isArray(request.tasks) ? request.tasks : [];

  return {
    version: JOB_VERSION,
    name: id,
    request: { ...request, cleanup, tasks: [{ agent, task, label, ...options }, ...later] },
    tasks: [id, ...ids].map((run, index) => ({ id: run, after: inOrder(index) })),
    askedAt,
  };
}
