import type { Usage } from "@earendil-works/pi-ai";
import { formatCost, formatDuration, formatTokens } from "../text/format.ts";

/** `cost` is null when an outside agent reports none. */
export type RunUsage = Omit<Usage, "cost"> & { cost: Usage["cost"] | null };

export function noUsage(): Usage {
  const zero = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return { ...zero, totalTokens: 0, cost: { ...zero, total: 0 } };
}

function sum<Counts extends object>(
  keys: Counts,
  a: Partial<Counts> | null,
  b: Partial<Counts>,
): Counts {
  const entries = (Object.keys(keys) as (keyof Counts)[]).map((key) => [
    key,
    Number(a?.[key] ?? 0) + Number(b[key] ?? 0),
  ]);
  return Object.fromEntries(entries);
}

export function addUsage(total: RunUsage, more: Usage): Usage {
  const { cost, ...tokens } = noUsage();
  return { ...sum(tokens, total, more), cost: sum(cost, total.cost, more.cost) };
}

/** The cost stays unknown only if that of both is. */
export function joinUsage(a: RunUsage, b: RunUsage): RunUsage {
  const joined = addUsage(a, { ...b, cost: b.cost ?? noUsage().cost });
  return a.cost || b.cost ? joined : { ...joined, cost: null };
}

/** Such as `12s · 8.1k tokens · $0.02`. */
export function formatSpending(durationMs: number, usage: RunUsage): string {
  const tokens = usage.totalTokens > 0 ? [formatTokens(usage.totalTokens)] : [];
  return [
    formatDuration(durationMs),
    ...tokens,
    usage.cost ? formatCost(usage.cost.total) : "cost unknown",
  ].join(" · ");
}
