// Briefs a child according to its plan, and starts it with the right driver.
import { join, resolve } from "node:path";
import { contentText, type Message } from "@earendil-works/pi-ai";
import { writeAttachments } from "../briefing/attachments.ts";
import { describeWorkingTree } from "../briefing/git-diff.ts";
import { readNotes } from "../briefing/memory.ts";
import { firstMessage, guidance, paragraphs, roleAsMessage, tagged } from "../briefing/prompt.ts";
import { matchesTool, type Nesting, type ToolPolicy } from "../child/protocol.ts";
import { carryProvider } from "../config/models.ts";
import type { Parent } from "../config/parent.ts";
import { isWithin } from "../config/paths.ts";
import { ownDepth } from "../config/settings.ts";
import { backgroundCeiling } from "../config/tools.ts";
import { isExplicitlyTrusted } from "../config/trust.ts";
import type { Child, Listener } from "../drivers/driver.ts";
import type { Spares } from "../drivers/spares.ts";
import type { Plan } from "./plan.ts";
import type { Run } from "./run.ts";

export interface Launch {
  plan: Plan;
  run: Run;
  /** What the child starts from: the parent's conversation, or its own earlier one. */
  history: Message[];
  /** What the run's earlier rounds cost. */
  costSoFar: number;
  listener: Listener;
  parent: Parent;
  spares: Spares;
}

let acpDriver: Promise<typeof import("../drivers/acp-child.ts")> | undefined;

export function toolPolicy({ tools: { policy }, settings }: Plan, background: boolean): ToolPolicy {
  return { ...policy, only: (background && backgroundCeiling(settings)) || policy.only };
}

async function brief({ plan, run, history, listener }: Launch): Promise<{ prompt: string; situation: string }> {
  const { record, dir, decided: signal } = run;
  const { role, tools, fork, memoryFile } = plan;
  const diff = role.autoContext.includes("gitDiff") ? await describeWorkingTree(plan.cwd, signal) : undefined;
  if (diff?.note) listener.emit({ type: "note", text: diff.note });
  const situation = guidance({
    readOnly: tools.readOnly,
    levelsBelow: tools.delegates ? plan.settings.maxDepth - ownDepth() - 1 : 0,
    notes: memoryFile && readNotes(memoryFile),
    canRemember: memoryFile !== undefined && !fork && !role.command,
  });
  const { only = ["*"] } = toolPolicy(plan, record.background);
  const forkTools = fork && tools.expected.filter((tool) => matchesTool(only, tool));
  const roleInMessage = fork ? record.round === 1 : role.command && history.length === 0;
  const prompt = paragraphs(
    roleInMessage && roleAsMessage(role.systemPrompt, situation, forkTools),
    firstMessage(plan.assignment, diff?.text, writeAttachments(plan.attachments, dir)),
  );
  return { prompt, situation };
}

function nestingOf({ plan, run, parent }: Launch): Nesting {
  return {
    allowAgents: plan.role.allowAgents,
    readOnly: plan.tools.readOnly,
    projectTrusted:
      plan.child.kind === "pi" &&
      plan.child.boot.trusted &&
      (!isWithin(resolve(parent.ctx.cwd), plan.cwd) || isExplicitlyTrusted(parent)),
    runsDir: join(run.dir, `nested-${run.record.round}`),
  };
}

function recap(history: Message[]): string {
  const said = history.filter(({ role }) => role === "user" || role === "assistant");
  return `${tagged("earlier_conversation", said.map(({ role, content }) => `${role}: ${contentText(content)}`).join("\n\n"))}\n\n`;
}

export async function launch(launching: Launch): Promise<Child> {
  const { plan, history, listener, parent } = launching;
  const { record, decided: signal } = launching.run;
  const { role, settings, child } = plan;
  const { prompt, situation } = await brief(launching);
  const tools = toolPolicy(plan, record.background);

  if (child.kind === "acp") {
    acpDriver ??= import("../drivers/acp-child.ts");
    const { runAcpAgent } = await acpDriver;
    await parent.ready;
    signal.throwIfAborted();
    const ask = async (action: string, stopped: AbortSignal): Promise<boolean> => {
      await parent.ready;
      return parent.ctx.ui.confirm(`Allow ${record.id} to do this?`, action, { signal: stopped });
    };
    const permissions = {
      tools,
      readOnly: plan.tools.readOnly,
      allowed: role.permissions === "allow",
      ask: parent.ctx.hasUI ? ask : undefined,
    };
    const resume =
      history.length > 0
        ? { sessionId: record.setup.acpSession, costSoFar: launching.costSoFar, recap: recap(history) }
        : undefined;
    const command = [...(plan.sandbox ?? []), ...child.command];
    return runAcpAgent(
      { name: child.name, command, cwd: plan.cwd, remoteCwd: role.remoteCwd, prompt, permissions, resume },
      listener,
    );
  }

  await parent.ready;
  const { model, thinkingLevel } = child.choice;
  const nesting = plan.tools.delegates ? nestingOf(launching) : undefined;
  const provider = await carryProvider(parent.ctx, model.provider);
  signal.throwIfAborted();
  const asksToProceed = (role.maxTurns ?? settings.maxTurns ?? role.maxCostUsd ?? settings.maxCostUsd) !== undefined;
  const briefing = {
    prompt,
    systemPrompt: role.systemPrompt,
    guidance: situation,
    history,
    fork: plan.fork !== undefined,
  };
  const bounds = { tools, sandbox: plan.sandbox, memoryFile: plan.memoryFile, asksToProceed, nesting };
  return launching.spares.take(child.boot).run({ ...briefing, ...bounds, model, thinkingLevel, provider }, listener);
}
