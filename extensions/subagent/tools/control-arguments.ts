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

  // No argument of this tool can be 0 or false, so these too mean unset.
  const mended = Object.entries(fields)
    .filter(([, value]) => value !== 0 && value !== false)
    .map(([typed, value]) => {
      const ours = Object.keys(MENDERS).find((name) => spelling(name) === spelling(typed));
      const name = ours && !(ours in fields) ? ours : typed;
      return [name, name === ours ? MENDERS[name]?.(value) : value];
    });
  return { action: "list", ...withoutUnset(Object.fromEntries(mended)) };
}
