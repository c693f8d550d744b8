// The commands that start work. With a UI it goes to the background. Without one, pi exits when
// the command returns, so the command waits for the end and prints the result.

import { delegate } from "../actions/delegate.ts";
import type { Engine } from "../engine/engine.ts";
import { listSome } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { callOf } from "./call-options.ts";
import type { CommandLine } from "./command-line.ts";
import { exitAfter, userWithProgress } from "./headless.ts";
import { THE_USER } from "./views.ts";

export async function startRun(
  engine: Engine,
  { words: { role }, text: task, options }: CommandLine,
): Promise<string> {
  if (!role) throw new Refusal("Name a role and a task: /subagents run <role> <task>");
  const background = engine.host.user.isPresent;
  if (options.background === !background) {
    throw new Refusal(
      background
        ? "A command does not block the chat, so its run is always in the background."
        : "In print and JSON mode nothing can go on in the background: pi exits when the command returns.",
    );
  }

  const request = { ...callOf(role, task, options), background };
  engine.pusher.resume();
  const result = await delegate(engine, request, background ? THE_USER : userWithProgress(engine));
  const ids = result.results.map(({ id }) => id);
  if (background) return `Started ${listSome(ids, 5)} in the background.`;

  exitAfter(engine, result, request.race);
  return result.text;
}
