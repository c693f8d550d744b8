// Reads what follows a subcommand's name. Every word gets a place, or the line is refused.

import { oneLine } from "../text/format.ts";
import { didYouMean, findName } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";

/** `texts` may be given several times. */
export type OptionKind = "flag" | "number" | "text" | "texts";
export type OptionValue = boolean | number | string | string[];

export interface Syntax {
  /** Each word takes the first free place whose pattern it fits. */
  words?: Record<string, RegExp>;
  /** What comes after those words: any number of ids, or a text that is passed on as typed. */
  rest?: "ids" | "text";
  /** Paths may follow `--`. */
  takesPaths?: boolean;
  /** By their names in the tools: `maxCostUsd` is typed as `--max-cost-usd`. */
  options?: Record<string, OptionKind>;
  /** Options at the end of the text count as options. Otherwise they are refused as unclear. */
  optionsMayFollow?: boolean;
}

export interface CommandLine {
  words: Record<string, string | undefined>;
  ids: string[];
  text: string;
  paths?: string[];
  options: Record<string, OptionValue>;
  /** The words of the text that would be options if they stood before it. */
  lookalikes: string[];
}

export const ANY_WORD = /./;

const OPTION = /^--([a-z][\w-]*)(=|(?=\s|$))/i;
const END_OF_OPTIONS = /^--(\s|$)/;
/** A quote counts only around a whole word, so that `it's` needs no escape. */
const QUOTED = /^(?:"((?:[^"\\]|\\.)*)"|'([^']*)')(?=\s|$)/s;

export const flagOf = (name: string): string =>
  `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

class Reader {
  constructor(public rest: string) {}

  skip(length: number): void {
    this.rest = this.rest.slice(length).trimStart();
  }

  word(): string {
    const [quoted, inDouble, inSingle = ""] = QUOTED.exec(this.rest) ?? [];
    if (!quoted && /^["']/.test(this.rest))
      throw new Refusal(`A quote must close at the end of a word: ${oneLine(this.rest, 60)}`);
    if (/^[“‘]/.test(this.rest))
      throw new Refusal(`Type straight quotes, not curly ones: ${oneLine(this.rest, 60)}`);

    const [bare = ""] = this.rest.split(/\s/, 1);
    this.skip((quoted ?? bare).length);
    return quoted ? (inDouble?.replace(/\\(["\\])/g, "$1") ?? inSingle) : bare;
  }
}

function readFlag(reader: Reader, typed: string, hasValue: boolean): boolean {
  if (!hasValue && !/^(true|false)(\s|$)/.test(reader.rest)) return true;
  const value = reader.word();
  if (value === "true" || value === "false") return value === "true";
  throw new Refusal(`--${typed} is true or false, not "${oneLine(value, 60)}".`);
}

function unknownOption(typed: string, { options = {}, rest }: Syntax): Refusal {
  const hint = didYouMean(typed, Object.keys(options).map(flagOf));
  const asText = rest === "text" ? " If the text starts with it, put -- before the text." : "";
  return new Refusal(`There is no option --${oneLine(typed, 60)}${hint}.${asText}`);
}

function readOption(reader: Reader, syntax: Syntax, given: CommandLine["options"]): void {
  const kinds = syntax.options ?? {};
  const [whole = "", typed = "", equals] = OPTION.exec(reader.rest) ?? [];
  const flags = Object.keys(kinds).filter((name) => kinds[name] === "flag");
  const negated = typed.startsWith("no-") ? findName(typed.slice(3), flags) : undefined;
  const name = findName(typed, Object.keys(kinds)) ?? negated;
  if (!name) throw unknownOption(typed, syntax);

  const kind = kinds[name];
  const earlier = given[name];
  if (earlier !== undefined && kind !== "texts") throw new Refusal(`--${typed} is given twice.`);
  const isBlank = equals && /^(\s|$)/.test(reader.rest.slice(whole.length));
  reader.skip(whole.length);
  if (kind === "flag" && !isBlank) {
    given[name] = readFlag(reader, typed, Boolean(equals)) !== (name === negated);
    return;
  }

  const isOption = OPTION.test(reader.rest) || END_OF_OPTIONS.test(reader.rest);
  const value = isBlank || (isOption && !equals) ? "" : reader.word();
  if (!value.trim()) throw new Refusal(`--${typed} needs a value.`);
  if (kind === "number" && !/^\d*\.?\d+$/.test(value))
    throw new Refusal(`--${typed} needs a number, not "${oneLine(value, 60)}".`);

  if (kind === "texts") given[name] = [...(Array.isArray(earlier) ? earlier : []), value];
  else given[name] = kind === "number" ? Number(value) : value;
}

function readOptions(reader: Reader, syntax: Syntax, given: CommandLine["options"]): void {
  while (OPTION.test(reader.rest)) readOption(reader, syntax, given);
}

function isOnlyOptions(text: string, syntax: Syntax): boolean {
  const reader = new Reader(text);
  try {
    readOptions(reader, syntax, {});
  } catch {
    return false;
  }
  return reader.rest === "";
}

function optionsInText(text: string, syntax: Syntax): { word: string; index: number }[] {
  const names = Object.keys(syntax.options ?? {});
  return [...text.matchAll(/(?<=\s)--(?:no-)?([\w-]+)/g)]
    .filter(([, name = ""]) => findName(name, names))
    .map(({ 0: word, index }) => ({ word, index }));
}

/** Chats and word processors turn two hyphens into a dash. Taken as text, the option would be lost. */
function checkNoMistypedOption(text: string, { options = {} }: Syntax): void {
  const [whole, typed = ""] = /^[-–—]([a-z][\w-]*)(?==|\s|$)/i.exec(text) ?? [];
  if (!findName(typed.replace(/^no-/, ""), Object.keys(options))) return;
  throw new Refusal(
    `${whole} is no option. Type --${typed}. If the text starts with it, put -- before the text.`,
  );
}

/** A text in quotes may have options on either side. Any other runs to the end of the line. */
function readText(reader: Reader, syntax: Syntax, line: CommandLine): void {
  checkNoMistypedOption(reader.rest, syntax);
  const [quoted] = QUOTED.exec(reader.rest) ?? [];
  const after = reader.rest.slice(quoted?.length).trimStart();
  const hasOptions = Object.keys(line.options).length > 0;
  if (quoted && (after === "" ? hasOptions : OPTION.test(after))) {
    line.text = reader.word();
    readOptions(reader, syntax, line.options);
    if (reader.rest) throw strayWord(reader.word());
    return;
  }

  const { rest } = reader;
  const last = optionsInText(rest, syntax).find(({ index }) =>
    isOnlyOptions(rest.slice(index), syntax),
  );
  if (last && !syntax.optionsMayFollow) {
    throw new Refusal(
      `${last.word} could be an option or a part of the text. Put options before the text. If it is text, put -- before the text.`,
    );
  }
  line.text = rest.slice(0, last?.index).trimEnd();
  line.lookalikes = [...new Set(optionsInText(line.text, syntax).map(({ word }) => word))];
  reader.skip(line.text.length);
  readOptions(reader, syntax, line.options);
}

const strayWord = (word: string): Refusal =>
  new Refusal(`"${oneLine(word, 60)}" was not expected.`);

function readAfterDashes(reader: Reader, syntax: Syntax, line: CommandLine): void {
  reader.skip(2);
  if (syntax.rest === "text") {
    line.text = reader.rest;
    return;
  }
  if (!syntax.takesPaths) throw strayWord("--");
  line.paths = [];
  while (reader.rest) line.paths.push(reader.word());
  if (line.paths.length === 0) throw new Refusal("No path follows --.");
}

export function parseCommandLine(typed: string, syntax: Syntax): CommandLine {
  const reader = new Reader(typed.trim());
  const line: CommandLine = { words: {}, ids: [], text: "", options: {}, lookalikes: [] };

  while (reader.rest) {
    const free = Object.entries(syntax.words ?? {}).filter(([name]) => !(name in line.words));
    if (END_OF_OPTIONS.test(reader.rest)) {
      readAfterDashes(reader, syntax, line);
      break;
    }
    if (OPTION.test(reader.rest)) {
      readOption(reader, syntax, line.options);
    } else if (free.length === 0 && syntax.rest === "text") {
      readText(reader, syntax, line);
      break;
    } else {
      const word = reader.word();
      const [place] = free.find(([, pattern]) => pattern.test(word)) ?? [];
      if (place) line.words[place] = word;
      else if (syntax.rest === "ids") line.ids.push(word);
      else throw strayWord(word);
    }
  }
  return line;
}
