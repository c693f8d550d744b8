// Many published roles have a description that is prose, not YAML: colons, quotes, lines of dialogue.

import { isField } from "./check-role.ts";
import { parseYaml, type Yaml, YamlError } from "./yaml.ts";

const PROSE_START = /^description:[ \t]*(?![|>\s]|$)/i;
/** A word and a colon, unless that is a speaker or a heading in a dialogue. */
const ANY_KEY = /^(?!user|assistant|context|example)[\w-]+[ \t]*:/i;

function startsWithField(line: string): boolean {
  const key = /^["']?(\w[\w -]*)["']?\t*:/.exec(line)?.[1];
  return key !== undefined && isField(key);
}

/** Quotes the description up to the next field, and keeps every line in its place. */
function quoteDescription(frontMatter: string): string {
  const lines = frontMatter.split("\n");
  const first = lines.findIndex((line) => PROSE_START.test(line));
  if (first < 0) return frontMatter;
  const next = lines.findIndex(
    (line, index) => index > first && (ANY_KEY.test(line) || startsWithField(line)),
  );
  const prose = lines.slice(first, next < 0 ? undefined : next);

  // Taken as prose, such a line would lose its restriction. A sentence starts with a capital.
  const slipped = prose.findIndex((line) => /^\s+[a-z]/.test(line) && startsWithField(line.trim()));
  if (slipped >= 0) {
    const field = prose[slipped]?.trim().split(":")[0];
    const cause = `the field ${field} is indented, which makes it a part of the description`;
    throw new YamlError(cause, first + slipped + 1);
  }

  const quoted = prose.join("\n ").replace(PROSE_START, "").replaceAll("'", "''");
  return lines.toSpliced(first, prose.length, `description: '${quoted}'`).join("\n");
}

export function parseFrontMatter(frontMatter: string): Yaml {
  try {
    return parseYaml(frontMatter);
  } catch {
    return parseYaml(quoteDescription(frontMatter));
  }
}
