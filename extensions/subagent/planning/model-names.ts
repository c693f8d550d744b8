// Which model a name means.

import type { Api, Model } from "@earendil-works/pi-ai";
import { closest } from "fastest-levenshtein";
import { type Models, modelName } from "../host/models.ts";

/** Role files of other agents ask for a cheap model with this. In a model's id, it marks an expensive one. */
const NO_FAMILY = "fast";

const OTHER_PROVIDER = "from another provider than the parent's";

export interface Match {
  model: Model<Api>;
  /** Why the user may not expect this model. */
  surprises: string[];
}

/** Whether the id adds no more than a version to the alias, or a date if the alias has a version. */
function isPlain({ id }: Model<Api>, alias: string): boolean {
  const lower = id.toLowerCase();
  const rest = lower.slice(lower.lastIndexOf(alias) + alias.length).replace(/-latest$/, "");
  return /\d$/.test(alias) ? /^(-\d{8})?$/.test(rest) : /^(v?[\d.:@-]v?)*$/.test(rest);
}

function best(candidates: Model<Api>[], alias: string, models: Models): Model<Api> | undefined {
  const ownProvider = models.current()?.provider;
  const merits = [
    (model: Model<Api>) => models.isInScope(model),
    (model: Model<Api>) => model.provider === ownProvider,
    (model: Model<Api>) => isPlain(model, alias),
    (model: Model<Api>) => !/-\d{8}$/.test(model.id),
  ];
  const byPreference = (a: Model<Api>, b: Model<Api>): number =>
    merits.map((has) => Number(has(b)) - Number(has(a))).find(Boolean) ??
    b.id.localeCompare(a.id, "en", { numeric: true });
  return candidates.toSorted(byPreference).at(0);
}

function findExact(wanted: string, models: Models): Model<Api> | undefined {
  const all = models.available();
  const withId = all.filter(({ id }) => id.toLowerCase() === wanted);
  return (
    all.find((model) => modelName(model).toLowerCase() === wanted) ?? best(withId, wanted, models)
  );
}

/** `alias` or `provider/alias`. It never leaves the user's scope. */
function findAlias(wanted: string, models: Models): Match | undefined {
  const slash = wanted.indexOf("/");
  const provider = slash < 0 ? undefined : wanted.slice(0, slash);
  const alias = wanted.slice(slash + 1);
  if (!alias || alias === NO_FAMILY) return undefined;

  const candidates = models
    .available()
    .filter((model) => provider === undefined || model.provider.toLowerCase() === provider)
    .filter((model) => models.isInScope(model) && model.id.toLowerCase().includes(alias));
  const model = best(candidates, alias, models);
  if (!model) return undefined;

  const isForeign = provider === undefined && model.provider !== models.current()?.provider;
  const surprises = [
    ...(isForeign ? [OTHER_PROVIDER] : []),
    ...(isPlain(model, alias) ? [] : ["a variant"]),
  ];
  return { model, surprises };
}

const DATE = /[-@]\d{8}$/;

/** The same for `Claude 4.5 Sonnet (copilot)`, `claude-sonnet-4.5` and `claude-sonnet-4-5-20250929`. */
function spellingKey(name: string): string {
  const bare = name
    .toLowerCase()
    .replace(/\([^(]*\)|\[\w+\]/g, "")
    .trim()
    .replace(DATE, "");
  const words = bare.match(/[a-z]+/g) ?? [];
  return [...words.sort(), ...(bare.match(/\d+/g) ?? [])].join(" ");
}

/** A name as another agent spells it. It leaves neither the user's scope nor a named provider. */
function findRespelt(wanted: string, models: Models): Match | undefined {
  const key = spellingKey(wanted);
  const candidates = models
    .available()
    .filter((model) => models.isInScope(model))
    .filter((model) => [model.id, modelName(model)].some((name) => spellingKey(name) === key));
  const model = best(candidates, wanted, models);
  if (!model) return undefined;

  const isForeign = !wanted.includes("/") && model.provider !== models.current()?.provider;
  const surprises = [
    ...(isForeign ? [OTHER_PROVIDER] : []),
    ...(DATE.test(wanted) ? ["not of that date"] : []),
  ];
  return { model, surprises };
}

export function findModel(name: string, models: Models): Match | undefined {
  const wanted = name.toLowerCase();
  const model = findExact(wanted, models);
  if (!model) return findAlias(wanted, models) ?? findRespelt(wanted, models);

  const current = models.current();
  const isParents = current !== undefined && modelName(current) === modelName(model);
  const isExpected = isParents || models.isInScope(model);
  return { model, surprises: isExpected ? [] : ["outside the enabled models"] };
}

/** The same model at another provider, or else the closest spelling. */
export function nearestModel(name: string, models: Models): string {
  const available = models.available().map(modelName);
  if (available.length === 0) return "No model is; run /login.";

  const id = name.slice(name.indexOf("/") + 1).toLowerCase();
  const elsewhere = available.filter((other) => other.toLowerCase().endsWith(`/${id}`));
  if (elsewhere.length > 0 || name.includes("/"))
    return `The nearest is ${closest(name, elsewhere.length > 0 ? elsewhere : available)}.`;

  const ids = models.available().map((model) => model.id);
  return `The nearest is ${available[ids.indexOf(closest(name, ids))]}.`;
}
