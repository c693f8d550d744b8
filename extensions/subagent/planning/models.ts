// Model and thinking level each come from the first of: call, role, settings, the parent.

import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import type { ModelChoice, OwnChoice } from "../drivers/driver.ts";
import { type Models, modelName } from "../host/models.ts";
import { type Note, note } from "../protocol/notes.ts";
import { THINKING_LEVELS, type ThinkingChoice } from "../protocol/thinking.ts";
import { oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { findModel, type Match, nearestModel } from "./model-names.ts";
import type { PlanningContext } from "./plan.ts";

export interface ModelWish {
  model?: string;
  thinkingLevel?: ThinkingChoice;
  fallbackModels?: string[];
  escalate?: string[];
  fork?: boolean;
  switchesModel?: boolean;
}

interface Tier extends ModelWish {
  where: string;
  /** The user wrote it, so the run is refused if it names a `provider/id` that is not available. */
  isStrict: boolean;
}

function notesOnMatch(name: string, { model, surprises }: Match): Note[] {
  if (surprises.length === 0) return [];
  return [
    note("setup", `"${name}" means ${modelName(model)}, which is ${surprises.join(" and ")}.`),
  ];
}

/** pi's own notation, as in `sonnet:high`. */
function splitLevel(typed: string): { name: string; level?: ThinkingLevel } {
  const level = THINKING_LEVELS.find((candidate) => typed.endsWith(`:${candidate}`));
  return { name: oneLine(level ? typed.slice(0, -level.length - 1) : typed), level };
}

/** The task on another model, if one is named. Planning refuses a model that is not available. */
export function withModel<Wish extends ModelWish>(task: Wish, model: string | undefined): Wish {
  if (!model) return task;
  const thinkingLevel = splitLevel(model).level ?? task.thinkingLevel;
  return { ...task, model, thinkingLevel, switchesModel: true };
}

interface Found {
  model?: Model<Api>;
  /** The tier that named it, and the level that came with the name. */
  tier?: Tier;
  level?: ThinkingLevel;
  missed: { name: string; sentence: string }[];
  notes: Note[];
}

function unavailable(models: Models): string {
  return `is not available${models.scope().length > 0 ? " among the enabled models" : ""}`;
}

/** A `provider/id` may be there under another provider. An alias that matches nothing has no near match. */
function hintFor(name: string, models: Models): string {
  return name.includes("/") ? ` ${nearestModel(name, models)}` : "";
}

function requireModel(name: string, where: string, models: Models): Match {
  const match = findModel(name, models);
  if (match) return match;
  throw new Refusal(
    `The model "${name}" ${where} ${unavailable(models)}. ${nearestModel(name, models)}`,
  );
}

function firstAvailable(tiers: Tier[], models: Models): Found {
  const missed: Found["missed"] = [];
  for (const tier of tiers) {
    if (!tier.model || /^default$/i.test(tier.model)) continue;
    if (/^inherit$/i.test(tier.model)) break;

    // A model with fallbacks of its own need not be available itself.
    const candidates = [tier.model, ...(tier.fallbackModels ?? [])].map(splitLevel);
    for (const { name, level } of candidates) {
      const match = findModel(name, models);
      if (match)
        return { model: match.model, tier, level, missed, notes: notesOnMatch(name, match) };
      missed.push({
        name,
        sentence: `The model "${name}" in ${tier.where} ${unavailable(models)}`,
      });
    }

    const { name } = splitLevel(tier.model);
    if (tier.isStrict && name.includes("/")) {
      throw new Refusal(
        `${missed.at(-candidates.length)?.sentence}. ${nearestModel(name, models)}`,
      );
    }
  }
  return { missed, notes: [] };
}

function chooseFallbacks(
  names: string[],
  first: ModelChoice,
  models: Models,
): { fallbacks: ModelChoice[]; notes: Note[] } {
  const fallbacks: ModelChoice[] = [];
  const notes: Note[] = [];
  for (const { name, level = first.thinkingLevel } of names.map(splitLevel)) {
    const match = findModel(name, models);
    if (!match) {
      notes.push(
        note(
          "setup",
          `The fallback model "${name}" ${unavailable(models)}.${hintFor(name, models)}`,
        ),
      );
      continue;
    }

    const { model } = match;
    if ([first, ...fallbacks].some((choice) => modelName(choice.model) === modelName(model)))
      continue;
    fallbacks.push({ model, thinkingLevel: level });
    notes.push(...notesOnMatch(name, match));
  }
  return { fallbacks, notes };
}

/** A follow-up names its model as results show it: `acp/<program>/<model>`. */
const OWN_MODEL_PREFIX = /^acp\/[^/]+\/?/;

/** The settings and the parent name pi's models, so only the call and the role count. */
function chooseOwnModel(call: ModelWish, role: Role): OwnChoice {
  const typed = [call.model?.replace(OWN_MODEL_PREFIX, ""), role.model].find(
    (model) => model && !/^default$/i.test(model),
  );
  const named = typed && !/^inherit$/i.test(typed) ? splitLevel(typed) : undefined;
  const levelOfCall = call.thinkingLevel ?? (typed === call.model ? named?.level : undefined);
  const level = levelOfCall ?? role.thinkingLevel ?? named?.level;
  return { model: named?.name, thinkingLevel: level === "inherit" ? undefined : level };
}

function notesOnFork(chosen: Model<Api>, parents: Model<Api> | undefined): Note[] {
  if (!parents || modelName(parents) === modelName(chosen)) return [];
  const text = `Warning: this fork uses a different model than ${modelName(parents)}, so it forfeits the prompt cache.`;
  return [note("setup", text)];
}

export function chooseModel(
  call: ModelWish,
  role: Role,
  settings: Settings,
  { host: { models }, drivers }: PlanningContext,
): { choice?: ModelChoice; ownChoice?: OwnChoice; fallbacks: ModelChoice[]; notes: Note[] } {
  if (drivers.abilities(role).ownModel)
    return { ownChoice: chooseOwnModel(call, role), fallbacks: [], notes: [] };

  if (call.switchesModel && call.model && !/^(default|inherit)$/i.test(call.model))
    requireModel(splitLevel(call.model).name, "to switch to", models);

  const { defaultModel, defaultThinking } = settings;
  const tiers: Tier[] = [
    { ...call, where: "the call", isStrict: false },
    { ...role, where: `the role ${role.name}`, isStrict: true },
    {
      model: defaultModel,
      fallbackModels: settings.fallbackModels,
      thinkingLevel: defaultThinking ?? undefined,
      where: "defaultModel",
      isStrict: true,
    },
  ];
  const found = firstAvailable(tiers, models);
  const model = found.model ?? models.current();
  if (!model) throw new Refusal("No model is selected. Choose one with /model.");

  const levels = tiers.map(
    (tier) => tier.thinkingLevel ?? (tier === found.tier ? found.level : undefined),
  );
  const level = levels.find(Boolean) ?? "inherit";
  const choice = {
    model,
    thinkingLevel: level === "inherit" ? models.thinkingLevelFor(model) : level,
  };
  const spare = chooseFallbacks(
    tiers.find((tier) => tier.fallbackModels)?.fallbackModels ?? [],
    choice,
    models,
  );
  return {
    choice,
    fallbacks: spare.fallbacks,
    notes: [
      ...found.notes,
      ...spare.notes,
      ...found.missed.map(({ name, sentence }) =>
        note("setup", `${sentence}; used ${modelName(model)}.${hintFor(name, models)}`),
      ),
      ...(call.fork ? notesOnFork(model, models.current()) : []),
    ],
  };
}

/** The call's list takes the place of the role's. Unlike a fallback, each model has to be available. */
export function chooseEscalation(
  call: ModelWish,
  role: Role,
  settings: Settings,
  { host: { models }, drivers }: PlanningContext,
): { choices: ModelChoice[]; notes: Note[] } {
  const names = call.escalate ?? role.escalate ?? [];
  if (names.length > 0 && drivers.abilities(role).ownModel) {
    throw new Refusal(
      `escalate is refused for ${role.name}: it is an outside agent, whose models are not known before it starts.`,
    );
  }

  const usualLevel = call.thinkingLevel ?? role.thinkingLevel ?? settings.defaultThinking;
  const notes: Note[] = [];
  const choices = names.map(splitLevel).map(({ name, level = usualLevel ?? "inherit" }) => {
    const parents = /^inherit$/i.test(name) ? models.current() : undefined;
    const match = parents
      ? { model: parents, surprises: [] }
      : requireModel(name, "in escalate", models);
    notes.push(...notesOnMatch(name, match));

    const { model } = match;
    return { model, thinkingLevel: level === "inherit" ? models.thinkingLevelFor(model) : level };
  });
  return { choices, notes };
}
