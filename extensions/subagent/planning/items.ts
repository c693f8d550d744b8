// Puts an item of `each` in the place of `{item}`, so that it stays text wherever that is.

import { resolve } from "node:path";
import { isWithin } from "../config/paths.ts";
import { oneLine } from "../text/format.ts";
import { quote } from "../text/shell.ts";
import { Refusal } from "../util/errors.ts";

export const ITEM = "{item}";

/** Means the same to a shell wherever it stands. */
const PLAIN = /^[\w@%+=:,./-]+$/;
/** After these, where a quote begins and ends is more than `quotingAfter` can tell. */
const INTRICATE = /`|<<|\$'|\$\(\(|\$\[|\$\{[^}]*(["'$]|$)|\$\(.*\bcase\b/s;

export function itemInText(text: string, item: string): string {
  // A function, so that `$&` in the item stays text.
  return text.replaceAll(ITEM, () => item);
}

export function itemInFolder(cwd: string, item: string): string {
  const filled = itemInText(cwd, item);
  const above = cwd.slice(0, cwd.lastIndexOf("/", cwd.indexOf(ITEM)) + 1);
  if (cwd.includes(ITEM) && above && !isWithin(resolve(above), resolve(filled)))
    throw new Refusal(`The item "${oneLine(item, 80)}" leads out of ${above} in cwd.`);
  return filled;
}

/** For a pattern as in `.gitignore`. */
export function itemInPattern(pattern: string, item: string): string {
  const literal = item.replace(/[\\*?[\]!# ]/g, "\\$&");
  // `find` writes its paths as `./a`, and a pattern with `/./` in it matches nothing.
  return pattern.includes(ITEM) ? itemInText(pattern, literal).replaceAll("/./", "/") : pattern;
}

type Quoting = "bare" | "single" | "double" | "comment" | "escaped";

/** What a shell is in the middle of, at the end of this text. */
function quotingAfter(text: string): Quoting {
  const outer: Quoting[] = [];
  let now: Quoting = "bare";
  for (let at = 0; at < text.length; at++) {
    const sign = text[at];
    if (now === "single") now = sign === "'" ? "bare" : now;
    else if (now === "comment") now = sign === "\n" ? "bare" : now;
    else if (sign === "\\") {
      if (++at === text.length) return "escaped";
    } else if (sign === "(" && (now === "bare" || /(?<!\\)(\\\\)*\$$/.test(text.slice(0, at)))) {
      outer.push(now);
      now = "bare";
    } else if (now === "double") now = sign === '"' ? "bare" : now;
    else if (sign === ")") now = outer.pop() ?? "bare";
    else if (sign === "'") now = "single";
    else if (sign === '"') now = "double";
    else if (sign === "#" && /(^|(?<!\\)[\s;&|(])$/.test(text.slice(0, at))) now = "comment";
  }
  return now;
}

/** `${item}` is a variable of the shell's, and stays. */
export function itemInCommand(command: string, item: string): string {
  return command.replace(/(?<!\$)\{item\}/g, (placeholder, offset: number) => {
    const before = command.slice(0, offset);
    const isIntricate = INTRICATE.test(before);
    const quoting = isIntricate ? "bare" : quotingAfter(before);
    if (quoting === "comment" || quoting === "escaped") return placeholder;
    // Empty quotes keep the item out of the name of a variable that stands before it.
    const followsName = quoting !== "single" && /\$\w+$/.test(before);
    const separator = followsName && !isIntricate ? '""' : "";
    if (PLAIN.test(item)) return separator + item;
    if (isIntricate) {
      throw new Refusal(
        `The item "${oneLine(item, 80)}" cannot be quoted safely after a backtick, a here-document or the like. Begin the command with item=${ITEM}; and use "$item": ${oneLine(command)}`,
      );
    }
    if (quoting === "bare") return quote(item);
    if (quoting === "single") return quote(item).slice(1, -1);
    return separator + item.replace(/[\\"$`]/g, "\\$&");
  });
}
