// Spreads a request into its tasks, and refuses one that is empty, too large or at odds with itself.

import { MAX_RETRIES } from "../config/timings.ts";
import { type Note, note } from "../protocol/notes.ts";
import { MB, oneLine } from "../text/format.ts";
import { nameKey } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { ITEM, itemInFolder, itemInText } from "./items.ts";
import {
  CALL_KEYS,
  isJob,
  SEE_HELP,
  SHAPE,
  type SubagentRequest,
  TASK_KEYS,
  type TaskRequest,
} from "./request.ts";

const MAX_TASKS = 1000;
export const MAX_LISTED_ITEMS = 10_000;
const MAX_INPUT_BYTES = 16 * MB;
const MAX_LISTED_INPUT_BYTES = 160 * MB;
/** Unknown parameters with such names ask for a restriction, which must not be dropped. */
const RESTRICTION =
  /readonly|tool|sandbox|permission|deny|allow|exclude|turns|steps|budget|cost|maxtokens|timeout|network|dryrun|isolat|protect|(?<!p)review|verif|branch/;
/** These ask for one by being false. */
const LIBERTY = /^(allow|(can|use|enable)?(network|internet|tools|write|edit|shell|bash))/;

/** These hold back what a whole call does, so in a task they would have no effect. */
const ONLY_OF_CALL = ["branch", "judge", "pilot", "maxFailures"] as const;

/** A task with the options of its call filled in. */
export type Task = TaskRequest &
  Pick<
    SubagentRequest,
    "fork" | "background" | "cleanup" | "attachments" | "race" | "judge" | "eachFrom" | "branch"
  > & {
    /** With `each`. Commands and patterns get it when the task is planned. */
    item?: string;
    /** The item, if the words of the task have no place for it. It then joins the context. */
    unplacedItem?: string;
    /** It is resumed with nothing new to tell the child, so an answer that it has given still stands. */
    isUnchanged?: boolean;
    /** Its model is one to switch to, so no other may stand in for it. */
    switchesModel?: boolean;
    /** It is a task of a job, and no single run. The scheduler sets this. */
    isOfJob?: boolean;
  };

function checkShape(request: SubagentRequest): void {
  const { agent, tasks, each, eachFrom, race, chain } = request;
  if ("after" in request)
    throw new Refusal("after belongs in one of the tasks, and names the labels of others.");
  if (race && chain)
    throw new Refusal(
      "race and chain do not go together: rivals run side by side, and steps in order.",
    );
  if (each && tasks)
    throw new Refusal("each and tasks do not go together. With each, give one agent and one task.");
  if (request.branch?.includes(ITEM))
    throw new Refusal(
      `${ITEM} is not replaced in branch, as all runs of a call land on one branch.`,
    );
  if (!agent && !tasks) throw new Refusal(`No agent was named. ${SHAPE}`);

  const amount = (tasks ?? each ?? []).length;
  if (amount > MAX_TASKS && !eachFrom) {
    throw new Refusal(
      `${amount} ${each ? "items" : "tasks"} are over the limit of ${MAX_TASKS} a call. ${each ? "eachFrom takes more" : "Split them up"}.`,
    );
  }
  const blank = each?.findIndex((item) => !item.trim()) ?? -1;
  if (blank >= 0) throw new Refusal(`Item ${blank + 1} of each is empty.`);
}

function checkSize({
  task = "",
  context = "",
  eachFrom,
  tasks = [],
  each = [],
  attachments = [],
}: SubagentRequest): void {
  const bytesOf = (text = ""): number => Buffer.byteLength(text);
  const withItem = (text: string, item: string): number =>
    text.includes(ITEM) ? bytesOf(text) + (text.split(ITEM).length - 1) * bytesOf(item) : 0;
  const limit = eachFrom ? MAX_LISTED_INPUT_BYTES : MAX_INPUT_BYTES;
  const sizes = [
    bytesOf(context) + bytesOf(task),
    ...tasks.map((item) => bytesOf(item.task) + bytesOf(item.context)),
    ...each.map((item) => withItem(task, item) + withItem(context, item) || bytesOf(item)),
    ...attachments.map(({ content, encoding }) => Buffer.byteLength(content, encoding)),
  ];

  const bytes = sizes.reduce((sum, size) => sum + size);
  if (bytes > limit) {
    const size = `Task, context and attachments come to ${(bytes / MB).toFixed(1)} MB`;
    throw new Refusal(
      `${size}, over the limit of ${limit / MB} MB a call. Pass file paths instead.`,
    );
  }
}

function checkNumbers({ maxCostUsd = 1, retries = 0 }: SubagentRequest | TaskRequest): void {
  if (!(maxCostUsd > 0)) throw new Refusal("maxCostUsd must be an amount in dollars, above 0.");
  if (!Number.isInteger(retries) || retries < 0 || retries > MAX_RETRIES) {
    throw new Refusal(`retries must be a whole number from 0 to ${MAX_RETRIES}.`);
  }
}

function checkPauses(request: SubagentRequest): void {
  for (const name of ["pilot", "maxFailures"] as const) {
    const amount = request[name];
    if (amount === undefined) continue;
    if (!Number.isInteger(amount) || amount < 1)
      throw new Refusal(`${name} must be a whole number of tasks, from 1 up.`);
    if (!isJob(request))
      throw new Refusal(`${name} pauses a job, so it needs tasks, each or eachFrom.`);
  }
}

function unknownParameters(request: SubagentRequest): [string, unknown][] {
  const inTasks = (request.tasks ?? []).flatMap((item) => Object.entries(item));
  return [
    ...Object.entries(request).filter(([key]) => !CALL_KEYS.includes(key)),
    ...inTasks.filter(([key]) => !TASK_KEYS.includes(key)),
  ];
}

function checkRestrictions(request: SubagentRequest): void {
  const unknown = unknownParameters(request);
  const misplaced = ONLY_OF_CALL.find((name) =>
    unknown.some(([key, value]) => key === name && value !== request[name]),
  );
  if (misplaced)
    throw new Refusal(`${misplaced} belongs in the call, and not in one of its tasks.`);

  const [name] =
    unknown
      .filter(([key]) => !ONLY_OF_CALL.some((name) => name === key))
      .find(([key, value]) => (value === false ? LIBERTY : RESTRICTION).test(nameKey(key))) ?? [];
  if (name === undefined) return;
  throw new Refusal(
    `"${oneLine(name, 60)}" is no parameter, and nothing ran without the restriction that it asks for. Tools and read-only come from the role; a call has timeoutMs, maxCostUsd, isolation, verify, protect, review and branch. ${SEE_HELP}`,
  );
}

function itemsOf(request: SubagentRequest): Task[] {
  const { agent = "", task = "", context, cwd, label, tasks, each } = request;
  if (!each) return tasks ?? [{ agent, task, label }];
  const hasPlace = task.includes(ITEM) || context?.includes(ITEM);
  return each.map((item) => ({
    agent,
    label: item,
    item,
    unplacedItem: hasPlace ? undefined : item,
    task: itemInText(task, item),
    context: context && itemInText(context, item),
    cwd: cwd && itemInFolder(cwd, item),
  }));
}

/** An unknown parameter must not pass for one of the fields that only we set. */
function onlyKnown<Fields extends object>(fields: Fields, keys: string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => keys.includes(key))) as Fields;
}

export function tasksOf(request: SubagentRequest): Task[] {
  checkShape(request);
  checkSize(request);
  checkRestrictions(request);
  checkPauses(request);
  for (const options of [request, ...(request.tasks ?? [])]) checkNumbers(options);

  const tasks = spreadTasks(request);
  const blank = tasks.findIndex(({ task }) => !task.trim());
  if (blank >= 0) {
    throw new Refusal(
      `${request.tasks ? `Task ${blank + 1}` : "The task"} is empty. Say what should be done.`,
    );
  }
  return tasks;
}

/** Without the checks. A stored job has passed them, and its job file may since have added to it. */
export function spreadTasks(request: SubagentRequest): Task[] {
  const known = onlyKnown(request, CALL_KEYS);
  // The call's own maxCostUsd is no default, but a budget for all.
  const { label, tasks, each, chain, maxCostUsd, pilot, maxFailures, ...defaults } = known;
  // These belong to the call, and no task can override them.
  const { fork, background, cleanup, attachments, race, eachFrom, branch } = request;
  return itemsOf(request).map((item) => ({
    ...defaults,
    ...(tasks ? onlyKnown(item, TASK_KEYS) : item),
    fork,
    background,
    cleanup,
    attachments,
    race,
    eachFrom,
    branch,
  }));
}

/** What the request holds that is not used. */
export function notesOnRequest(request: SubagentRequest): Note[] {
  const notes: Note[] = [];
  if (request.tasks && request.task?.trim()) {
    notes.push(note("setup", "The top-level task was not run, because tasks was given too."));
  }

  const unknown = new Set(unknownParameters(request).map(([key]) => key));
  if (unknown.size > 0) {
    const names = oneLine([...unknown].join(", "));
    notes.push(note("setup", `Ignored unknown parameters: ${names}. ${SEE_HELP}`));
  }
  return notes;
}
