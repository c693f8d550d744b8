// Checks a whole request and resolves it into plans. All that can be refused is refused here.

import { checkAttachments } from "../briefing/attachments.ts";
import { forkHistory } from "../briefing/fork-history.ts";
import { type Catalog, findRole, loadCatalog } from "../config/catalog.ts";
import type { Host } from "../host/host.ts";
import { type Note, note } from "../protocol/notes.ts";
import { oneLine } from "../text/format.ts";
import { nameKey } from "../text/names.ts";
import { wantsIsolation, withChainIsolation } from "./isolation.ts";
import type { Plan, Surroundings } from "./plan.ts";
import { type PlannedOptions, planOptions } from "./plan-options.ts";
import type { SubagentRequest } from "./request.ts";
import { notesOnRequest, type Task, tasksOf } from "./tasks.ts";

const MOST_CONFIG_WARNINGS = 3;

/** `remarks` are the caller's own notes on the request. */
export async function planRequest(
  request: SubagentRequest,
  around: Surroundings,
  remarks: Note[] = [],
): Promise<Plan[]> {
  const { host } = around;
  const tasks = tasksOf(request);
  const catalog = await catalogFor(tasks, host);
  checkMayDelegate(request, catalog, host);

  const attachments = checkAttachments(request.attachments ?? []);
  const fork = request.fork ? forkHistory(host.conversation) : undefined;
  const isIsolated = (task: Task): boolean =>
    wantsIsolation(task.isolation, findRole(catalog, task.agent), catalog.settings, around);
  const steps = request.chain ? withChainIsolation(tasks, isIsolated) : tasks;

  // A thousand tasks seldom differ in more than their text.
  const setups = new Map<string, Promise<PlannedOptions>>();
  const setupOf = (full: Task): Promise<PlannedOptions> => {
    const { task, context, label, item, attachments, ...options } = full;
    const key = JSON.stringify(options);
    const setup = setups.get(key) ?? planOptions(full, catalog, around);
    setups.set(key, setup);
    return setup;
  };

  // What concerns the whole call is said once, with its first run.
  const callNotes = [...notesOnConfig(catalog), ...notesOnRequest(request), ...remarks];
  const plans = steps.map(async (task, index) => {
    const setup = await setupOf(task);
    const notes = [
      ...(index === 0 ? callNotes : []),
      ...setup.notes,
      ...notesOnBudget(request, setup),
    ];
    const assignment = { task: task.task, context: task.context, item: task.item };
    const label = task.label && oneLine(task.label, 80);
    return Object.freeze({
      ...setup,
      task,
      assignment,
      label,
      attachments,
      fork,
      notes: Object.freeze(notes),
    });
  });
  return Promise.all(plans);
}

function notesOnBudget({ maxCostUsd }: SubagentRequest, { abilities }: PlannedOptions): Note[] {
  if (maxCostUsd === undefined || abilities.alwaysReportsCost) return [];
  return [note("unenforced", "It counts toward maxCostUsd only as far as it reports its cost.")];
}

/** A role that is unknown may be one of the project's, which need trust. */
async function catalogFor(tasks: Task[], host: Host): Promise<Catalog> {
  const catalog = loadCatalog(host.roleScope());
  const knowsAll = tasks.every(({ agent }) => catalog.entries.has(nameKey(agent)));
  if (knowsAll || !catalog.withheld) return catalog;

  await host.trust.ask();
  return loadCatalog(host.roleScope());
}

function checkMayDelegate(
  request: SubagentRequest,
  { settings, fatal }: Catalog,
  host: Host,
): void {
  if (host.depth >= settings.maxDepth) {
    const depth = `depth ${host.depth} of ${settings.maxDepth} (maxDepth)`;
    throw new Error(`The depth limit is reached: ${depth}. Do this task yourself.`);
  }
  if (fatal) {
    throw new Error(
      `The subagent settings must be mended first, as they hold restrictions. ${fatal}`,
    );
  }
  if (request.fork && host.coordinator.isOn) {
    throw new Error("fork is refused in coordinator mode. Use context.");
  }
}

function notesOnConfig({ warnings }: Catalog): Note[] {
  return warnings
    .slice(0, MOST_CONFIG_WARNINGS)
    .map((warning) => note("setup", `Config problem: ${warning}`));
}
