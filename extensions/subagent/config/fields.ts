// Field types for roles and settings. Each takes a value as people type it, and says what it wanted otherwise.

import { z } from "zod";
import { oneLine } from "../text/format.ts";
import { findName } from "../text/names.ts";
import { hasAlternatives, PATTERN_SEPARATOR } from "../text/patterns.ts";

/** Longer delays overflow Node's timers and fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

function fromText<Schema extends z.ZodType>(convert: (text: string) => unknown, schema: Schema) {
  return z.preprocess(
    (value) => (typeof value === "string" ? convert(value.trim()) : value),
    schema,
  );
}

const toNumber = (text: string): unknown =>
  /^\d+(_\d{3})*(\.\d+)?$/.test(text) ? Number(text.replaceAll("_", "")) : text;

export const text = z.string({ error: "text" }).trim();

export function wholeNumber(least: number, most = MAX_TIMER_MS) {
  const error = `a whole number from ${least} to ${most}`;
  return fromText(toNumber, z.int({ error }).min(least, { error }).max(most, { error }));
}

export const dollars = fromText(
  (typed) => toNumber(typed.replace(/^\$/, "")),
  z.number({ error: "an amount in dollars, such as 0.5" }).positive({ error: "more than 0" }),
);

export const minutes = fromText(
  toNumber,
  z.number({ error: "a number of minutes" }).min(0, { error: "0 or more" }),
);

export const flag = fromText(
  (typed) =>
    /^(true|yes|on)$/i.test(typed) ? true : /^(false|no|off)$/i.test(typed) ? false : typed,
  z.boolean({ error: "true or false" }),
);

export function oneOf<const Values extends readonly [string, ...string[]]>(values: Values) {
  return fromText(
    (typed) => findName(typed, values) ?? typed,
    z.enum(values, { error: `one of ${values.join(", ")}` }),
  );
}

/** A list, or its items in one string. Commas inside brackets, as in `Bash(a, b)`, do not split. */
export function listOf<Item extends z.ZodType>(item: Item, separator = /[,;\n](?![^(]*\))/) {
  const split = (typed: string): unknown => {
    const items = typed.split(separator).filter((part) => part.trim());
    if (/^none$/i.test(typed)) return [];
    return items.length > 0 ? items : typed;
  };
  return fromText(split, z.array(item, { error: "a list ([] for none)" }));
}

/** A list as `model` means the first one, with the others as its fallbacks. */
export function splitModelList(value: unknown): { model: unknown; fallbackModels?: unknown[] } {
  return Array.isArray(value) && value.length > 0
    ? { model: value[0], fallbackModels: value.slice(1) }
    : { model: value };
}

export const isolation = z.preprocess(
  (value) => (value === false || /^\s*off\s*$/i.test(String(value)) ? "none" : value),
  oneOf(["none", "worktree"]),
);

export const ARGV = "a list: the program, then each argument";
/** A list keeps each argument whole, where one string would have to go through a shell. */
export const programAndArguments = z.array(z.coerce.string(), { error: ARGV });

export const names = listOf(text);
export const patterns = listOf(
  text.refine((pattern) => !hasAlternatives(pattern), {
    error: "a pattern as in .gitignore, which has no {a,b}",
  }),
  PATTERN_SEPARATOR,
);
export const toolNames = listOf(text, /[,;\s](?![^(]*\))/);

export function describeIssue(
  field: string,
  value: unknown,
  issue: z.core.$ZodIssue | undefined,
): string {
  const subject = typeof issue?.path.at(-1) === "number" ? `each item of ${field}` : field;
  const given =
    value === null || value === "" ? "empty" : oneLine(JSON.stringify(value) ?? "missing", 60);
  return `${subject} must be ${issue?.message}, but is ${given}`;
}
