// Turns the text of agents.yaml and of Markdown roles into role entries.
import { basename, extname } from "node:path";
import { isRecord } from "../text/calls.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { findName } from "../text/names.ts";
import { checkRole } from "./check-role.ts";
import { COPILOT_ENDING } from "./dialects/folders.ts";
import { cachedReader, problemAt } from "./files.ts";
import { parseFrontMatter } from "./front-matter.ts";
import type { RoleEntry } from "./role.ts";
import { type Path, parseFirstDocument, type Yaml, YamlError } from "./yaml.ts";

export interface RoleFile {
  entries: RoleEntry[];
  /** Set when the file as a whole could not be read. */
  failure?: string;
}

/** A file that does not parse still hides the roles that it seems to define. */
function brokenFile(error: unknown, path: string, names: string[]): RoleFile {
  const failure = problemAt(
    path,
    error instanceof YamlError ? error.line : undefined,
    messageOf(error),
  );
  return { failure, entries: names.map((name) => ({ name, problems: [failure] })) };
}

function namesIn(source: string, pattern: RegExp): string[] {
  return [...source.matchAll(pattern)].map((match) => (match[1] ?? "").trim());
}

const NAME_FIELD = /\bname["']?[ \t]*:[ \t]*["']?([^"',}#\n]+)/gi;
const MAP_KEY = /^[ \t]*["']?([\w .-]{1,64})["']?:[ \t]*(?:[{#&].*)?$/gm;

const HEADER_KEYS = ["$schema", "version", "name", "description"];

/** What stands beside `agents:` may be a role or a restriction that lost its indent. */
function strayEntries(yaml: Yaml, wrapper: string, path: string): RoleEntry[] {
  return Object.keys(Object(yaml.value))
    .filter((key) => key !== wrapper && !findName(key, HEADER_KEYS) && !yaml.holdsAnchor(key))
    .map((key) => {
      const message = `"${oneLine(key, 64)}" is ignored, as it stands outside ${wrapper}:`;
      return { name: "", problems: [problemAt(path, yaml.lineOf([key]), message)] };
    });
}

function entriesAt(root: Path, roles: unknown, { lineOf }: Yaml, path: string): RoleEntry[] {
  const entryAt = (at: Path, fields: unknown, name?: string): RoleEntry =>
    isRecord(fields)
      ? checkRole({
          file: path,
          fields,
          implied: { name },
          lineOf: (field) => lineOf(field ? [...at, field] : at),
        })
      : {
          name: name ?? "",
          problems: [problemAt(path, lineOf(at), "a role must be a set of fields")],
        };

  if (roles === null) return [];
  if (Array.isArray(roles)) return roles.map((fields, index) => entryAt([...root, index], fields));
  if (!isRecord(roles))
    throw new YamlError('must be a list of roles, each starting with "- name:"', 1);
  if (typeof roles.name === "string") return [entryAt(root, roles)];
  return Object.entries(roles).map(([name, fields]) => entryAt([...root, name], fields, name));
}

function entriesIn(yaml: Yaml, path: string): RoleEntry[] {
  const top = isRecord(yaml.value) ? yaml.value : {};
  const wrapper = Object.keys(top).find((key) => findName(key, ["agents", "roles"]));
  if (!wrapper) return entriesAt([], yaml.value, yaml, path);
  return [...entriesAt([wrapper], top[wrapper], yaml, path), ...strayEntries(yaml, wrapper, path)];
}

function seemingRoles(source: string): string[] {
  const named = namesIn(source, NAME_FIELD);
  return named.length > 0 ? named : namesIn(source, MAP_KEY);
}

export function parseRoleList(source: string, path: string): RoleFile {
  try {
    const yaml = parseFirstDocument(source);
    const entries = entriesIn(yaml, path);
    if (!yaml.unread) return { entries };

    // The roles before the second document work, and those in it are broken.
    const rest = source.split("\n").slice(yaml.unread.line - 1);
    const known = entries.map(({ name }) => name);
    const names = seemingRoles(rest.join("\n")).filter((name) => !findName(name, known));
    const broken = brokenFile(yaml.unread, path, names.length > 0 ? names : [""]);
    return { entries: [...entries, ...broken.entries] };
  } catch (error) {
    return brokenFile(error, path, seemingRoles(source));
  }
}

const stem = (path: string): string => basename(path, extname(path)).replace(COPILOT_ENDING, "");

/** One of a role's fields, so near the top that it cannot be an example in a page. */
const EARLY_FIELD = /^(?:name|description|tools|model)[ \t]*[:=]/m;

/** A file that does not open with ---: a page such as a README, or a role with a wrong fence. */
function unfenced(source: string, path: string): RoleFile {
  const top = source
    .replace(/^\s*<!--.*?-->/s, "")
    .split("\n")
    .filter((line) => line.trim())
    .slice(0, 4)
    .join("\n");
  if (/^readme/i.test(stem(path)) || !EARLY_FIELD.test(top)) return { entries: [] };

  const start = oneLine(source.trimStart().split("\n")[0] ?? "", 40);
  const cause = `the front matter must open with a line of just ---, but the file starts with "${start}"`;
  return brokenFile(new YamlError(cause, 1), path, [namesIn(top, NAME_FIELD)[0] ?? stem(path)]);
}

export function parseMarkdownRole(source: string, path: string): RoleFile {
  if (!/^\s*---[ \t]*\n/.test(source)) return unfenced(source, path);
  const [, before = "", frontMatter = "", body] =
    /^(\s*)---([\s\S]*?)\n---[ \t]*(?:\n|$)([\s\S]*)/.exec(source) ?? [];
  try {
    if (body === undefined) throw new YamlError("the front matter has no closing --- line", 1);
    const { value, lineOf } = parseFrontMatter(before + frontMatter);
    const fields = value ?? {};
    if (!isRecord(fields)) throw new YamlError('the front matter must be "field: value" lines', 1);
    const implied = { name: stem(path), systemPrompt: body };
    return {
      entries: [
        checkRole({
          file: path,
          fields,
          implied,
          lineOf: (field) => (field ? lineOf([field]) : 1),
        }),
      ],
    };
  } catch (error) {
    return brokenFile(error, path, [namesIn(source, NAME_FIELD)[0] ?? stem(path)]);
  }
}

export const readRoleList = cachedReader(
  parseRoleList,
  (failure): RoleFile => ({ entries: [], failure }),
);

export const readMarkdownRole = cachedReader(parseMarkdownRole, (failure, path) => ({
  entries: [{ name: stem(path), problems: [failure] }],
  failure,
}));
