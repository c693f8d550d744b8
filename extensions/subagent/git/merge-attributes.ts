// The user's `merge` attributes, such as `union` for a changelog, in a form for the shadow repository.

import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { git, joinNames, shownName, splitNames, withSettings } from "./git.ts";

const STATES: Record<string, string> = { set: "merge", unset: "-merge" };

/** A pattern that matches this one file. */
function patternFor(name: string): string {
  const literal = name.replace(/[*?[\\]/g, "\\$&");
  return `"/${literal.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** The options that make git merge these files as the user's would. `scratch` gets a file. */
export async function mergeOptionsFor(
  root: string,
  names: readonly string[],
  scratch: string,
): Promise<string[]> {
  const ask = (args: string[], input?: string): Promise<string> =>
    git(args, { cwd: root, input, mayDisagree: true });
  const output = await ask(["check-attr", "-z", "--stdin", "merge"], joinNames(names));
  const rules = [...output.matchAll(/([^\0]*)\0merge\0([^\0]*)\0/g)]
    .filter(([, , value]) => value !== "unspecified")
    .map(
      ([, name = "", value = ""]) => `${patternFor(name)} ${STATES[value] ?? `merge=${value}`}\n`,
    )
    .join("");
  if (!rules) return [];

  const file = join(scratch, `attributes-${createHash("sha256").update(rules).digest("hex")}`);
  writeFileSync(file, rules, "latin1");
  const drivers = splitNames(await ask(["config", "-z", "--get-regexp", "^merge\\..+\\.driver$"]));
  const settings = drivers.map((entry) => shownName(entry).replace("\n", "="));
  return withSettings([`core.attributesFile=${file}`, ...settings]);
}
