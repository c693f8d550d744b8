// Patterns of `protect` that are valid, but were most likely meant otherwise and so protect nothing.

import { git, splitNames } from "../git/git.ts";
import { protectedAmong } from "../landing/conditions.ts";
import type { Protection } from "../protocol/conditions.ts";
import { oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { ITEM } from "./items.ts";

const MISTAKES: [form: RegExp, advice: string][] = [
  [
    /^(["'`“‘]|-\s|\[[^\]]*(\/|$))/,
    "begins as a list or a quote does. Leave that sign out, or put \\ before it",
  ],
  [
    /(\/|\.[a-z]+)[,;\s]+\S/,
    "seems to be several. List each pattern, or put \\ before a space or comma in a name",
  ],
];

/** A name such as `Node.js app/` has one of these forms too, so a pattern that matches a file stands. */
export async function refuseMistypedPatterns(protect: Protection[], root: string): Promise<void> {
  for (const { patterns, folders } of protect) {
    for (const pattern of patterns) {
      const [, advice] = MISTAKES.find(([form]) => form.test(pattern)) ?? [];
      if (!advice) continue;

      const listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
      const files = splitNames(await git(listing, { cwd: root })).map((name) => ({ name }));
      const alone = { patterns: [pattern.replace(/^!/, "").replaceAll(ITEM, "*")], folders };
      if (protectedAmong(files, [alone], root).length === 0)
        throw new Refusal(`In protect, ${oneLine(pattern, 80)} matches no file, and ${advice}.`);
    }
  }
}
