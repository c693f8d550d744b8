// What a landed change cost with each model, and how often a model had to hand over to the next.

import { count, formatCost, oneLine } from "../text/format.ts";
import type { RunResult } from "./result.ts";

/** A result has these fields, and so has a record. */
export type CostedRound = Pick<
  RunResult,
  "model" | "status" | "usage" | "changes" | "verify" | "escalations"
>;

export interface ModelCost {
  model: string;
  /** The runs that it worked on. */
  runs: number;
  /** Those that it finished, and whose changes are applied. */
  landed: number;
  /** Those that it handed over to another model. */
  escalated: number;
  /** What all of them cost while it had them, reviews and failures included. */
  usd: number;
  /** An outside agent did not give all its prices. */
  isPartial: boolean;
}

/** A run that only looked things up would make its model's changes seem dear. */
const isAboutChanges = (rounds: readonly CostedRound[]): boolean =>
  rounds.some(({ changes, verify, escalations }) => changes ?? verify ?? escalations);

/** A round's cost, parted where another model took over. */
function stretchesOf({ model, usage, escalations = [] }: CostedRound) {
  const ends = [...escalations, { from: model, spentUsd: usage.cost?.total ?? 0 }];
  return ends.map(({ from, spentUsd }, index) => ({
    model: from,
    usd: spentUsd - (ends[index - 1]?.spentUsd ?? 0),
    isEscalated: index < escalations.length,
    isPartial: usage.cost === null,
  }));
}

/** Each run is given as its rounds, oldest first. The model with the most runs comes first. */
export function costsByModel(runs: Iterable<readonly CostedRound[]>): ModelCost[] {
  const costs = new Map<string, ModelCost>();
  for (const all of runs) {
    const rounds = all.filter(({ status, model }) => status !== "queued" && model);
    if (!isAboutChanges(rounds)) continue;
    const landed = rounds.findLast(
      ({ status, changes }) => status === "completed" && changes?.state === "applied",
    );

    for (const [model, stretches] of Map.groupBy(rounds.flatMap(stretchesOf), (s) => s.model)) {
      const none = { model, runs: 0, landed: 0, escalated: 0, usd: 0, isPartial: false };
      const cost = costs.get(model) ?? none;
      cost.runs++;
      if (landed?.model === model) cost.landed++;
      if (stretches.some(({ isEscalated }) => isEscalated)) cost.escalated++;
      for (const { usd } of stretches) cost.usd += usd;
      cost.isPartial ||= stretches.some(({ isPartial }) => isPartial);
      costs.set(model, cost);
    }
  }
  return [...costs.values()].sort((a, b) => b.runs - a.runs || a.model.localeCompare(b.model));
}

/** Such as `small: $0.05 per landed change · 8 landed, 2 escalated of 10 runs`. */
export function describeModelCost(cost: ModelCost): string {
  const { model, runs, landed, escalated, usd, isPartial } = cost;
  const amount = `${isPartial ? "at least " : ""}${formatCost(usd / (landed || 1))}`;
  const price = landed > 0 ? `${amount} per landed change` : `${amount} for no landed change`;
  return `${oneLine(model, 60)}: ${price} · ${landed} landed, ${escalated} escalated of ${count(runs, "run")}`;
}
