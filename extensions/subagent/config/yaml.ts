// Parses YAML, and knows the line of each value and each error.

import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  parseDocument,
  type Scalar,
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

export function parseYaml(source: string): Yaml {
  const document = parseDocument(source, { merge: true, prettyErrors: false, logLevel: "silent" });
  const [error] = document.errors;
  if (error) {
    const line = lineAt(source, error.pos[0]);
    const tabbed = /^ *\t/.test(source.split("\n")[line - 1] ?? "")
      ? "indent with spaces, not tabs"
      : undefined;
    throw new YamlError(
      `not valid YAML: ${tabbed ?? pastedMistake(source, line) ?? error.message}`,
      line,
    );
  }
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
      `unusable YAML alias: ${messageOf(cause)}`,
      lineAt(source, source.search(/[\s[,]\*/) + 1),
      { cause },
    );
  }
}
