// What a run's answer has to pass.

import type { Role } from "../config/role.ts";
import { SOURCE } from "../update/source.ts";
import { Refusal } from "../util/errors.ts";
import type { CommandKind, PlanningContext } from "./plan.ts";
import type { Task } from "./tasks.ts";

export interface AnswerShape {
  schema: Record<string, unknown>;
  /** The reasons why a value does not fit. Empty if it does. */
  misfits(value: unknown): string[];
}

type Validator = Promise<typeof import("./output-schema.ts")>;

let validator: Validator | undefined;

export async function chooseShape(
  { outputSchema }: Task,
  role: Role,
): Promise<AnswerShape | undefined> {
  const given = outputSchema ?? role.outputSchema;
  if (given === undefined) return undefined;
  validator ??= import(SOURCE.pathOf("planning/output-schema.ts")) as Validator;
  return (await validator).compileShape(typeof given === "string" ? given : JSON.stringify(given));
}

/** A role's command runs as well as a call's. */
export function chooseCommands(
  kind: CommandKind,
  task: Task,
  role: Role,
  { host, drivers }: PlanningContext,
): string[] {
  if (task[kind] && !host.tools.has("bash")) {
    throw new Refusal(
      `${kind} runs a shell command, so it is refused while you do not have bash yourself.`,
    );
  }
  const commands = [...new Set([role[kind], task[kind]].flatMap((command) => command || []))];

  const { cannot } = drivers.abilities(role);
  if (commands.length > 0 && cannot.beSandboxed) {
    const purpose = kind === "verify" ? "judge" : "prepare";
    throw new Refusal(
      `${kind} cannot ${purpose} the work of ${role.name}, as it ${cannot.beSandboxed}.`,
    );
  }
  return commands;
}
