// Turns a plan into the order for a child, as things stand when the run starts.

import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { protectionGuidance, reviewGuidance } from "../briefing/acceptance.ts";
import { writeAttachments } from "../briefing/attachments.ts";
import { describeWorkingTree } from "../briefing/git-diff.ts";
import { readNotes } from "../briefing/memory.ts";
import {
  type Assignment,
  firstMessage,
  guidance,
  paragraphs,
  roleAsMessage,
} from "../briefing/prompt.ts";
import type { Access } from "../checkout/access.ts";
import { isFolder } from "../config/paths.ts";
import type { Boot, ModelChoice, Order } from "../drivers/driver.ts";
import type { Host } from "../host/host.ts";
import { withoutHeaders } from "../host/models.ts";
import type { Plan, PlanningContext } from "../planning/plan.ts";
import {
  assumedTools,
  backgroundCeiling,
  type ToolChoice,
  withinParent,
} from "../planning/tools.ts";
import { type Nesting, rerouted } from "../protocol/child-config.ts";
import { type Note, note } from "../protocol/notes.ts";
import { isReadOnly } from "../protocol/permissions.ts";
import {
  matchesTool,
  permitsTool,
  QUESTION_TOOL,
  SUBMIT_TOOL,
  type ToolPolicy,
} from "../protocol/tool-policy.ts";
import { childsCost } from "../store/record.ts";
import { Failure } from "../util/errors.ts";
import type { Work } from "./attempt.ts";

/** The policy with the ceiling for background runs, where that applies. */
function policyNow({ run, plan }: Work, tools: ToolChoice): ToolPolicy {
  const ceiling = run.record.background ? backgroundCeiling(plan.settings, tools) : undefined;
  return { ...tools.policy, only: ceiling ?? tools.policy.only };
}

export function canSubmit({ shape, tools }: Plan): boolean {
  return shape !== undefined && tools.expected.includes(SUBMIT_TOOL);
}

function guidanceFor(plan: Plan, policy: ToolPolicy): string {
  const { levelsBelow, memoryFile, fork, abilities } = plan;
  return guidance({
    isIsolated: plan.isIsolated,
    discardsWrites: plan.sandbox.discardsWrites,
    schema: plan.shape?.schema,
    canSubmit: canSubmit(plan),
    verify: plan.verify,
    acceptance: paragraphs(
      protectionGuidance(plan.protect),
      reviewGuidance(plan.reviewers.map(({ role }) => role.name)),
    ),
    canAsk: permitsTool(policy, QUESTION_TOOL),
    readOnly: isReadOnly(plan.permissions),
    levelsBelow,
    notes: memoryFile && readNotes(memoryFile),
    canRemember: memoryFile !== undefined && !fork && !abilities.bringsOwnTools,
  });
}

/** A fork keeps its parent's system prompt, so it is told its role in its first message, once. */
function rolePreamble(work: Work, tools: ToolChoice, guidanceText: string): string {
  const { systemPrompt, fork } = work.plan;
  if (!fork || !work.history.isFresh) return "";

  const { only = ["*"] } = policyNow(work, tools);
  const usable = tools.expected.filter((tool) => matchesTool(only, tool));
  return roleAsMessage(systemPrompt(), guidanceText, usable);
}

function nestingOf({ run, plan }: Work, host: Host): Nesting | undefined {
  if (!plan.boot.delegates) return undefined;
  return {
    allowAgents: plan.role.allowAgents,
    permissions: plan.permissions,
    projectTrusted: plan.boot.trusted,
    models: host.models.available().map(withoutHeaders),
    modelScope: host.models.scope(),
    runsDir: join(run.dir, `nested-${run.record.round}`),
  };
}

/** It has the form of a UUID, as pi's own keys do. */
function cacheKeyOf(runDir: string): string {
  const digits = createHash("sha256").update(runDir).digest("hex");
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

function notesOnOwnTools({ abilities, permissions }: Plan, policy: ToolPolicy): Note[] {
  const unbound = assumedTools(permissions).filter((tool) => !permitsTool(policy, tool));
  if (!abilities.bringsOwnTools || unbound.length === 0) return [];
  const text = `An outside agent brings its own tools, so it is refused ${unbound.join(", ")} only if it asks first.`;
  return [note("unenforced", text)];
}

/** The folder as the child reaches it. */
function pathFor(folder: string, { detour }: Access): string {
  return detour ? rerouted(realpathSync(folder), detour.real, detour.copy) : folder;
}

export function bootIn(access: Access, boot: Boot): Boot {
  const { prefix, env } = access;
  return {
    ...boot,
    cwd: pathFor(boot.cwd, access),
    prefix: prefix.length > 0 ? prefix : undefined,
    env,
  };
}

/** What differs from one attempt to the next. */
export interface AttemptInput {
  assignment: Assignment;
  choice: ModelChoice | undefined;
  isFirst: boolean;
}

/** A check runs in the same folder and sandbox as the attempt, with bash as its only tool. */
export function orderForCheck(order: Order, isRemoteCheck = false): Order {
  const tools = { allow: ["bash"], deny: [] };
  const nothing = {
    history: [],
    sharedTools: [],
    gateways: [],
    nesting: undefined,
    answerSchema: undefined,
    memoryFile: undefined,
  };
  return { ...order, config: { ...order.config, ...nothing, prompt: "", tools, isRemoteCheck } };
}

export async function prepareOrder(
  work: Work,
  { assignment, choice, isFirst }: AttemptInput,
  context: PlanningContext,
): Promise<{ order: Order; notes: Note[]; taskText: string }> {
  const { run, plan } = work;
  const { role } = plan;
  const { access } = work.workspace;
  const gone = [plan.cwd, plan.boot.cwd].find((folder) => !isFolder(folder));
  if (gone) throw new Failure("ERR_DELEGATE_DISK", `its folder ${gone} no longer exists.`);

  const cwd = pathFor(plan.cwd, access);
  const boot = bootIn(access, plan.boot);
  const sandbox = plan.sandbox.prefix?.(access.detour?.copy);

  const wantsDiff = isFirst && role.autoContext.includes("gitDiff");
  const diff = wantsDiff
    ? await describeWorkingTree(cwd, [...access.prefix, ...(sandbox ?? [])], run.decided)
    : undefined;

  await context.host.ready;
  // The parent may have lost tools while this run was queued.
  const tools = withinParent(plan, context);
  const policy = policyNow(work, tools);
  const history = work.history.soFar();
  const guidanceText = guidanceFor(plan, policy);
  const attachments = isFirst ? writeAttachments(plan.attachments, run.dir) : [];
  const detours = [...context.host.detours, ...(access.detour ? [access.detour] : [])];

  const config = {
    prompt: paragraphs(
      rolePreamble(work, tools, guidanceText),
      firstMessage(assignment, diff?.text, attachments),
    ),
    systemPrompt: plan.systemPrompt(),
    answerSchema: canSubmit(plan) ? plan.shape?.schema : undefined,
    guidance: guidanceText,
    history,
    routerStates: work.history.routerStates(),
    cacheKey: cacheKeyOf(run.dir),
    fork: plan.fork !== undefined,
    origin: plan.origin,
    cwd,
    slot: work.slot,
    isIsolated: detours.length > 0,
    detours,
    tools: policy,
    sharedTools: tools.shared.tools,
    gateways: tools.shared.gateways,
    replacedTools: context.host.tools.replacements().map(({ tool }) => tool),
    sandbox,
    hasRemoteChecks: plan.checkOn.length > 0,
    memoryFile: plan.memoryFile,
    asksToProceed: work.limits.bindsTurns,
    maxRepeats: plan.settings.maxRepeats,
    nesting: nestingOf(work, context.host),
  };
  const costSoFar = work.earlierCost + childsCost(run.record);
  const earlier = { sessionId: run.record.setup.acpSession, costSoFar };
  return {
    order: {
      role,
      boot,
      choice,
      ownChoice: plan.ownChoice,
      config,
      earlier,
      readOnly: isReadOnly(plan.permissions),
      mayShareProcess: plan.settings.prestart,
      signal: run.decided,
    },
    notes: [
      ...tools.notes,
      ...(diff?.note ? [note("setup", diff.note)] : []),
      ...notesOnOwnTools(plan, policy),
    ],
    // The prompt without the role and the tree's diff.
    taskText: firstMessage(assignment, undefined, attachments),
  };
}
