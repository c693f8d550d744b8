import { resolveTyped } from "../config/paths.ts";
import { modelName } from "../host/models.ts";
import type { Plan } from "../planning/plan.ts";
import type { Task } from "../planning/tasks.ts";
import { noUsage } from "../protocol/usage.ts";
import type { Job, TaskRow } from "../store/job.ts";
import { RECORD_VERSION, type RunRecord } from "../store/record.ts";
import { firstBytes, KB, oneLine } from "../text/format.ts";

/** The record has the task for display. Its job has it whole. */
const MAX_STORED_TASK_BYTES = 50 * KB;

type Identity = Pick<RunRecord, "id" | "round" | "job" | "askedAt">;

function queuedRecord(identity: Identity, task: Task, cwd: string): RunRecord {
  return {
    version: RECORD_VERSION,
    ...identity,
    agent: task.agent,
    label: task.label && oneLine(task.label, 80),
    task: firstBytes(task.task, MAX_STORED_TASK_BYTES),
    status: "queued",
    output: "",
    notes: [],
    model: "",
    usage: noUsage(),
    turns: 0,
    toolCalls: [],
    changedFiles: [],
    children: [],
    createdAt: Date.now(),
    background: task.background ?? false,
    delivery: "owed",
    cleanup: task.cleanup ?? "keep",
    setup: { cwd, fork: task.fork ?? false },
  };
}

/** For a task that a crash left without a record. */
export function unstartedRecord(job: Job, row: TaskRow, task: Task, workingDir: string): RunRecord {
  const identity = { id: row.id, round: 1, job: job.name, askedAt: job.askedAt };
  const record = queuedRecord(identity, task, resolveTyped(workingDir, task.cwd ?? "."));
  return { ...record, setup: { ...record.setup, isolated: row.isolated } };
}

/** The record of a queued run: a new one, or the next round of `earlier`. */
export function newRecord(
  plan: Plan,
  identity: Identity,
  earlier: RunRecord | undefined,
): RunRecord {
  const { abilities, choice, verify } = plan;
  const record = queuedRecord(identity, plan.task, plan.cwd);
  return {
    ...record,
    agent: plan.role.name,
    model: choice ? modelName(choice.model) : (abilities.ownModel ?? ""),
    usage: abilities.alwaysReportsCost ? record.usage : { ...record.usage, cost: null },
    verify:
      verify.length > 0 ? { command: verify.join(" && "), passed: false, attempts: 0 } : undefined,
    setup: {
      ...record.setup,
      thinkingLevel: choice?.thinkingLevel,
      isolated: plan.isIsolated,
      builtOn: earlier?.setup.builtOn,
      acpSession: earlier?.setup.acpSession,
    },
  };
}
