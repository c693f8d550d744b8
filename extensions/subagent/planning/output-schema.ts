// Compiles the schema that an answer must fit. Loaded on first use.

import { runInNewContext } from "node:vm";
import { Ajv, type ErrorObject } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { isRecord } from "../text/calls.ts";
import { KB, messageOf, oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import type { AnswerShape } from "./checks.ts";

const MAX_SCHEMA_BYTES = 64 * KB;
const MOST_REASONS = 10;
/** A schema's regular expression can run for ever, which would freeze the user's own pi. */
const VALIDATION_MS = 2000;

type Node = Record<string, unknown>;

function resolvePointer(root: Node, reference: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  const steps = decodeURIComponent(reference).split("/").slice(1);
  return steps.reduce<unknown>(
    (node, step) => Reflect.get(Object(node), step.replaceAll("~1", "/").replaceAll("~0", "~")),
    root,
  );
}

function nodesIn(value: unknown): Node[] {
  if (typeof value !== "object" || value === null) return [];
  return [...(isRecord(value) ? [value] : []), ...Object.values(value).flatMap(nodesIn)];
}

function hasCycle(root: Node, next: (node: Node) => unknown[]): boolean {
  const states = new Map<Node, "open" | "done">();
  const visit = (node: Node): boolean => {
    if (states.has(node)) return states.get(node) === "open";
    states.set(node, "open");
    const loops = next(node).flat().filter(isRecord).some(visit);
    states.set(node, "done");
    return loops;
  };
  return nodesIn(root).some(visit);
}

/** Recursion is fine where it can end, as in a tree whose list of children may be empty. */
function isEndless(root: Node): boolean {
  const forSameValue = (node: Node): unknown[] => [
    resolvePointer(root, node.$ref),
    ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"].map((key) => node[key]),
  ];
  const demanded = (node: Node): unknown[] => {
    const required = node.type === "object" && Array.isArray(node.required) ? node.required : [];
    const item = node.type === "array" && Number(node.minItems) > 0 ? node.items : undefined;
    return [
      resolvePointer(root, node.$ref),
      node.allOf,
      item,
      ...required.map((name) => Reflect.get(Object(node.properties), name)),
    ];
  };
  return hasCycle(root, forSameValue) || hasCycle(root, demanded);
}

function reasonOf({ instancePath, message, params }: ErrorObject): string {
  const detail = params.additionalProperty ?? params.allowedValues;
  return oneLine(
    `${instancePath || "the answer"} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`,
  );
}

/** Unknown keywords are passed over, so an example of the answer would compile and check nothing. */
function checkDemandsSomething(schema: Node, ajv: Pick<Ajv, "RULES" | "getKeyword">): void {
  const keys = Object.keys(schema);
  const unknown = keys.find((key) => !ajv.RULES.keywords[key]);
  if (unknown === undefined || keys.some((key) => ajv.getKeyword(key))) return;
  throw new Refusal(
    `"${unknown}" is no keyword, and any answer would fit. Start with {"type": "object", "properties": ...}`,
  );
}

function compile(text: string): AnswerShape {
  if (Buffer.byteLength(text) > MAX_SCHEMA_BYTES)
    throw new Refusal("it is over the limit of 64 KB");
  const parsed: unknown = JSON.parse(text);
  if (!isRecord(parsed)) throw new Refusal("it must be an object");

  const { $schema, $async, ...schema } = parsed;
  if (isEndless(schema))
    throw new Refusal("it refers to itself without end, so no answer could fit");

  const isRecent = $schema
    ? /20(19|20)/.test(String($schema))
    : /"(prefixItems|unevaluated\w+|dependent\w+)"/.test(text);
  const ajv = new (isRecent ? Ajv2020 : Ajv)({ strict: false, allErrors: true, logger: false });
  formats.default(ajv);
  checkDemandsSomething(schema, ajv);
  const validate = ajv.compile(schema);

  const misfits = (value: unknown): string[] => {
    try {
      runInNewContext("check()", { check: () => validate(value) }, { timeout: VALIDATION_MS });
      return (validate.errors ?? []).slice(0, MOST_REASONS).map(reasonOf);
    } catch (error) {
      return [`the answer could not be checked: ${oneLine(String(error))}`];
    }
  };
  return { schema, misfits };
}

export function compileShape(text: string): AnswerShape {
  try {
    return compile(text);
  } catch (error) {
    throw new Refusal(
      `outputSchema is not a valid JSON Schema: ${oneLine(messageOf(error), 400)}. Without it, the answer is plain text.`,
      { cause: error },
    );
  }
}
