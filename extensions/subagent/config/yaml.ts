// Parses YAML, and knows the line of each value and each error.

import {
  type Document,
  type ErrorCode,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  parseAllDocuments,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
} from "yaml";
import { messageOf, oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { lineAt, pastedMistake } from "./files.ts";

export type Path = (string | number)[];

export interface Yaml {
  value: unknown;
  lineOf(path: Path): number | undefined;
  /** The value as it was typed, if it is a single one. */
  scalarAt(path: Path): Scalar | undefined;
  /** Whether there is an anchor at or below a top-level key. */
  holdsAnchor(key: string): boolean;
}

export class YamlError extends Refusal {
  constructor(
    message: string,
    readonly line: number,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

function offsetOf(document: Document, path: Path): number | undefined {
  const parent = document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true);
  return isNode(node) ? node.range?.[0] : undefined;
}

function holdsAnchor(node: unknown): boolean {
  if (isPair(node)) return holdsAnchor(node.value);
  if (isNode(node) && node.anchor) return true;
  return isCollection(node) && node.items.some(holdsAnchor);
}

const QUOTE_SIGNS = "put quotes around a text that starts with a sign";

/** For the errors that the parser words in its own terms. */
const REMEDIES: Partial<Record<ErrorCode, string>> = {
  BAD_SCALAR_START: QUOTE_SIGNS,
  BLOCK_AS_IMPLICIT_KEY: "put quotes around a text that has a colon, or check the indent",
};

function causeOf({ code, message }: YAMLError, source: string, line: number): string {
  if (/^ *\t/.test(source.split("\n")[line - 1] ?? "")) return "indent with spaces, not tabs";
  const hint = code === "UNEXPECTED_TOKEN" ? `; ${QUOTE_SIGNS}` : "";
  return pastedMistake(source, line) ?? REMEDIES[code] ?? message + hint;
}

/** YAML takes a leading `!` for a tag, and a check that lost it would pass when it should fail. */
function checkNoTags(document: Document, source: string): void {
  visit(document, {
    Node(place, { tag, range }, above) {
      if (!tag?.startsWith("!")) return;
      const field = oneLine(String(above.findLast(isPair)?.key ?? "a text"), 60);
      const subject = typeof place === "number" ? `An entry of ${field}` : field;
      throw new YamlError(
        `${subject} starts with "!", which YAML drops. Put it in quotes.`,
        lineAt(source, range?.[0] ?? 0),
      );
    },
  });
}

/** As after a closing `---` line. */
const isBlank = ({ contents, errors }: Document): boolean =>
  errors.length === 0 && (!contents || (isScalar(contents) && contents.value === null));

export function parseYaml(source: string): Yaml {
  const options = { merge: true, prettyErrors: false, logLevel: "silent" } as const;
  const documents = parseAllDocuments(source, options).filter((each) => !isBlank(each));
  const [document = parseDocument(""), second] = documents;
  const [error] = document.errors;
  if (error) {
    const line = lineAt(source, error.pos[0]);
    throw new YamlError(`not valid YAML: ${causeOf(error, source, line)}`, line);
  }
  if (second) {
    const cause = "a second YAML document begins here, and would not be read; remove this --- line";
    throw new YamlError(cause, lineAt(source, second.range[0]));
  }
  checkNoTags(document, source);

  const lineOf = (path: Path): number | undefined => {
    const offset = offsetOf(document, path);
    return offset === undefined ? undefined : lineAt(source, offset);
  };
  const scalarAt = (path: Path): Scalar | undefined => {
    const node = document.getIn(path, true);
    return isScalar(node) ? node : undefined;
  };
  try {
    // The alias count stops bombs, and still lets hundreds of roles share an anchor.
    const value: unknown = document.toJS({ maxAliasCount: 1000 });
    return { value, lineOf, scalarAt, holdsAnchor: (key) => holdsAnchor(document.get(key, true)) };
  } catch (cause) {
    throw new YamlError(
      `unusable YAML alias: ${messageOf(cause)}; ${QUOTE_SIGNS}`,
      lineAt(source, source.search(/[\s[,]\*/) + 1),
      { cause },
    );
  }
}
