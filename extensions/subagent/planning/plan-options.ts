// Resolves the options of one task against its role and the settings, or refuses them.

import { memoryFile } from "../briefing/memory.ts";
import { paragraphs } from "../briefing/prompt.ts";
import { type Catalog, findRole } from "../config/catalog.ts";
import { MAX_TIMER_MS } from "../config/fields.ts";
import { isFolder, resolveTyped } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import { DEFAULT_SETTINGS, type Settings } from "../config/settings.ts";
import type { Abilities } from "../drivers/driver.ts";
import type { Host } from "../host/host.ts";
import { inCheckout } from "../protocol/detours.ts";
import { type Note, note } from "../protocol/notes.ts";
import { canWrite } from "../protocol/permissions.ts";
import { formatDuration, oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { chooseProtection, mustHoldBack } from "./acceptance.ts";
import { checkExtensions, chooseBoot } from "./boot.ts";
import { startsFromBranch } from "./branch.ts";
import { chooseCheckOn } from "./check-on.ts";
import { chooseCommands, chooseShape } from "./checks.ts";
import { checkInPlace, checkIsolation, wantsIsolation } from "./isolation.ts";
import { chooseEscalation, chooseModel } from "./models.ts";
import { permissionsFor } from "./permissions.ts";
import type { Plan, PlannedOptions, PlanningContext } from "./plan.ts";
import { judgeOf, reviewersOf } from "./referees.ts";
import { chooseSandbox } from "./sandbox.ts";
import { wantedFromParent } from "./shared-tools.ts";
import { chooseSkills } from "./skills.ts";
import type { Task } from "./tasks.ts";
import { chooseTools } from "./tools.ts";

export async function planOptions(
  task: Task,
  catalog: Catalog,
  context: PlanningContext,
  role = findRole(catalog, task.agent),
): Promise<PlannedOptions> {
  const { settings } = catalog;
  const { host, drivers } = context;
  const abilities = drivers.abilities(role);
  checkAbilities(task, role, abilities);

  const cwd = workingFolder(task, host);
  const limits = chooseLimits(task, role, settings);
  const boot = chooseBoot({ role, cwd, fork: task.fork }, settings, context);
  if (!abilities.bringsOwnTools) checkExtensions(boot);

  const shape = await chooseShape(task, role);
  const setup = chooseCommands("setup", task, role, context);
  const verify = chooseCommands("verify", task, role, context);
  const skills = chooseSkills(role, host);

  const isRival = task.race === true && canWrite(permissionsFor(role, context));
  const isOnBranch = await startsFromBranch(task, role, cwd, context);
  const isHeldBack = mustHoldBack(task, role, context);
  const isIsolated =
    isRival || isOnBranch || isHeldBack || wantsIsolation(task.isolation, role, settings, context);
  if (isIsolated) await checkIsolation(role, cwd, context);
  else checkInPlace(task, role, context);
  const permissions = permissionsFor(role, context, { cwd, isIsolated });

  const checkOn = chooseCheckOn({ role, settings, permissions, isIsolated, verify }, context);

  const origin = await host.gates.origin(settings.parentGates);
  await host.tools.waitForMcp(wantedFromParent(role, settings));

  const memory = chooseMemory(role, host);
  const tools = chooseTools(role, settings, context, {
    hasMemory: memory.file !== undefined,
    permissions,
    fork: task.fork,
    hasShape: shape !== undefined,
  });
  const model = chooseModel(task, role, settings, context);
  const escalation = chooseEscalation(task, role, settings, context);
  const sandbox = await chooseSandbox(
    { role, tools, permissions, cwd, isIsolated, setup, verify },
    context,
  );
  const planReferee = (referee: Role): Promise<PlannedOptions> =>
    planOptions({ agent: referee.name, task: "", cwd }, catalog, context, referee);
  const reviewers = await Promise.all(reviewersOf(task, role, catalog, context).map(planReferee));
  const judge = judgeOf(task, catalog, context);

  return {
    role,
    abilities,
    settings,
    origin,
    systemPrompt: () => paragraphs(role.systemPrompt, skills.read()),
    shape,
    setup,
    verify,
    checkOn: checkOn.command,
    protect: await chooseProtection(task, role, cwd, context),
    reviewers,
    judge: judge && (await planReferee(judge)),
    cwd,
    boot,
    choice: model.choice,
    ownChoice: model.ownChoice,
    fallbacks: model.fallbacks,
    escalation: escalation.choices,
    limits,
    tools,
    permissions,
    sandbox,
    isIsolated,
    applies: task.apply ?? true,
    retries: task.retries ?? role.retries ?? settings.retries,
    levelsBelow: boot.delegates ? settings.maxDepth - host.depth - 1 : 0,
    memoryFile: memory.file,
    background: task.background ?? false,
    notes: [
      ...tools.notes,
      ...memory.notes,
      ...skills.notes,
      ...model.notes,
      ...escalation.notes,
      ...notesOnTimeLimit(task, role, settings),
      ...sandbox.notes,
      ...checkOn.notes,
    ],
  };
}

function checkAbilities(task: Task, role: Role, { cannot }: Abilities): void {
  const { name } = role;
  if (role.remoteCwd && !role.command) {
    throw new Refusal(
      `The role ${name} cannot run: remoteCwd needs command, or it would work on this machine.`,
    );
  }
  if (task.fork && cannot.fork) throw new Refusal(`${name} ${cannot.fork}. Use context.`);
  if (task.attachments && cannot.takeAttachments) {
    throw new Refusal(
      `Attachments do not reach ${name}, as it ${cannot.takeAttachments}. Use context.`,
    );
  }
}

/** An isolated caller that names a folder of the real tree gets that folder in its checkout. */
function workingFolder(task: Task, host: Host): string {
  const cwd = inCheckout(resolveTyped(host.workingDir, task.cwd ?? "."), host.detours);
  if (!isFolder(cwd))
    throw new Refusal(
      `cwd ${oneLine(cwd, 300)} does not exist, or is not a folder. Without cwd, a run works in the current folder.`,
    );
  return cwd;
}

function chooseLimits(task: Task, role: Role, settings: Settings): Plan["limits"] {
  const timeoutMs = task.timeoutMs ?? role.timeoutMs ?? settings.timeoutMs;
  if (timeoutMs < 0) throw new Refusal("timeoutMs must be 0 (no limit) or more.");

  // A task can lower the user's limit on cost, and never raise it.
  const costLimits = [task.maxCostUsd, role.maxCostUsd ?? settings.maxCostUsd].filter(
    (usd) => usd !== undefined,
  );
  return {
    timeoutMs: Math.min(timeoutMs, MAX_TIMER_MS),
    turns: role.maxTurns ?? settings.maxTurns,
    costUsd: costLimits.length > 0 ? Math.min(...costLimits) : undefined,
  };
}

/** Some models fill every number with 0. A longer limit is worth a note only if the user chose theirs. */
function notesOnTimeLimit({ timeoutMs }: Task, role: Role, settings: Settings): Note[] {
  const usual = role.timeoutMs ?? settings.timeoutMs;
  if (timeoutMs === undefined || usual === 0) return [];

  const isChosen = role.timeoutMs !== undefined || usual !== DEFAULT_SETTINGS.timeoutMs;
  const isLifted = timeoutMs === 0 || (isChosen && timeoutMs > usual);
  const given = timeoutMs === 0 ? "no limit" : formatDuration(timeoutMs);
  const text = `The call's timeoutMs: ${timeoutMs} (${given}) lifted the user's time limit of ${formatDuration(usual)}.`;
  return isLifted ? [note("unenforced", text)] : [];
}

function chooseMemory(role: Role, host: Host): { file?: string; notes: Note[] } {
  if (!role.memory) return { notes: [] };
  if (role.memory === "project" && !host.trust.isExplicit()) {
    const text = "Ran without its project notes, which need project trust (/trust or --approve).";
    return { notes: [note("setup", text)] };
  }
  return { file: memoryFile(role, host.projectDir), notes: [] };
}
