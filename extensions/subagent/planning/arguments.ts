// Mends arguments as models really send them, before pi validates them against the schema.

import { THINKING_CHOICES } from "../protocol/thinking.ts";
import { isRecord } from "../text/calls.ts";
import { hasAlternatives, PATTERN_SEPARATOR } from "../text/patterns.ts";
import { Refusal } from "../util/errors.ts";
import { CALL_KEYS, SHAPE, type SubagentRequest, TASK_KEYS } from "./request.ts";

type Fields = Record<string, unknown>;

/** The names that models bring from other agents. */
const SYNONYMS: Record<string, string> = {
  subagent_type: "agent",
  prompt: "task",
  description: "label",
  run_in_background: "background",
  async: "background",
  inherit_context: "fork",
  worktree: "isolation",
  isolated: "isolation",
  dependsOn: "after",
  needs: "after",
};

export const spelling = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");

const OUR_NAMES = new Map([
  ...[...CALL_KEYS, ...TASK_KEYS].map((name) => [spelling(name), name] as const),
  ...Object.entries(SYNONYMS).map(([theirs, ours]) => [spelling(theirs), ours] as const),
]);

/** The parameter that this name stands for. */
export const ourName = (typed: string): string | undefined => OUR_NAMES.get(spelling(typed));

/** Models fill optional fields with null, "", [] or {} to mean unset. */
export function withoutUnset(fields: Fields): Fields {
  const isUnset = (value: unknown): boolean =>
    value === undefined ||
    value === null ||
    value === "" ||
    (typeof value === "object" && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isUnset(value)));
}

export function fromJson(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

export const asText = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value, null, 2);
export const asWord = (value: unknown): string => String(value).trim().toLowerCase();

/** Our own name wins where both are given, except that no isolation and no order is dropped. */
export function inOurNames(given: Fields): Fields {
  const fields = { ...given };
  for (const [typed, value] of Object.entries(given)) {
    const ours = ourName(typed);
    if (!ours || ours === typed) continue;
    if (ours === "after") {
      fields.after = [fields.after ?? [], value].flat();
      delete fields[typed];
      continue;
    }

    const asksForIsolation = ours === "isolation" && asWord(value) === "true";
    if (asksForIsolation || !(ours in fields)) fields[ours] = value;
    // A synonym that our own name overrules is kept, so that the result names it as ignored.
    if (fields[ours] === value) delete fields[typed];
  }
  return fields;
}

function mendIsolation(given: unknown): string {
  if (["none", "off", "false"].includes(asWord(given))) return "none";
  if (["worktree", "true"].includes(asWord(given))) return "worktree";
  throw new Refusal('isolation must be "none" or "worktree".');
}

function mendThinkingLevel(given: unknown): string | undefined {
  const level = asWord(given);
  if (level === "default") return undefined;
  if (THINKING_CHOICES.some((known) => known === level)) return level;
  throw new Refusal(`thinkingLevel must be one of ${THINKING_CHOICES.join(", ")}.`);
}

function mendSetup(given: unknown): string {
  if (typeof given !== "string") throw new Refusal("setup must be one shell command, as text.");
  return given.trim();
}

function mendProtect(given: unknown): string[] {
  const list = Array.isArray(fromJson(given)) ? fromJson(given) : given;
  const patterns =
    typeof list === "string" ? list.split(PATTERN_SEPARATOR).map((part) => part.trim()) : list;
  if (!Array.isArray(patterns) || patterns.some((pattern) => typeof pattern !== "string"))
    throw new Refusal('protect must be a list of patterns, such as ["test/", "*.lock"].');
  if (patterns.some(hasAlternatives))
    throw new Refusal("protect reads as .gitignore does, which has no {a,b}. List each pattern.");
  return patterns.filter(Boolean);
}

function mendRoleName(parameter: string): (given: unknown) => string | undefined {
  return (given) => {
    if (given === false) return undefined;
    if (typeof given === "string" && given.trim()) return given.trim();
    throw new Refusal(`${parameter} must be the name of one role, such as "reviewer".`);
  };
}

function mendBranch(given: unknown): string | undefined {
  // Some models fill every field that they do not want with false.
  if (given === false) return undefined;
  if (typeof given === "string" || typeof given === "number") return String(given).trim();
  throw new Refusal("branch must be the name of a branch, as text.");
}

function mendAttachment(given: unknown): Fields {
  if (!isRecord(given))
    throw new Refusal('Each attachment must be {"name": "...", "content": "..."}.');
  const { encoding, ...file } = given;
  return encoding ? { ...file, encoding: asWord(encoding).replace("-", "") } : file;
}

/** Some models fill every number with 0. */
const unlessZero = (given: unknown): number | undefined =>
  Number(given) === 0 ? undefined : Number(given);

const MENDERS: Record<string, (given: unknown) => unknown> = {
  context: asText,
  isolation: mendIsolation,
  thinkingLevel: mendThinkingLevel,
  verify: (given) => (typeof given === "string" ? given.trim() : given),
  setup: mendSetup,
  protect: mendProtect,
  review: mendRoleName("review"),
  judge: mendRoleName("judge"),
  branch: mendBranch,
  outputSchema: (given) =>
    /^\s*(\{\s*\}|null)?\s*$/.test(asText(given)) ? undefined : asText(given),
  fallbackModels: (given) => [given].flat().map(String),
  escalate: (given) => [fromJson(given) || []].flat().flatMap((names) => asText(names).split(",")),
  retries: Number,
  maxCostUsd: unlessZero,
  pilot: unlessZero,
  maxFailures: unlessZero,
  after: (given) => [given].flat().map(asText),
  job: asText,
  fresh: (given) => asWord(given) === "true",
  each: (given) => [given].flat().map(asText),
  attachments: (given) => [given].flat().map(mendAttachment),
};

function mendOptions(given: Fields): Fields {
  const fields = inOurNames(withoutUnset(given));
  if (Array.isArray(fields.model)) {
    const [first, ...rest] = fields.model;
    Object.assign(fields, { model: first, fallbackModels: fields.fallbackModels ?? rest });
  }
  for (const [key, mend] of Object.entries(MENDERS)) {
    if (key in fields) fields[key] = mend(fields[key]);
  }
  return withoutUnset(fields);
}

function mendTask(given: unknown, index: number): Fields {
  const fields = isRecord(given) ? mendOptions(given) : {};
  if (!fields.agent)
    throw new Refusal(`Task ${index + 1} must be an object with its own agent and task. ${SHAPE}`);
  return { task: "", ...fields };
}

export function mendSubagentArguments(given: unknown): SubagentRequest {
  if (!isRecord(given)) throw new Refusal(SHAPE);
  const structured = ["tasks", "chain", "each", "attachments"].map((key) => [
    key,
    fromJson(given[key]),
  ]);
  const fields = mendOptions({ ...given, ...Object.fromEntries(structured) });

  if (Array.isArray(fields.chain)) {
    if (fields.tasks) throw new Refusal("Put the steps in tasks, and set chain to true.");
    Object.assign(fields, { tasks: fields.chain, chain: true });
  }
  if (fields.tasks) fields.tasks = [fields.tasks].flat().map(mendTask);
  return fields;
}
