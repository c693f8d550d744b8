// A command that is given several ids.

import { findRun } from "../actions/control.ts";
import type { Engine } from "../engine/engine.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";

type Act = (engine: Engine, target: string) => Promise<string | undefined> | string;

/** All are looked up first, so that a word which is no id stops the command before it acts. */
function targetsOf(engine: Engine, ids: string[], advice: string): string[] {
  try {
    return [...new Set(ids.map((id) => (id === "all" ? id : findRun(engine, id).record.id)))];
  } catch (error) {
    throw new Refusal(`Nothing was done. ${messageOf(error)}${advice}`, { cause: error });
  }
}

export interface Manner {
  /** By default they take turns, as typed. */
  order?: "together";
  /** Follows the refusal of a word that is no id. */
  advice?: string;
}

/** One that fails does not stop the others. Each gets its say. */
export async function forEachId(
  engine: Engine,
  ids: string[],
  act: Act,
  { order, advice }: Manner = {},
): Promise<string | undefined> {
  if (ids.length <= 1) return act(engine, ids[0] ?? "");

  const targets = targetsOf(engine, ids, advice ? ` ${advice}` : "");

  const outcomes: Promise<string | undefined>[] = [];
  for (const name of targets) {
    if (order !== "together") await Promise.allSettled(outcomes);
    outcomes.push((async () => act(engine, name))());
  }
  const settled = await Promise.allSettled(outcomes);
  const texts = settled.flatMap((outcome) =>
    outcome.status === "fulfilled" ? (outcome.value ?? []) : messageOf(outcome.reason),
  );
  const text = texts.join(texts.some((one) => one.includes("\n")) ? "\n\n" : "\n");
  if (settled.some(({ status }) => status === "rejected")) throw new Error(text);
  return text;
}
