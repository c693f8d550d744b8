import { DAY_MS } from "../config/timings.ts";
import { type CostedRound, costsByModel, describeModelCost } from "../protocol/model-costs.ts";
import { archivedRuns } from "../store/archive.ts";
import { type Spending, SpendingLog } from "../store/spending.ts";
import { count, formatCost, formatTokens, oneLine } from "../text/format.ts";

const MOST_ROWS = 31;

const dollarsOf = (lines: Spending[]): number =>
  lines.reduce((sum, { usd }) => sum + (usd ?? 0), 0);

function dayOf({ at }: Spending): string {
  return new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

function figures(lines: Spending[]): string {
  const runs = new Set(lines.map(({ run }) => run)).size;
  const tokens = lines.reduce((sum, line) => sum + line.tokens, 0);
  const rest = lines.some(({ usd }) => usd === null) ? " and some of unknown price" : "";
  return `${formatCost(dollarsOf(lines))}${rest} · ${count(runs, "run")} · ${formatTokens(tokens)}`;
}

function section(heading: string, groups: [string, Spending[]][]): string[] {
  const shown = groups.slice(0, MOST_ROWS);
  const others = groups.slice(MOST_ROWS).flatMap(([, lines]) => lines);
  if (others.length > 0) shown.push(["the rest", others]);
  return [
    "",
    heading,
    ...shown.map(([name, lines]) => `  ${oneLine(name, 60)}: ${figures(lines)}`),
  ];
}

/** Only this much of each record is held, as there can be very many. */
function costed({ model, status, usage, changes, verify, escalations }: CostedRound): CostedRound {
  return { model, status, usage, changes, verify, escalations };
}

function landedSection(runs: Iterable<CostedRound[]>): string[] {
  const rows = costsByModel(runs).map((cost) => `  ${describeModelCost(cost)}`);
  return rows.length > 0 ? ["", "Changes by model, of the stored runs", ...rows] : [];
}

/** For the last `days` times 24 hours, or else for all time. */
export function costReport(days: number | undefined): string {
  const log = new SpendingLog();
  const all = [...log.lines];
  const since = days === undefined ? 0 : Date.now() - days * DAY_MS;
  const runs = new Map<string, CostedRound[]>();
  for (const { rounds } of archivedRuns()) {
    all.push(...log.missingOf(rounds));
    // A run that was copied to another session counts once, by the copy that went furthest.
    const key = `${rounds[0]?.id}@${rounds[0]?.createdAt}`;
    const isRecent = rounds.some(({ createdAt, endedAt = createdAt }) => endedAt >= since);
    if (isRecent && rounds.length > (runs.get(key)?.length ?? 0)) runs.set(key, rounds.map(costed));
  }

  const lines = all.filter(({ at }) => at >= since);
  const period = days === undefined ? "so far" : `in the last ${count(days, "day")}`;
  if (lines.length === 0) return `Delegation has cost nothing ${period}.`;

  const dearestFirst = (field: "role" | "model"): [string, Spending[]][] =>
    [...Map.groupBy(lines, (line) => line[field])].sort(
      ([, a], [, b]) => dollarsOf(b) - dollarsOf(a),
    );
  return [
    `Delegation ${period}: ${figures(lines)}`,
    ...section(
      "By day",
      [...Map.groupBy(lines, dayOf)].sort(([a], [b]) => b.localeCompare(a)),
    ),
    ...section("By role", dearestFirst("role")),
    ...section("By model", dearestFirst("model")),
    ...landedSection(runs.values()),
  ].join("\n");
}
