import { modelName } from "../host/models.ts";
import type { Plan } from "../planning/plan.ts";
import type { Task } from "../planning/tasks.ts";
import { noUsage } from "../protocol/usage.ts";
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

/** Stands for a task of a job that has no run. */
export function unstartedRecord(id: string, task: Task): RunRecord {
  return queuedRecord({ id, round: 1 }, task, "");
}

/** The record of a queued run: a new one, or the next round of `earlier`. */
export function newRecord(
  plan: Plan,
  identity: Identity,
  earlier: RunRecord | undefined,
): RunRecord {
  const { abilities, choice, verify } = plan;
  const record = queuedRecord(identity, plan.task, plan.cwd);
  // A check that timed out may have met a loop in the child's code, and would do so again.
  const startsAtChecks =
    plan.task.isUnchanged && earlier?.isHandedIn && earlier.status !== "timed_out";
  return {
    ...record,
    ...(startsAtChecks && { isHandedIn: true, output: earlier.output }),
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
