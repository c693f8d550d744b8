// The parameters of a call, as the options of `/subagents run`.

import { checkedCall } from "../planning/checked-call.ts";
import { CALL_FIELDS, type SubagentRequest } from "../planning/request.ts";
import { Refusal } from "../util/errors.ts";
import { type CommandLine, flagOf, type OptionKind } from "./command-line.ts";

/** The role and the task are words of the command. These would stand in their place, or need one that does. */
const NO_OPTIONS = ["agent", "task", "tasks", "job", "fresh"];

/** Shorter names, and the parameters that they stand for. */
const SHORT_FORMS = { isolated: "isolation", thinking: "thinkingLevel" };

interface Field {
  type?: string;
  items?: Field;
}

function kindOf({ type, items }: Field): OptionKind {
  if (type === "boolean") return "flag";
  if (type === "number" || type === "integer") return "number";
  // A list of anything else is typed as JSON.
  return items?.type === "string" ? "texts" : "text";
}

export const CALL_OPTIONS: Record<string, OptionKind> = {
  ...Object.fromEntries(
    Object.entries(CALL_FIELDS as Record<string, Field>)
      .filter(([name]) => !NO_OPTIONS.includes(name))
      .map(([name, field]) => [name, kindOf(field)]),
  ),
  isolated: "flag",
  thinking: "text",
};

export function callOf(
  agent: string,
  task: string,
  given: CommandLine["options"],
): SubagentRequest {
  const options = { ...given };
  for (const [short, name] of Object.entries(SHORT_FORMS)) {
    const value = options[short];
    if (value === undefined) continue;
    if (name in options) throw new Refusal(`Give ${flagOf(short)} or ${flagOf(name)}, not both.`);
    options[name] = value;
    delete options[short];
  }

  // In one string, commas part the patterns too.
  if (Array.isArray(options.protect)) options.protect = options.protect.join("\n");

  // A model's 0 can mean unset. The user's is meant.
  const numbers = Object.entries(options).filter(([, value]) => typeof value === "number");
  return { ...checkedCall({ ...options, agent, task }), ...Object.fromEntries(numbers) };
}
