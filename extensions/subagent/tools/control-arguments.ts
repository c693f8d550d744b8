// Mends the arguments of `subagents` as models really send them, before pi validates them.

import {
  asText,
  asWord,
  fromJson,
  inOurNames,
  spelling,
  withoutUnset,
} from "../planning/arguments.ts";
import { SHAPE } from "../planning/request.ts";
import { isRecord } from "../text/calls.ts";
import { Refusal } from "../util/errors.ts";
import type { ControlRequest } from "./declarations.ts";

const MENDERS: Record<string, (given: unknown) => unknown> = {
  action: asWord,
  target: (given) => String(given).trim(),
  maxCostUsd: Number,
  background: (given) => asWord(given) === "true",
  model: (given) => asText(given).trim(),
  paths: (given) => [fromJson(given)].flat().map(asText),
};

export function mendControlArguments(given: unknown): ControlRequest {
  const fields = withoutUnset(isRecord(given) ? given : {});
  const { agent, task, tasks } = inOurNames(fields);
  if (tasks || (agent && task)) {
    throw new Refusal(
      `This tool manages runs that exist. To start one, call the subagent tool. ${SHAPE}`,
    );
  }

  // Only `background` of a resume can be 0 or false, so for the rest these too mean unset.
  const mayBeFalse = asWord(fields.action) === "resume" ? "background" : undefined;
  const mended = Object.entries(fields)
    .filter(([key, value]) => key === mayBeFalse || (value !== 0 && value !== false))
    .map(([typed, value]) => {
      const ours = Object.keys(MENDERS).find((name) => spelling(name) === spelling(typed));
      const name = ours && !(ours in fields) ? ours : typed;
      return [name, name === ours ? MENDERS[name]?.(value) : value];
    });
  return { action: "list", ...withoutUnset(Object.fromEntries(mended)) };
}
