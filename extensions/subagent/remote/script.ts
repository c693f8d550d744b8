// What the shell on the other side is given to read, and the environment of the program that starts it.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { PACKAGE_DIR } from "../config/paths.ts";
import { SLOT_VARIABLE } from "../protocol/child-config.ts";
import { quote } from "../text/shell.ts";

/** It is read as the code is loaded, so that an update cannot set the two sides apart. */
const OTHER_SIDE = readFileSync(
  join(PACKAGE_DIR, "extensions", "subagent", "remote", "other-side.sh"),
  "utf8",
);

/** A shell cannot work without these, so a program that hands on its environment may hand on them. */
const BASIC_VARIABLES = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "TMPDIR"];
/** The other side, or the clean-up of processes here, has set these anew. */
const NOT_INHERITED = /^(?:SLURM_|PI_DELEGATE_TAG$|PIEX_SUBAGENT_DEPTH$|PWD$|_$)/;
/** Where this arrives, the whole environment has come along. */
const TRACER = "PI_DELEGATE_SENDER";

export interface ScriptInput {
  /** Starts each line that the other side says itself. */
  secret: string;
  /** How long the other side goes on without a word from here. */
  silenceMs: number;
  /** The program that starts the shell, and its arguments. */
  command: readonly string[];
  /** The project's own path. */
  root: string;
  /** The working folder, relative to the top of the tree. */
  folder: string;
  slot: number;
  setup: readonly string[];
  verify: readonly string[];
}

/** The program keeps pi's environment, which it may need to log in. Slurm would send all of it. */
export function launcherEnvironment(slot: number): Record<string, string> {
  return {
    [TRACER]: "1",
    [SLOT_VARIABLE]: String(slot),
    SLURM_EXPORT_ENV: BASIC_VARIABLES.join(","),
  };
}

/** As in `env CI=1 sh`. These have the user's value there, and not pi's. */
function variablesSetBy(command: readonly string[]): string[] {
  const start = command.findIndex((word) => basename(word) === "env");
  return start < 0 ? [] : command.slice(start).flatMap((word) => /^\w+(?==)/.exec(word) ?? []);
}

function inheritedVariables(command: readonly string[]): string[] {
  const kept = [...BASIC_VARIABLES, ...variablesSetBy(command)];
  return Object.keys(process.env).filter(
    (name) => /^[A-Za-z_]\w*$/.test(name) && !kept.includes(name) && !NOT_INHERITED.test(name),
  );
}

export function scriptFor(input: ScriptInput): string {
  const { secret, silenceMs, command, root, folder, slot, setup, verify } = input;
  const patience = String(Math.ceil(silenceMs / 1000));
  const words = [secret, patience, folder, root, String(setup.length), ...setup, ...verify];
  return [
    // `command` keeps a read-only variable from ending the shell.
    `[ -z "$${TRACER}" ] || command unset ${TRACER} ${inheritedVariables(command).join(" ")} 2>/dev/null`,
    `export ${SLOT_VARIABLE}=${slot}`,
    OTHER_SIDE,
    `main ${words.map(quote).join(" ")}; exit\n`,
  ].join("\n");
}
