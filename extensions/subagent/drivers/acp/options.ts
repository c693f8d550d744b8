// Sets a session's mode, model and thinking level, as far as the agent offers them.

import type { SessionConfigOption, SessionConfigSelectOption } from "@agentclientprotocol/sdk";
import { type Note, note } from "../../protocol/notes.ts";
import { listSome, messageOf, oneLine } from "../../text/format.ts";
import type { OwnChoice } from "../driver.ts";
import type { Session } from "./session.ts";

/** ACP does not say what a mode means. These ask before a change: Codex's, then Claude's and Gemini's. */
const ASKING_MODES = ["read-only", "default"];
/** Stricter than asking, so a user who has set it keeps it. */
const PLAN_MODE = "plan";
const MOST_VALUES_NAMED = 8;

interface Selector {
  id: string;
  current: string;
  values: SessionConfigSelectOption[];
}

function selectorOf(options: Session["configOptions"], category: string): Selector | undefined {
  const option = options?.find((candidate) => candidate.category === category);
  if (option?.type !== "select") return undefined;
  const values = option.options.flatMap((entry) => ("group" in entry ? entry.options : entry));
  return { id: option.id, current: option.currentValue, values };
}

async function select(session: Session, configId: string, value: string): Promise<void> {
  const { agent, sessionId } = session;
  const response = await agent.request<{ configOptions?: SessionConfigOption[] } | null>(
    "session/set_config_option",
    { sessionId, configId, value },
  );
  // Another model has other thinking levels.
  session.configOptions = response?.configOptions ?? session.configOptions;
}

/** Throws if the agent has such a mode and does not take it. */
export async function chooseAskingMode(session: Session): Promise<void> {
  const { agent, sessionId, modes } = session;
  const selector = selectorOf(session.configOptions, "mode");
  const current = selector?.current ?? modes?.currentModeId;
  const offered =
    selector?.values.map(({ value }) => value) ?? modes?.availableModes.map(({ id }) => id);

  const modeId = ASKING_MODES.find((id) => offered?.includes(id));
  if (!modeId || current === modeId || current === PLAN_MODE) return;
  if (selector) await select(session, selector.id, modeId);
  else await agent.request("session/set_mode", { sessionId, modeId });
}

/** A model may be named with or without its provider, but never stands for another provider's. */
function findValue(values: SessionConfigSelectOption[], wanted: string): string | undefined {
  const key = wanted.toLowerCase();
  const tests: ((value: string, name: string) => boolean)[] = [
    (value) => value === key,
    (_, name) => name === key,
    (value) => value.endsWith(`/${key}`) || key.endsWith(`/${value}`),
    (value) => key === "off" && value === "none",
  ];
  return tests
    .flatMap((fits) =>
      values.filter(({ value, name }) => fits(value.toLowerCase(), name.toLowerCase())),
    )
    .at(0)?.value;
}

export async function chooseModelAndLevel(
  session: Session,
  requested: OwnChoice,
): Promise<{ chosen: OwnChoice; notes: Note[] }> {
  const notes: Note[] = [];

  async function choose(category: string, noun: string, wanted: string | undefined) {
    if (!wanted) return undefined;
    const miss = (cause: string): undefined => {
      const text = `The agent kept its own ${noun} in place of "${wanted}": ${cause}.`;
      notes.push(note("setup", oneLine(text, 500)));
    };

    const selector = selectorOf(session.configOptions, category);
    if (!selector) return miss("it offers no choice over ACP");
    const value = findValue(selector.values, wanted);
    const offered = selector.values.map((entry) => entry.value);
    if (!value) return miss(`it offers ${listSome(offered, MOST_VALUES_NAMED)}`);

    return select(session, selector.id, value).then(
      () => value,
      (error) => miss(messageOf(error)),
    );
  }

  const model = await choose("model", "model", requested.model);
  const level = await choose("thought_level", "thinking level", requested.thinkingLevel);
  return { chosen: { model, thinkingLevel: level ? requested.thinkingLevel : undefined }, notes };
}
