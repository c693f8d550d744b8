// Carries out a line of /subagents.

import type { Engine } from "../engine/engine.ts";
import { inert, messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { type CommandLine, parseCommandLine } from "./command-line.ts";
import { exitAfterError } from "./headless.ts";
import { overview } from "./listing.ts";
import { say } from "./notices.ts";
import { findSubcommand, type Subcommand, subcommandNamed, usageOf } from "./subcommands.ts";

function parse(name: string, typed: string, command: Subcommand): CommandLine {
  try {
    return parseCommandLine(typed, command);
  } catch (error) {
    const advice = `Nothing was done. Use ${usageOf(name, command)}, or see /subagents help ${name}.`;
    throw new Refusal(`${messageOf(error)}\n${advice}`, { cause: error });
  }
}

async function answerTo(engine: Engine, name: string, typed: string): Promise<string | undefined> {
  if (!name) return overview(engine);
  const command = subcommandNamed(name);
  const line = parse(name, typed, command);
  const text = await command.run(engine, line);
  if (line.lookalikes.length === 0) return text;
  return `${text}\nPassed on as text: ${line.lookalikes.join(", ")}. Options go before the text.`;
}

export async function runCommand(engine: Engine, line: string): Promise<void> {
  const [, name = "", typed = ""] = /^(\S*)(.*)$/s.exec(line.trim()) ?? [];
  // A misspelt job must not pass in CI.
  const { stays, setsExitCode } = findSubcommand(name) ?? { setsExitCode: name !== "" };
  try {
    const text = await answerTo(engine, name, typed);
    if (text && stays && engine.host.user.hasTerminal) engine.host.user.post(inert(text));
    else if (text) await say(engine, text);
  } catch (error) {
    if (setsExitCode) exitAfterError(engine, error);
    await say(engine, messageOf(error), "error");
  }
}
