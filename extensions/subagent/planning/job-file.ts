// Reads a job file: the parameters of a call, as a person types them. Where a call from a model is
// mended or gets a note, a file gets an error with its line.

import { realpathSync } from "node:fs";
import { parse } from "node:path";
import { stripComments } from "jsonc-parser";
import { problemAt, readText } from "../config/files.ts";
import { type Path, parseYaml, type Yaml, YamlError } from "../config/yaml.ts";
import { isRecord } from "../text/calls.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { didYouMean } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { ourName } from "./arguments.ts";
import { checkedCall } from "./checked-call.ts";
import { ITEM } from "./items.ts";
import { JOB_FILE_FIELDS, type SubagentRequest, TASK_FIELDS } from "./request.ts";

type Fields = Record<string, unknown>;
type Schemas = Record<string, object>;

const FLAGS = new Map([
  ...["true", "yes", "on"].map((word) => [word, true] as const),
  ...["false", "no", "off"].map((word) => [word, false] as const),
]);

/** In a model's call, 0 means that these are unset. Whoever types it may mean the strictest limit. */
const UNSET_BY_ZERO = ["maxCostUsd", "maxFailures"];

export class JobFile {
  /** With links resolved, as it is what makes two starts the same job. */
  readonly path: string;
  readonly request: SubagentRequest;
  private readonly yaml: Yaml;
  /** Each key and each text that the file has, to find the line that a refusal is about. */
  private readonly mentions: { words: string; path: Path }[] = [];

  constructor(private readonly typed: string) {
    try {
      this.path = realpathSync(typed);
      const text = readText(this.path);
      // JSON is YAML, but for its comments.
      this.yaml = parseYaml(/^\s*(\{|\/[/*])/.test(text) ? stripComments(text, " ") : text);
    } catch (cause) {
      const isMissing = (cause as NodeJS.ErrnoException).code === "ENOENT";
      const line = cause instanceof YamlError ? cause.line : undefined;
      const problem = isMissing ? "there is no such job file" : messageOf(cause);
      throw new Refusal(problemAt(typed, line, problem), { cause });
    }

    const fields = this.fieldsAt(this.yaml.value, [], JOB_FILE_FIELDS);
    try {
      this.request = checkedCall({ label: parse(typed).name, ...fields });
    } catch (error) {
      throw this.blame(error);
    }
  }

  /** Gives a refusal of its parameters the file's name, and the line that it speaks of. */
  blame(error: unknown): unknown {
    if (!(error instanceof Refusal)) return error;
    const { message } = error;
    const place = Number(/^Task (\d+)/.exec(message)?.[1]) - 1;
    const own = this.mentions.filter(({ path }) => Number.isNaN(place) || path[1] === place);
    const quoted = own.find(({ words }) => message.includes(`"${words}"`));
    const named = message
      .split(/\W+/)
      .flatMap(
        (word) => own.find(({ words, path }) => words === word && path.at(-1) === word) ?? [],
      );
    const path = (quoted ?? named[0] ?? own[0])?.path ?? [];
    return this.problem(path, message, error);
  }

  private problem(path: Path, message: string, cause?: unknown): Refusal {
    return new Refusal(problemAt(this.typed, this.yaml.lineOf(path), message), { cause });
  }

  private fieldsAt(given: unknown, path: Path, schemas: Schemas): Fields {
    const owner = path.length > 0 ? "a task" : "a job file";
    if (!isRecord(given))
      throw this.problem(path, `${owner} has lines such as "agent: worker" and "task: ...".`);

    const fields: Fields = {};
    for (const [key, value] of Object.entries(given)) {
      const at = [...path, key];
      const name = ourName(key) ?? key;
      const schema = Object.hasOwn(schemas, name) ? schemas[name] : undefined;
      if (!schema && path.length === 0 && (key === "$schema" || this.yaml.holdsAnchor(key)))
        continue;
      if (!schema) {
        const guess = didYouMean(key, Object.keys(schemas));
        throw this.problem(at, `"${oneLine(key, 60)}" is no parameter of ${owner}${guess}.`);
      }
      if (name in fields) throw this.problem(at, `${key} gives ${name} a second time.`);

      this.mentions.push({ words: key, path: at });
      fields[name] = this.valueAt(value, at, name, Reflect.get(schema, "type"));
    }
    return fields;
  }

  private valueAt(value: unknown, path: Path, name: string, type: unknown): unknown {
    if (value === null)
      throw this.problem(path, `${name} has no value. Give it one, or remove the line.`);
    if (name === "outputSchema" || name === "attachments") return value;
    if (name === "model" && Array.isArray(value)) return this.listAt(value, path, name);
    if (type === "array") return this.listAt(value, path, name);
    if (type === "string") return this.textAt(value, path, name);

    const word = String(value).trim().toLowerCase();
    const meant = type === "boolean" ? FLAGS.get(word) : Number(word || Number.NaN);
    if (meant === 0 && UNSET_BY_ZERO.includes(name))
      throw this.problem(path, `${name} is 0. Give it more, or remove the line for no limit.`);
    if (typeof value !== "object" && meant !== undefined && !Number.isNaN(meant)) return meant;
    const kind = type === "boolean" ? "true or false" : "a plain number";
    throw this.problem(path, `${name} must be ${kind}.`);
  }

  private listAt(value: unknown, path: Path, name: string): unknown {
    if (!Array.isArray(value)) {
      if (name !== "each" && name !== "tasks") return this.textAt(value, path, name);
      throw this.problem(path, `${name} must be a list, with "- " before each entry.`);
    }
    // In a call, an empty list counts as none, and the task would run once with `{item}` in it.
    if (value.length === 0 && (name === "each" || name === "tasks"))
      throw this.problem(path, `${name} is empty, so there is nothing to do.`);
    return value.map((entry, place) =>
      name === "tasks"
        ? this.fieldsAt(entry, [...path, place], TASK_FIELDS)
        : this.textAt(entry, [...path, place], `An entry of ${name}`),
    );
  }

  /** YAML gives some texts another meaning. */
  private textAt(value: unknown, path: Path, name: string): string {
    const scalar = this.yaml.scalarAt(path);
    const isBare = scalar?.type === "PLAIN";
    if (isBare && /^\S/.test(scalar.comment ?? ""))
      throw this.problem(path, `${name} has a "#", where YAML would cut it off. Put it in quotes.`);
    if (JSON.stringify(value) === '{"item":null}') return ITEM;
    if (typeof value === "object")
      throw this.problem(path, `${name} must be one text. Put it in quotes.`);

    // As typed, since 1.10 is not 1.1.
    const text = typeof value === "string" ? value : (scalar?.source ?? String(value));
    if (/^[“‘].*[”’]$/s.test(text))
      throw this.problem(path, `${name} is in curly quotes. Type straight ones.`);
    this.mentions.push({ words: text, path });
    return text;
  }
}
