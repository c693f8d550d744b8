// Makes a role of the fields in a file, or says what is wrong with them.

import { findName, nameKey, nearMiss } from "../text/names.ts";
import { isCosmetic, isForeignField, meaningOf } from "./dialects/fields.ts";
import type { Meaning } from "./dialects/meaning.ts";
import { withCopilotSets, withMeanings } from "./dialects/translate.ts";
import { describeIssue, splitModelList } from "./fields.ts";
import { problemAt } from "./files.ts";
import { type RoleEntry, roleSchema } from "./role.ts";

export interface RoleDraft {
  file: string;
  fields: Record<string, unknown>;
  /** For what the file says outside the fields: its name, a map key, a Markdown body. */
  implied: { name?: string; systemPrompt?: string };
  lineOf(field?: string): number | undefined;
}

const FIELDS = Object.keys(roleSchema.shape);
const SYNONYMS = new Map([
  ["disallowedtools", "denyTools"],
  ["allowedtools", "tools"],
  ["thinking", "thinkingLevel"],
  ["prompt", "systemPrompt"],
]);
/** Names that people guess for a restriction. Ignoring one would leave the role unrestricted. */
const MISNAMED_RESTRICTIONS: [key: RegExp, field: string][] = [
  [/^(?=.*tool).*(deny|denied|disallow|disable|exclude|block|forbid)/, "denyTools"],
  [/^(allow|enabled?|included?|permitted)tools$|^toolsallow/, "tools"],
  [/^max(cost|budget)/, "maxCostUsd"],
  [/^protect(ed)?(paths|files|patterns)$/, "protect"],
  [/^verify(command|cmd)$/, "verify"],
];
const SPELT_ELSEWHERE = ["disallowedTools", "thinking", "permissionMode", "sandbox_mode"];
const LOOKS_LIKE_PATH = /^(\{file:.+\}|\S+\.(md|txt|prompt))$/i;

interface Sorted {
  own: Record<string, unknown>;
  /** Each of our fields, as the file spells it. */
  typedAs: Record<string, string>;
  foreign: (Meaning & { typed: string })[];
  unknown: string[];
  errors: [typed: string | undefined, message: string][];
}

function ownField(typed: string): string | undefined {
  return findName(typed, FIELDS) ?? SYNONYMS.get(nameKey(typed));
}

/** Whether this is a field that bears on a run, ours or another agent's. */
export function isField(typed: string): boolean {
  return ownField(typed) !== undefined || (isForeignField(typed) && !isCosmetic(typed));
}

function probablyMeant(typed: string): string | undefined {
  const guess = MISNAMED_RESTRICTIONS.find(([key]) => key.test(nameKey(typed)));
  return nearMiss(typed, [...FIELDS, ...SPELT_ELSEWHERE]) ?? guess?.[1];
}

function sortFields(fields: Record<string, unknown>): Sorted {
  const sorted: Sorted = { own: {}, typedAs: {}, foreign: [], unknown: [], errors: [] };
  const { own, typedAs, foreign, unknown, errors } = sorted;

  for (const [typed, value] of Object.entries(fields)) {
    const meaning = meaningOf(typed, fields);
    const field = ownField(typed);
    if (meaning) {
      foreign.push({ ...meaning, typed });
      if (meaning.refusal) errors.push([typed, `${typed} ${meaning.refusal}`]);
    } else if (field) {
      if (field in typedAs) errors.push([typed, `${typed} repeats ${typedAs[field]}; keep one`]);
      typedAs[field] = typed;
      // An empty `tools:` could mean all or none, so it is left for the schema to refuse.
      if ((value !== null && value !== "") || field === "tools") own[field] = value;
    } else if (!isForeignField(typed)) {
      const meant = probablyMeant(typed);
      if (meant) errors.push([typed, `unknown field "${typed}" (did you mean ${meant}?)`]);
      else unknown.push(typed);
    }
  }
  for (const { set = {}, typed } of foreign) {
    for (const field of Object.keys(set)) typedAs[field] ??= typed;
  }
  return sorted;
}

function withFallbacks(values: Record<string, unknown>): Record<string, unknown> {
  if (!Array.isArray(values.model)) return values;
  const { model, fallbackModels } = splitModelList(values.model);
  return { ...values, model, fallbackModels: values.fallbackModels ?? fallbackModels };
}

function cautionsOn({ foreign, typedAs }: Sorted, systemPrompt: string, body = ""): string[] {
  const cautions = foreign.flatMap(({ typed, caution }) =>
    caution ? `The field ${typed} ${caution}` : [],
  );
  if (LOOKS_LIKE_PATH.test(systemPrompt))
    cautions.push(`The prompt "${systemPrompt}" looks like a path, and is taken as text.`);
  if (body.trim() && body.trim() !== systemPrompt) {
    cautions.push(
      `The field ${typedAs.systemPrompt} is the prompt, so the text below the front matter is not used.`,
    );
  }
  return cautions;
}

export function checkRole({ file, fields, implied, lineOf }: RoleDraft): RoleEntry {
  const typedFields = Object.keys(fields);
  const name = String(fields[findName("name", typedFields) ?? ""] ?? implied.name ?? "").trim();
  const at = (typed: string | undefined, message: string): string =>
    problemAt(file, lineOf(typed), name ? `role "${name}": ${message}` : message);

  const sorted = sortFields(fields);
  const { own, typedAs, foreign, unknown, errors } = sorted;
  if (foreign.some(({ offer }) => offer === "off"))
    return { name, switchedOffIn: file, problems: [] };

  const values = withFallbacks(withCopilotSets(withMeanings(own, foreign), file));
  const given = [...Object.keys(values), ...(implied.systemPrompt?.trim() ? ["systemPrompt"] : [])];
  // Other agents' files have any number of fields, while a list of roles is written for us.
  const isList = /\.ya?ml$/i.test(file);
  if (isList && unknown.length > 0 && given.length === 0 && errors.length === 0)
    errors.push([undefined, `none of its fields (${typedFields.join(", ")}) is a role's field`]);

  const parsed = roleSchema.safeParse({
    systemPrompt: implied.systemPrompt,
    ...values,
    name: name || undefined,
  });
  for (const issue of parsed.error?.issues ?? []) {
    const field = String(issue.path[0]);
    errors.push([typedAs[field], describeIssue(typedAs[field] ?? field, values[field], issue)]);
  }
  if (!parsed.success || errors.length > 0)
    return { name, problems: errors.map((error) => at(...error)) };

  const isOverruled = ({ set = {} }: Meaning): boolean =>
    Object.keys(set).some((field) => field in own && own[field] !== set[field]);
  const unused = foreign.filter((meaning) => meaning.unused || isOverruled(meaning));
  const role = {
    ...parsed.data,
    file,
    unused: [...unused.map(({ typed }) => typed), ...(isList ? [] : unknown)],
    cautions: cautionsOn(sorted, parsed.data.systemPrompt, implied.systemPrompt),
    isUnlisted: foreign.some(({ offer }) => offer === "unlisted"),
  };
  const problems = isList
    ? unknown.map((typed) => at(typed, `unknown field "${typed}" is ignored`))
    : [];
  return { name, role, given, problems };
}
