// A command that is given several ids.

import { findRun } from "../actions/control.ts";
import { jobNamed } from "../actions/jobs.ts";
import type { Engine } from "../engine/engine.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";

/** All are looked up first, so that a word which is no id stops the command before it acts. */
function distinctIds(engine: Engine, typed: string[]): string[] {
  const idOf = (word: string): string =>
    word === "all" ? word : (jobNamed(engine, word)?.id ?? findRun(engine, word).record.id);
  try {
    return [...new Set(typed.map(idOf))];
  } catch (error) {
    throw new Refusal(`Nothing was done. ${messageOf(error)}`, { cause: error });
  }
}

/** Acts on all at once. One that fails does not stop the others, and each gets its say. */
export async function forEachId(
  engine: Engine,
  typed: string[],
  act: (engine: Engine, id: string) => Promise<string> | string,
): Promise<string> {
  if (typed.length <= 1) return act(engine, typed[0] ?? "");

  const outcomes = await Promise.allSettled(
    distinctIds(engine, typed).map(async (id) => act(engine, id)),
  );
  const texts = outcomes.map((outcome) =>
    outcome.status === "fulfilled" ? outcome.value : messageOf(outcome.reason),
  );
  return texts.join(texts.some((text) => text.includes("\n")) ? "\n\n" : "\n");
}
