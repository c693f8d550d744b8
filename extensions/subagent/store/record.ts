// The stored form of a run. Released versions must keep opening: see docs/formats.md.

import { z } from "zod";
import { CHANGE_STATES, type RunResult, STATUSES, VERDICTS } from "../protocol/result.ts";
import { THINKING_LEVELS } from "../protocol/thinking.ts";
import { oneLine } from "../text/format.ts";

/** One schema reads every version: each has only added fields, or stopped writing some. */
export const RECORD_VERSION = 3;

const counts = {
  input: z.number(),
  output: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
};

/** Before version 3, a record held the options of its task. */
const optionsBeforeJobs = {
  timeoutMs: z.number().optional(),
  maxCostUsd: z.number().optional(),
  retries: z.int().optional(),
  fallbackModels: z.array(z.string()).optional(),
  apply: z.boolean().optional(),
  verify: z.string().optional(),
  outputSchema: z.string().optional(),
};

export const recordSchema = z.object({
  version: z.literal([1, 2, RECORD_VERSION]),
  id: z.string(),
  round: z.int(),
  /** The id of its job. A single run has none, and nor has any run before version 3. */
  job: z.string().optional(),
  agent: z.string(),
  label: z.string().optional(),
  task: z.string(),
  status: z.enum(STATUSES),
  error: z.string().optional(),
  question: z.string().optional(),
  options: z.array(z.string()).optional(),
  /** Version 2 only: the steps of a chain that wait for the answer to the question. */
  laterSteps: z
    .object({ ids: z.array(z.string()), request: z.record(z.string(), z.unknown()) })
    .optional(),
  output: z.string(),
  /** `output` is the JSON of a value that fits the task's `outputSchema`. */
  isData: z.boolean().optional(),
  /** `output` is the child's answer, its changes are stored, and no check has objected so far. */
  isHandedIn: z.boolean().optional(),
  verify: z
    .object({
      command: z.string(),
      passed: z.boolean(),
      attempts: z.int(),
      ranOn: z.string().optional(),
    })
    .optional(),
  review: z
    .object({
      agent: z.string(),
      verdict: z.enum(VERDICTS).optional(),
      attempts: z.int(),
      findings: z.string(),
    })
    .optional(),
  /** The part of its cost that went to reviewers and a judge. */
  refereesUsd: z.number().optional(),
  escalations: z
    .array(z.object({ from: z.string(), to: z.string(), reason: z.string(), spentUsd: z.number() }))
    .optional(),
  cutShort: z.string().optional(),
  notes: z.array(z.string()),
  model: z.string(),
  usage: z.object({
    ...counts,
    totalTokens: z.number(),
    cost: z.object({ ...counts, total: z.number() }).nullable(),
  }),
  turns: z.int(),
  toolCalls: z.array(z.string()),
  changedFiles: z.array(z.string()),
  changes: z
    .object({
      state: z.enum(CHANGE_STATES),
      files: z.int(),
      added: z.int(),
      removed: z.int(),
      branch: z.string().optional(),
    })
    .optional(),
  children: z.array(z.custom<RunResult>()),
  /** The name of its changes, in a record that was copied from another session. */
  changeSet: z.string().optional(),
  /** The disk did not take the end of its transcript. */
  hasGaps: z.boolean().optional(),
  /** The entry of the parent's session that asked for it. Its result belongs on that branch. */
  askedAt: z.string().optional(),
  createdAt: z.number(),
  startedAt: z.number().optional(),
  endedAt: z.number().optional(),
  background: z.boolean(),
  delivery: z.enum(["owed", "delivered", "skipped"]),
  deliveredAt: z.number().optional(),
  cleanup: z.enum(["keep", "delete"]),
  /** What its task came to, so that a follow-up goes on in the same way. */
  setup: z.object({
    cwd: z.string(),
    thinkingLevel: z.enum(THINKING_LEVELS).optional(),
    fork: z.boolean(),
    isolated: z.boolean().optional(),
    /** The change sets of the steps before it in a chain. */
    builtOn: z.array(z.string()).optional(),
    acpSession: z.string().optional(),
    ...optionsBeforeJobs,
  }),
});

export type RunRecord = z.infer<typeof recordSchema>;

/** An outside agent reports a running total, in which reviewers and judges have no part. */
export function childsCost({ usage, refereesUsd = 0 }: RunRecord): number {
  return (usage.cost?.total ?? 0) - refereesUsd;
}

export function toResult(record: RunRecord, transcriptPath: string): RunResult {
  const { startedAt, endedAt = Date.now() } = record;
  return {
    id: record.id,
    round: record.round,
    agent: record.agent,
    label: record.label,
    title: oneLine(record.task, 120),
    model: record.model,
    transcriptPath,
    status: record.status,
    output: record.output,
    error: record.error,
    question: record.question,
    options: record.options,
    data: record.isData && record.output ? JSON.parse(record.output) : undefined,
    verify: record.verify,
    review: record.review,
    escalations: record.escalations,
    cutShort: record.cutShort,
    notes: record.notes,
    usage: record.usage,
    durationMs: startedAt === undefined ? 0 : endedAt - startedAt,
    changedFiles: record.changedFiles,
    changes: record.changes,
    toolCalls: record.toolCalls,
    children: record.children,
  };
}
