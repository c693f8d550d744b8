// A run as the model, scripts, cards and a run above it see it: one item of `details.results`.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { count } from "../text/format.ts";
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

export const CHANGE_STATES = ["applied", "kept", "undone", "discarded"] as const;

export interface Changes {
  state: (typeof CHANGE_STATES)[number];
  /** How many files changed. */
  files: number;
  /** In lines. */
  added: number;
  removed: number;
}

export function describeChanges({ state, files, added, removed }: Changes): string {
  return `${count(files, "file")}, +${added} -${removed}, ${state}`;
}

export interface RunResult {
  id: string;
  /** 1, then one more for each follow-up. */
  round: number;
  agent: string;
  label?: string;
  /** The start of the task, for display. */
  title: string;
  status: Status;
  /** The answer. For any status but `completed`, the text so far. */
  output: string;
  error?: string;
  /** With `needs_input`: what the child asks, and the answers that it proposes. */
  question?: string;
  options?: string[];
  /** With `outputSchema`: the answer as a value. `output` is its JSON. */
  data?: unknown;
  verify?: { command: string; passed: boolean; attempts: number };
  /** The limit, such as `maxTurns`, that made it stop and report early. */
  cutShort?: string;
  notes: string[];
  model: string;
  usage: RunUsage;
  durationMs: number;
  changedFiles: string[];
  /** In a git repository, if it changed anything. */
  changes?: Changes;
  transcriptPath: string;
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

export interface RunDetails {
  results: RunResult[];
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

export const totalOf = (tally: Tally): number =>
  Object.values(tally).reduce((sum, amount) => sum + amount, 0);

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
