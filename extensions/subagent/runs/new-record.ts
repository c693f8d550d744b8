import { modelName } from "../host/models.ts";
import type { Plan } from "../planning/plan.ts";
import { noUsage } from "../protocol/usage.ts";
import { RECORD_VERSION, type RunRecord } from "../store/record.ts";
import { firstBytes, KB } from "../text/format.ts";

const MAX_STORED_TASK_BYTES = 50 * KB;

/** The record of a queued run: a new one, or the next round of `earlier`. */
export function newRecord(
  plan: Plan,
  { id, round, askedAt }: Pick<RunRecord, "id" | "round" | "askedAt">,
  earlier: RunRecord | undefined,
): RunRecord {
  const { abilities, choice } = plan;
  return {
    version: RECORD_VERSION,
    id,
    round,
    askedAt,
    agent: plan.role.name,
    label: plan.label,
    task: firstBytes(plan.assignment.task, MAX_STORED_TASK_BYTES),
    status: "queued",
    output: "",
    notes: [],
    model: choice ? modelName(choice.model) : (abilities.ownModel ?? ""),
    usage: abilities.alwaysReportsCost ? noUsage() : { ...noUsage(), cost: null },
    verify:
      plan.verify.length > 0
        ? { command: plan.verify.join(" && "), passed: false, attempts: 0 }
        : undefined,
    turns: 0,
    toolCalls: [],
    changedFiles: [],
    children: [],
    createdAt: Date.now(),
    background: plan.background,
    delivery: "owed",
    cleanup: plan.cleanup,
    setup: {
      cwd: plan.cwd,
      timeoutMs: plan.limits.timeoutMs,
      maxCostUsd: plan.task.maxCostUsd,
      retries: plan.task.retries,
      fallbackModels: plan.task.fallbackModels,
      thinkingLevel: choice?.thinkingLevel,
      fork: plan.fork !== undefined,
      isolated: plan.isIsolated,
      apply: plan.applies,
      setup: plan.task.setup,
      verify: plan.task.verify,
      outputSchema: plan.task.outputSchema,
      builtOn: earlier?.setup.builtOn,
      acpSession: earlier?.setup.acpSession,
    },
  };
}
