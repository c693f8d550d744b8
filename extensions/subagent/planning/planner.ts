// Checks a whole request and resolves it into plans. All that can be refused is refused here.

import { checkAttachments } from "../briefing/attachments.ts";
import { forkHistory } from "../briefing/fork-history.ts";
import { type Catalog, findRole, loadCatalog } from "../config/catalog.ts";
import type { RoleEntry } from "../config/role.ts";
import type { Host } from "../host/host.ts";
import { type Note, note } from "../protocol/notes.ts";
import { nameKey } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { itemInProtection, mustHoldBack } from "./acceptance.ts";
import { wantsIsolation, withIsolationAfterKept } from "./isolation.ts";
import { itemInCommand } from "./items.ts";
import { type Order, orderOf } from "./order.ts";
import type { Plan, PlannedOptions, PlanningContext } from "./plan.ts";
import { planOptions } from "./plan-options.ts";
import type { SubagentRequest } from "./request.ts";
import { notesOnRequest, type Task, tasksOf } from "./tasks.ts";

const MOST_CONFIG_WARNINGS = 3;

/** `remarks` are the caller's own notes on the request. */
export async function planRequest(
  request: SubagentRequest,
  planning: PlanningContext,
  remarks: Note[] = [],
): Promise<Plan[]> {
  const tasks = tasksOf(request);
  const call = { order: orderOf(request), maxCostUsd: request.maxCostUsd };
  return planTasks(tasks, planning, [...notesOnRequest(request), ...remarks], call);
}

export async function planTasks(
  tasks: Task[],
  planning: PlanningContext,
  remarks: Note[],
  call: { order?: Order; maxCostUsd?: number } = {},
): Promise<Plan[]> {
  const { host } = planning;
  const catalog = await catalogFor(tasks, host);
  checkMayDelegate(tasks, catalog, host);

  // All tasks that have these have the same ones.
  const attachments = checkAttachments(
    tasks.findLast((task) => task.attachments)?.attachments ?? [],
  );
  const history = tasks.some(({ fork }) => fork) ? forkHistory(host.conversation) : undefined;
  const isIsolated = (task: Task): boolean =>
    mustHoldBack(task, findRole(catalog, task.agent), planning) ||
    wantsIsolation(task.isolation, findRole(catalog, task.agent), catalog.settings, planning);
  const steps = withIsolationAfterKept(tasks, call.order ?? [], isIsolated);

  // A thousand tasks seldom differ in more than their text.
  const planned = new Map<string, Promise<PlannedOptions>>();
  const optionsOf = (whole: Task): Promise<PlannedOptions> => {
    const { task, context, label, item, unplacedItem, after, attachments, ...options } = whole;
    const key = JSON.stringify(options);
    const result = planned.get(key) ?? planOptions(whole, catalog, planning);
    planned.set(key, result);
    return result;
  };

  // What concerns the whole call is said once, with its first run.
  const callNotes = [...notesOnConfig(catalog), ...remarks];
  const plans: Plan[] = [];
  // In turn, as each folder that an item names takes a git process to check.
  for (const [index, task] of steps.entries()) {
    const options = await optionsOf(task);
    const notes = [
      ...(index === 0 ? callNotes : []),
      ...options.notes,
      ...notesOnBudget(call, options),
    ];
    const plan = Object.freeze({
      ...options,
      ...(task.item === undefined ? {} : withItem(options, task.item, planning)),
      task,
      assignment: { task: task.task, context: task.context, item: task.unplacedItem },
      attachments: task.attachments ? attachments : [],
      fork: task.fork ? history : undefined,
      routerStates: task.fork ? host.models.routerStates() : [],
      notes: Object.freeze(notes),
    });
    plans.push(plan);
  }
  return plans;
}

function withItem(options: PlannedOptions, item: string, planning: PlanningContext): Partial<Plan> {
  const filled = (commands: readonly string[]): string[] =>
    commands.map((command) => itemInCommand(command, item));
  return {
    setup: filled(options.setup),
    verify: filled(options.verify),
    protect: itemInProtection(options, item, planning),
  };
}

function notesOnBudget({ maxCostUsd }: SubagentRequest, { abilities }: PlannedOptions): Note[] {
  if (maxCostUsd === undefined || abilities.alwaysReportsCost) return [];
  return [note("unenforced", "It counts toward maxCostUsd only as far as it reports its cost.")];
}

/** A role that is unknown may be one of the project's, which need trust. */
async function catalogFor(tasks: Task[], host: Host): Promise<Catalog> {
  const catalog = loadCatalog(host.roleScope());
  const entryOf = (name: string): RoleEntry | undefined => catalog.entries.get(nameKey(name));
  const knowsAll = tasks
    .flatMap(({ agent, review, judge }) => [agent, review, judge, entryOf(agent)?.role?.review])
    .every((name) => !name || entryOf(name));
  if (knowsAll || !catalog.withheld) return catalog;

  await host.trust.ask();
  return loadCatalog(host.roleScope());
}

function checkMayDelegate(tasks: Task[], { settings, fatal }: Catalog, host: Host): void {
  if (host.depth >= settings.maxDepth) {
    const depth = `depth ${host.depth} of ${settings.maxDepth} (maxDepth)`;
    throw new Refusal(`The depth limit is reached: ${depth}. Do this task yourself.`);
  }
  if (fatal) {
    throw new Refusal(
      `The subagent settings must be mended first, as they hold restrictions. ${fatal}`,
    );
  }
  if (tasks.some(({ fork }) => fork) && host.coordinator.isOn) {
    throw new Refusal("fork is refused in coordinator mode. Use context.");
  }
}

function notesOnConfig({ warnings }: Catalog): Note[] {
  return warnings
    .slice(0, MOST_CONFIG_WARNINGS)
    .map((warning) => note("setup", `Config problem: ${warning}`));
}
