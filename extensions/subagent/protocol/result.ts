// A run as the model, scripts, cards and a run above it see it: one item of `details.results`.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Static, Type } from "typebox";
import { count } from "../text/format.ts";
import { optionalText, stringEnum } from "./schema-fields.ts";
import type { RunUsage } from "./usage.ts";

/** The custom message that carries pushed results. */
export const RESULT_MESSAGE = "subagent-result";

/** The custom entry that names the runs which the user started by command. */
export const ASKED_ENTRY = "subagent-asked";

export const ENDINGS = [
  "completed",
  "needs_input",
  "failed",
  "timed_out",
  "killed",
  "lost",
] as const;
export const STATUSES = ["queued", "running", ...ENDINGS] as const;
export type Ending = (typeof ENDINGS)[number];
export type Status = (typeof STATUSES)[number];

export const VERDICTS = ["PASS", "FAIL", "PARTIAL"] as const;
export type Verdict = (typeof VERDICTS)[number];

export const CHANGE_STATES = ["applied", "kept", "undone", "discarded"] as const;

/** The fields of a result that scripts can rely on. The `subagent` tool declares them as its output. */
export const declaredResult = Type.Object({
  id: Type.String(),
  round: Type.Number({ description: "1, then one more for each follow-up" }),
  agent: Type.String(),
  status: stringEnum(STATUSES),
  output: Type.String({ description: "The whole answer; partial unless status is completed" }),
  error: optionalText("Why the run did not complete"),
  question: optionalText(
    "With needs_input: what it asks. Answer with the send action of subagents",
  ),
  options: Type.Optional(
    Type.Array(Type.String(), { description: "With needs_input: the answers it proposes" }),
  ),
  data: Type.Optional(
    Type.Unknown({ description: "With outputSchema: the answer as a value that fits it" }),
  ),
  verify: Type.Optional(
    Type.Object({
      command: Type.String(),
      passed: Type.Boolean(),
      attempts: Type.Number(),
      ranOn: optionalText("With checkOn: where the last check ran"),
    }),
  ),
  review: Type.Optional(
    Type.Object({
      agent: Type.String(),
      verdict: Type.Optional(stringEnum(VERDICTS)),
      attempts: Type.Number(),
      findings: Type.String(),
    }),
  ),
  escalations: Type.Optional(
    Type.Array(
      Type.Object({
        from: Type.String(),
        to: Type.String(),
        reason: Type.String(),
        spentUsd: Type.Number({ description: "What the round had cost until then" }),
      }),
      { description: "With escalate: each time that another model took over" },
    ),
  ),
  cutShort: optionalText("The limit that made it stop and report early"),
  label: optionalText("With each: the item"),
  notes: Type.Array(Type.String()),
  model: Type.String(),
  usage: Type.Object({
    totalTokens: Type.Number(),
    cost: Type.Unknown({ description: "{ total } in dollars, or null" }),
  }),
  durationMs: Type.Number(),
  changedFiles: Type.Array(Type.String()),
  changes: Type.Optional(
    Type.Object({
      state: stringEnum(CHANGE_STATES),
      files: Type.Number(),
      added: Type.Number(),
      removed: Type.Number(),
      branch: optionalText("Where they land as a commit, instead of the working tree"),
    }),
  ),
  transcriptPath: Type.String(),
});

type DeclaredResult = Static<typeof declaredResult>;

/** What a run changed in a git repository. `files` counts files, and the other two count lines. */
export type Changes = NonNullable<DeclaredResult["changes"]>;

export function describeChanges({ state, files, added, removed, branch }: Changes): string {
  const place = branch === undefined ? "" : ` (branch ${branch})`;
  return `${count(files, "file")}, +${added} -${removed}, ${state}${place}`;
}

/** The declared fields, and those that only the display uses. */
export interface RunResult extends DeclaredResult {
  /** The start of the task. */
  title: string;
  usage: RunUsage;
  /** The latest tool calls, oldest first. */
  toolCalls: string[];
  /** What a running child is doing now. */
  activity?: string;
  /** A dialog about one of its calls waits for the user. */
  waitsForUser?: boolean;
  /** The runs that this one delegated, without their text. */
  children: RunResult[];
}

export type Tally = Partial<Record<Status, number>>;

export const jobSummary = Type.Object({
  id: Type.String(),
  state: stringEnum(["running", "paused", "done"] as const),
  counts: Type.Record(Type.String(), Type.Number(), { description: "Its tasks, by status" }),
  reason: optionalText("Why it paused, or was cut off"),
});

export type JobSummary = Omit<Static<typeof jobSummary>, "counts"> & {
  counts: Record<Status, number>;
};

/** What the display says of a job, beside its summary. `forecast` is for the tasks that are left. */
export type JobOutlook = { label?: string; spentUsd?: number; forecast?: Forecast };
type Forecast = { usd?: number; ms: number };

export interface RunDetails {
  results: RunResult[];
  job?: JobSummary;
  outlook?: JobOutlook;
  /** While a large call is at work, `results` has only a few of its runs, and this counts all. */
  tally?: Tally;
}

/** A call with more runs than this is shown as counts. */
export const MOST_SHOWN_SINGLY = 8;

export function tallyOf(runs: readonly { status: Status }[]): Tally {
  const tally: Tally = {};
  for (const { status } of runs) tally[status] = (tally[status] ?? 0) + 1;
  return tally;
}

export function withZeros(tally: Tally): Record<Status, number> {
  const counts = STATUSES.map((status) => [status, tally[status] ?? 0]);
  return Object.fromEntries(counts);
}

export const totalOf = (tally: Tally): number =>
  Object.values(tally).reduce((sum, amount) => sum + amount, 0);

export const endedOf = (tally: Tally): number =>
  totalOf(tally) - (tally.running ?? 0) - (tally.queued ?? 0);

/** Such as `38 completed, 2 failed`. */
export function describeTally(tally: Tally): string {
  const statuses = [...ENDINGS, "running", "queued"] as const;
  return statuses
    .flatMap((status) => (tally[status] ? `${tally[status]} ${status}` : []))
    .join(", ");
}

export function isLive({ status }: { status: Status }): boolean {
  return status === "queued" || status === "running";
}

export function runKey({ id, round }: { id: string; round: number }): string {
  return `${id}.${round}`;
}

/** The results in a message's `details`, which may come from any tool or extension. */
export function resultsIn(details: unknown): RunResult[] {
  const results: unknown = Reflect.get(Object(details), "results");
  return Array.isArray(results)
    ? results.filter((result) => result?.round && result.transcriptPath)
    : [];
}

/** The results that an entry of the parent's own transcript carries. */
export function resultsInEntry(entry: SessionEntry): RunResult[] {
  if (entry.type === "custom_message") return resultsIn(entry.details);
  if (entry.type === "custom" && entry.customType === ASKED_ENTRY) return resultsIn(entry.data);
  if (entry.type !== "message" || entry.message.role !== "toolResult") return [];
  return resultsIn(entry.message.details);
}

/** The custom entry that keeps a command's output in the chat. */
export const POST_ENTRY = "subagent-post";
