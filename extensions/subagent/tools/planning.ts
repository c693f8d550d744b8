// Checks a whole request and resolves it into plans. Everything that can be refused is refused here.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { checkAttachments } from "../briefing/attachments.ts";
import { forkHistory } from "../briefing/history.ts";
import { memoryFile } from "../briefing/memory.ts";
import { type Catalog, findRole, loadCatalog } from "../config/catalog.ts";
import { MAX_TIMER_MS } from "../config/fields.ts";
import { chooseModel, modelName, parentModel } from "../config/models.ts";
import type { Parent } from "../config/parent.ts";
import { configDir, resolveTyped } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import { sandboxPrefix, sandboxProblem } from "../config/sandbox.ts";
import { ownDepth, type Settings } from "../config/settings.ts";
import { chooseTools, delegates, type ToolChoice } from "../config/tools.ts";
import { askForTrust, isExplicitlyTrusted, trustsFolder } from "../config/trust.ts";
import type { Boot } from "../drivers/pi-boot.ts";
import type { Plan } from "../runs/plan.ts";
import { MB, oneLine } from "../text/format.ts";
import { nameKey } from "../text/names.ts";
import { SHAPE } from "./arguments.ts";
import { type SubagentRequest, subagentParameters, type TaskRequest } from "./declarations.ts";

export const MAX_TASKS = 8;
const MAX_INPUT_BYTES = 16 * MB;

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** A path is relative to the file that names it. Anything else, such as npm:x or builtin:mcp, is pi's to resolve. */
function extensionSource(source: string, base: string): string {
  return /^(\w{2,}:|git@)/.test(source) ? source : resolveTyped(base, source);
}

export function bootFor(parent: Parent, settings: Settings, role: Role | undefined, cwd: string, fork = false): Boot {
  const extensions = [
    ...settings.extensions.map((source) => extensionSource(source, configDir())),
    ...(role?.extensions.map((source) => extensionSource(source, dirname(role.file))) ?? []),
  ];
  const nests = role !== undefined && delegates(role, settings);
  const sessionId = fork ? parent.ctx.sessionManager.getSessionId() : undefined;
  return { cwd, sessionId, trusted: trustsFolder(parent, cwd), extensions: [...new Set(extensions)], delegates: nests };
}

function tasksOf(request: SubagentRequest): { tasks: TaskRequest[]; notes: string[] } {
  const { agent, task = "", label, context, model, thinkingLevel, timeoutMs, cwd } = request;
  const listed = request.tasks ?? (agent ? [{ agent, task, label }] : []);
  if (listed.length === 0) throw new Error(`No agent was named. ${SHAPE}`);
  if (listed.length > MAX_TASKS)
    throw new Error(`${listed.length} tasks are over the limit of ${MAX_TASKS} a call. Split them up.`);
  const blank = listed.findIndex((item) => !item.task.trim());
  if (blank >= 0)
    throw new Error(`${request.tasks ? `Task ${blank + 1}` : "The task"} is empty. Say what the subagent should do.`);

  const texts = [context, ...listed.flatMap((item) => [item.task, item.context])];
  const files = request.attachments?.map(({ content, encoding }) => Buffer.byteLength(content, encoding)) ?? [];
  const bytes = [...texts.map((text) => Buffer.byteLength(text ?? "")), ...files].reduce((a, b) => a + b);
  if (bytes > MAX_INPUT_BYTES) {
    throw new Error(
      `Task, context and attachments come to ${(bytes / MB).toFixed(1)} MB, over the limit of 16 MB a call. Pass file paths instead.`,
    );
  }

  const notes: string[] = [];
  if (request.tasks && task.trim()) notes.push("The top-level task was not run, because tasks was given too.");
  const unknown = Object.keys(request).filter((key) => !(key in subagentParameters.properties));
  if (unknown.length > 0) notes.push(`Ignored unknown parameters: ${oneLine(unknown.join(", "))}.`);
  return { tasks: listed.map((item) => ({ context, model, thinkingLevel, timeoutMs, cwd, ...item })), notes };
}

function chooseChild(
  task: TaskRequest,
  request: SubagentRequest,
  role: Role,
  cwd: string,
  settings: Settings,
  parent: Parent,
): Pick<Plan, "child" | "notes"> {
  if (role.command) {
    if (request.fork)
      throw new Error(
        `${role.name} is an outside agent, and ACP cannot fork a conversation. Put what it needs in context.`,
      );
    if (request.attachments && role.remoteCwd)
      throw new Error(`${role.name} runs on another machine, where attachments do not reach. Use context.`);
    const wished = task.model ?? task.thinkingLevel ?? role.model ?? role.thinkingLevel;
    const notes = wished ? ["An outside agent chooses its own model and thinking level; set them in its command."] : [];
    return { child: { kind: "acp", name: basename(role.command[0] ?? ""), command: role.command }, notes };
  }
  const choice = chooseModel(task, role, settings, parent);
  const boot = bootFor(parent, settings, role, cwd, request.fork);
  const missing = boot.extensions.find((source) => source === resolve(source) && !existsSync(source));
  if (missing)
    throw new Error(
      `The extension ${missing} does not exist. Mend "extensions" in the role ${role.name} or in the settings.`,
    );
  const own = parentModel(parent.ctx);
  const forfeits = request.fork && own && modelName(own) !== modelName(choice.model);
  const warning = forfeits
    ? [`Warning: this fork uses a different model than ${modelName(own)}, so it forfeits the prompt cache.`]
    : [];
  return { child: { kind: "pi", boot, choice }, notes: [...choice.notes, ...warning] };
}

async function chooseSandbox(
  role: Role,
  tools: ToolChoice,
  folders: string[],
): Promise<Pick<Plan, "sandbox" | "notes">> {
  const shells = tools.expected.filter((tool) => /^(bash|powershell)$|\*/.test(tool));
  if (!tools.readOnly || (shells.length === 0 && !role.command && tools.policy.allow)) return { notes: [] };
  const problem = role.remoteCwd ? "the agent runs on another machine" : await sandboxProblem();
  if (!problem) return { sandbox: sandboxPrefix(folders), notes: [] };
  if (role.sandbox === "require")
    throw new Error(`The role ${role.name} requires a sandbox, and there is no usable one: ${problem}.`);
  return { notes: [`No sandbox (${problem}), so its commands could write to the project.`] };
}

async function planTask(task: TaskRequest, request: SubagentRequest, catalog: Catalog, parent: Parent): Promise<Plan> {
  const { settings } = catalog;
  const project = parent.ctx.cwd;
  const role = findRole(catalog, task.agent);
  const cwd = resolveTyped(project, task.cwd ?? ".");
  if (!isFolder(cwd)) throw new Error(`cwd ${oneLine(cwd, 300)} does not exist, or is not a folder.`);
  const timeoutMs = task.timeoutMs ?? role.timeoutMs ?? settings.timeoutMs;
  if (timeoutMs < 0) throw new Error("timeoutMs must be 0 (no limit) or more.");

  const untrusted = role.memory === "project" && !isExplicitlyTrusted(parent);
  const notesFile = role.memory && !untrusted ? memoryFile(role, project) : undefined;
  const tools = chooseTools(role, settings, parent, notesFile !== undefined);
  const { child, notes } = chooseChild(task, request, role, cwd, settings, parent);
  const { sandbox, notes: sandboxNotes } = await chooseSandbox(role, tools, [project, cwd]);
  if (untrusted) notes.push("Ran without its project notes, which need project trust (/trust or --approve).");
  return {
    role,
    settings,
    assignment: { task: task.task, context: task.context },
    label: task.label && oneLine(task.label, 80),
    cwd,
    timeoutMs: Math.min(timeoutMs, MAX_TIMER_MS),
    tools,
    sandbox,
    memoryFile: notesFile,
    attachments: [],
    background: request.background ?? false,
    cleanup: request.cleanup ?? "keep",
    notes: [...notes, ...tools.notes, ...sandboxNotes],
    child,
  };
}

export async function planRequest(request: SubagentRequest, parent: Parent): Promise<Plan[]> {
  const { tasks, notes } = tasksOf(request);
  let catalog = loadCatalog(parent);
  if (catalog.withheld && tasks.some(({ agent }) => !catalog.entries.has(nameKey(agent)))) {
    await askForTrust(parent);
    catalog = loadCatalog(parent);
  }
  const { maxDepth } = catalog.settings;
  if (catalog.fatal)
    throw new Error(`The subagent settings must be mended first, as they hold restrictions. ${catalog.fatal}`);
  if (ownDepth() >= maxDepth)
    throw new Error(
      `The depth limit is reached: depth ${ownDepth()} of ${maxDepth} (maxDepth). Do this task yourself.`,
    );

  if (request.fork && parent.toolsSetAside) {
    throw new Error("fork is refused in coordinator mode, as the child would be a coordinator too. Use context.");
  }

  const attachments = checkAttachments(request.attachments ?? []);
  const plans = await Promise.all(tasks.map((task) => planTask(task, request, catalog, parent)));
  plans[0]?.notes.unshift(...notes, ...catalog.warnings.slice(0, 3).map((warning) => `Config problem: ${warning}`));
  const fork = request.fork ? forkHistory(parent) : undefined;
  return plans.map((plan) => ({ ...plan, attachments, fork }));
}
