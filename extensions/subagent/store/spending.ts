// What delegation has cost. The log has a line for each response, and outlasts the runs.
import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { configDir, namesIn } from "../config/paths.ts";
import type { RunUsage } from "../protocol/usage.ts";
import type { RunRecord } from "./record.ts";

const lineSchema = z.object({
  /** The same for the copies of a run in other sessions. */
  run: z.string(),
  at: z.number(),
  role: z.string(),
  model: z.string(),
  tokens: z.number(),
  /** Null if an outside agent did not say. */
  usd: z.number().nullable(),
});

export type Spending = z.infer<typeof lineSchema>;

const folder = (): string => join(configDir(), "spending");

function spendingOf(
  { id, round, createdAt, agent, model }: RunRecord,
  usage: RunUsage,
  at: number,
): Spending {
  const usd = usage.cost?.total ?? null;
  return {
    run: `${id}.${round}@${createdAt}`,
    at,
    role: agent,
    model,
    tokens: usage.totalTokens,
    usd,
  };
}

export function appendSpending(lines: Spending[]): void {
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  const month = new Date().toISOString().slice(0, 7);
  // The break comes first, so that a line which a full disk cut off spoils no other.
  const text = lines.map((line) => `\n${JSON.stringify(line)}`).join("");
  appendFileSync(join(folder(), `${month}.jsonl`), text, { mode: 0o600 });
}

export function logSpending(
  record: RunRecord,
  { usage, isUnpriced }: { usage: RunUsage; isUnpriced?: boolean },
): void {
  const line = spendingOf(record, isUnpriced ? { ...usage, cost: null } : usage, Date.now());
  try {
    if (line.tokens > 0 || line.usd) appendSpending([line]);
  } catch {
    // The run's result warns of the disk.
  }
}

function parseLine(line: string): Spending[] {
  try {
    return [lineSchema.parse(JSON.parse(line))];
  } catch {
    return [];
  }
}

export class SpendingLog {
  readonly lines = namesIn(folder())
    .filter((name) => name.endsWith(".jsonl"))
    .flatMap((name) => readFileSync(join(folder(), name), "utf8").split("\n").filter(Boolean))
    .flatMap(parseLine);
  private readonly known = new Set(this.lines.map(({ run }) => run));

  /** What these rounds cost, for those that are older than the log. Each is given only once. */
  missingOf(rounds: RunRecord[]): Spending[] {
    const missing = rounds
      .map((record) => spendingOf(record, record.usage, record.endedAt ?? record.createdAt))
      .filter(({ run, tokens, usd }) => !this.known.has(run) && (tokens > 0 || usd));
    for (const { run } of missing) this.known.add(run);
    return missing;
  }
}
