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
import { messageOf } from "../text/format.ts";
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
function keepExclamationMarks(document: Document, source: string): void {
  visit(document, {
    Scalar(_place, node) {
      const { tag, type, range } = node;
      // Before a block, it is a real tag.
      if (!tag?.startsWith("!") || !range || type?.startsWith("BLOCK")) return;
      const rest = type === "PLAIN" ? node.source : source.slice(range[0], range[1]);
      node.source = rest ? `${tag} ${rest}` : tag;
      node.value = node.source;
    },
  });
}

/** As after a closing `---` line. */
const isBlank = ({ contents, errors }: Document): boolean =>
  errors.length === 0 && (!contents || (isScalar(contents) && contents.value === null));

/** `unread` says where a second document begins. */
export function parseFirstDocument(source: string): Yaml & { unread?: YamlError } {
  const options = { merge: true, prettyErrors: false, logLevel: "silent" } as const;
  const documents = parseAllDocuments(source, options).filter((each) => !isBlank(each));
  const [document = parseDocument(""), second] = documents;
  const [error] = document.errors;
  if (error) {
    const line = lineAt(source, error.pos[0]);
    throw new YamlError(`not valid YAML: ${causeOf(error, source, line)}`, line);
  }
  const cause = "a second YAML document begins here, and is not read; remove this --- line";
  const unread = second && new YamlError(cause, lineAt(source, second.range[0]));
  keepExclamationMarks(document, source);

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
    const anchorAt = (key: string): boolean => holdsAnchor(document.get(key, true));
    return { value, lineOf, scalarAt, holdsAnchor: anchorAt, unread };
  } catch (cause) {
    throw new YamlError(
      `unusable YAML alias: ${messageOf(cause)}; ${QUOTE_SIGNS}`,
      lineAt(source, source.search(/[\s[,]\*/) + 1),
      { cause },
    );
  }
}

export function parseYaml(source: string): Yaml {
  const yaml = parseFirstDocument(source);
  if (yaml.unread) throw yaml.unread;
  return yaml;
}
