// Reads a patch into the rows of the diff view, file by file.

import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import { count, inert } from "../text/format.ts";

/** The rest of a longer line, as of a minified file, is only counted. */
const MAX_LINE_LENGTH = 1000;
const FILE_DETAIL = /^(index |similarity index |--- |\+\+\+ )/;
const CONTROL = /[^\P{Cc}\t]|[\u202a-\u202e\u2066-\u2069]/gu;
/** Where Unicode's pictures of the control characters start, as ␛ for escape. */
const CONTROL_PICTURES = 0x2400;
/** The letters that git writes for the control characters from 7 on. */
const ESCAPE_LETTERS = "abtnvfr";

export interface Row {
  /** The `+`, `-` or space before a line of a file. */
  sign?: string;
  text: string;
  color: ThemeColor;
}

export interface PatchedFile {
  /** From the repository's root. */
  name: string;
  /** Set if it was renamed. */
  oldName?: string;
  /** The place of the row with its name. */
  row: number;
}

/** Control characters are shown and not dropped, or a change could hide from its review. */
export function legible(line: string): string {
  const picture = (control: string): string => {
    const code = control.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(CONTROL_PICTURES + code) : `<U+${code.toString(16)}>`;
  };
  const shown = inert(line.slice(0, MAX_LINE_LENGTH).toWellFormed().replace(CONTROL, picture));
  const rest = line.length - MAX_LINE_LENGTH;
  return rest > 0 ? `${shown}… and ${count(rest, "more character")}` : shown;
}

/** git puts a name with a quote, a backslash or a control character in quotes, as C would. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/\\([0-7]{3}|.)/g, (_escape, code: string) => {
    if (code.length > 1) return String.fromCharCode(Number.parseInt(code, 8));
    const place = ESCAPE_LETTERS.indexOf(code);
    return place < 0 ? code : String.fromCharCode(7 + place);
  });
}

/** Both halves of a heading are the same name, unless a line below it says that it is a rename. */
function fileNameIn(heading: string): string {
  const names = heading.slice("diff --git ".length);
  return unquoted(names.slice(0, (names.length - 1) / 2)).slice("a/".length);
}

function changedRow(line: string): Row {
  const sign = line.charAt(0);
  const text = legible(line.slice(1));
  if (sign === "+") return { sign, text, color: "toolDiffAdded" };
  return { sign, text, color: sign === "-" ? "toolDiffRemoved" : "toolDiffContext" };
}

export function rowsOf(patch: string): { rows: Row[]; files: PatchedFile[] } {
  const rows: Row[] = [];
  const files: PatchedFile[] = [];
  let isInHunk = false;

  for (const line of patch.replace(/\n$/, "").split("\n")) {
    if (line.startsWith("diff --git ")) {
      isInHunk = false;
      if (rows.length > 0) rows.push({ text: "", color: "text" });
      files.push({ name: fileNameIn(line), row: rows.length });
      // The view writes the name, along with its marks.
      rows.push({ text: "", color: "accent" });
      continue;
    }

    isInHunk ||= line.startsWith("@@");
    if (isInHunk && /^[-+ ]/.test(line)) rows.push(changedRow(line));
    else if (!FILE_DETAIL.test(line))
      rows.push({ text: legible(line.replace(/(?<=file) mode 100644$/, "")), color: "muted" });

    const [, side, name = ""] = /^rename (from|to) (.*)/s.exec(line) ?? [];
    const file = files.at(-1);
    if (file && side) file[side === "from" ? "oldName" : "name"] = unquoted(name);
  }
  return { rows, files };
}
