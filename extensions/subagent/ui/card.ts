// How runs look in the chat, while they work and after.

import { getMarkdownTheme, type Theme, type ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Component, Markdown, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { failuresByCause } from "../jobs/causes.ts";
import {
  type Changes,
  isLive,
  MOST_SHOWN_SINGLY,
  type RunDetails,
  type RunResult,
  type Status,
  tallyOf,
  totalOf,
} from "../protocol/result.ts";
import { formatSpending } from "../protocol/usage.ts";
import { count, inert, oneLine } from "../text/format.ts";
import { drawJob, tallyLine } from "./job-line.ts";
import { drawn, spread } from "./layout.ts";

const PREVIEW_LINES = 3;
const PREVIEW_SOURCE = 4000;
const MOST_EXPANDED = 50;
const MOST_AT_WORK = 4;

const LOOKS: Record<Status, { sign: string; color: ThemeColor }> = {
  queued: { sign: "○", color: "muted" },
  running: { sign: "●", color: "accent" },
  completed: { sign: "✓", color: "success" },
  needs_input: { sign: "?", color: "warning" },
  failed: { sign: "✗", color: "error" },
  timed_out: { sign: "✗", color: "error" },
  killed: { sign: "■", color: "warning" },
  lost: { sign: "!", color: "warning" },
};

/** It answered, but that deserves no green tick. */
const CUT_SHORT = { sign: "◐", color: "warning" } as const;

export interface CardView {
  theme: Theme;
  expanded: boolean;
  /** The call is still waiting. Otherwise a live run has gone to the background, and its figures here are stale. */
  waiting: boolean;
  hint?: string;
}

/** In reverse video, so that it cannot be missed. */
export function callForAnswer(theme: Theme): string {
  return theme.inverse(theme.fg("warning", " needs input "));
}

export function runName(
  {
    id,
    label,
    status,
    waitsForUser,
    cutShort,
  }: Pick<RunResult, "id" | "label" | "status" | "waitsForUser" | "cutShort">,
  theme: Theme,
): string {
  const { sign, color } =
    cutShort && status === "completed" ? CUT_SHORT : LOOKS[waitsForUser ? "needs_input" : status];
  return `${theme.fg(color, sign)} ${theme.bold(oneLine(id))}${label ? ` ${oneLine(label, 24)}` : ""}`;
}

export function statusLine(result: RunResult, theme: Theme): string {
  const asks = result.status === "needs_input" || result.waitsForUser;
  const status = asks
    ? callForAnswer(theme)
    : theme.fg(LOOKS[result.status].color, result.status.replace("_", " "));
  return `${runName(result, theme)} ${status} ${theme.fg("muted", `· ${formatSpending(result.durationMs, result.usage)}`)}`;
}

function changesSummary({ state, files, added, removed, branch }: Changes, theme: Theme): string {
  const lines = `${theme.fg("toolDiffAdded", `+${added}`)} ${theme.fg("toolDiffRemoved", `-${removed}`)}`;
  const fate = theme.fg(
    state === "kept" ? "warning" : "muted",
    state === "kept" ? "kept, not applied" : state,
  );
  const place = branch === undefined ? "" : theme.fg("muted", ` (branch ${oneLine(branch)})`);
  return `${lines} ${theme.fg("muted", `in ${count(files, "file")} ·`)} ${fate}${place}`;
}

const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

/** Skips what says nothing by itself: blank lines, rules, fences and headings such as "Summary". */
function usefulLines(answer: string): string[] {
  const lines = inert(answer).split("\n");
  const useful = lines.filter(
    (line) => /[\p{L}\p{N}]/u.test(line) && !/^\s*(```|#+\s+\S*\p{Ll}:?\s*$)/u.test(line),
  );
  return (useful.length > 0 ? useful : lines)
    .map((line) => line.replace(/^\s*#+\s+|\*\*|`/g, "").trim())
    .filter(Boolean);
}

function liveLines(result: RunResult, { theme, waiting }: CardView, width: number): string[] {
  const heading = `${runName(result, theme)} ${theme.fg("muted", oneLine(result.title))}`;
  if (!waiting) return [spread(heading, theme.fg("muted", "in the background"), width)];
  if (result.status === "queued") return [spread(heading, theme.fg("muted", "queued"), width)];
  const spending = theme.fg("muted", formatSpending(result.durationMs, result.usage));
  return [heading, spread(`  ${oneLine(result.activity ?? "")}`, spending, width)];
}

function endedBody(result: RunResult, { theme, expanded }: CardView, width: number): string[] {
  const wrapped = (text: string, color: ThemeColor, most = PREVIEW_LINES): string[] => {
    const lines = wrapTextWithAnsi(expanded ? inert(text) : oneLine(text, 600), width);
    const shown =
      expanded || lines.length <= most
        ? lines
        : [...lines.slice(0, most - 1), lines.slice(most - 1).join(" ")];
    return shown.map((line) => theme.fg(color, line));
  };
  const files = result.changedFiles;
  const changed = `Changed ${expanded ? files.join(", ") : count(files.length, "file")}`;
  const notes = result.notes.slice(0, expanded ? undefined : 2);
  // One of them may qualify `Passed`.
  const hidden = result.notes.length - notes.length;
  const remarks = [
    ...(result.question ? wrapped(result.question, "warning", 6) : []),
    ...(result.options ?? []).flatMap((option) => wrapped(`- ${option}`, "warning", 2)),
    ...(result.error ? wrapped(result.error, "error") : []),
    ...notes.flatMap((note) => wrapped(note, "warning", 2)),
    ...(hidden > 0 ? wrapped(`and ${count(hidden, "more note")}`, "warning") : []),
    ...(result.verify?.passed
      ? [theme.fg("success", `Passed: ${oneLine(result.verify.command)}`)]
      : []),
    ...(result.review?.verdict === "PASS"
      ? wrapped(`Approved by ${result.review.agent}`, "success")
      : []),
    ...(result.changes ? [changesSummary(result.changes, theme)] : []),
    ...(files.length > 0 && (expanded || !result.changes) ? wrapped(changed, "muted") : []),
    ...(result.status !== "completed" && result.output ? wrapped("Partial answer:", "muted") : []),
  ];
  if (!expanded) {
    const preview = (text: string): string[] =>
      usefulLines(text).flatMap((line) => wrapped(line, "toolOutput", 2));
    // An answer opens with its gist. Of unfinished work, the latest tells most.
    return result.status === "completed"
      ? [...remarks, ...preview(result.output.slice(0, PREVIEW_SOURCE)).slice(0, PREVIEW_LINES)]
      : [...remarks, ...preview(result.output.slice(-PREVIEW_SOURCE)).slice(-PREVIEW_LINES)];
  }
  return [
    ...wrapped(`${result.title} (${result.model})`, "muted"),
    ...result.toolCalls.map((call) => theme.fg("muted", `→ ${oneLine(call)}`)),
    ...remarks,
    ...new Markdown(inert(result.output), 0, 0, getMarkdownTheme()).render(width),
  ];
}

function runLines(result: RunResult, view: CardView, width: number): string[] {
  const tree = indent(
    result.children.flatMap((child) => runLines(child, { ...view, expanded: false }, width - 2)),
  );
  if (isLive(result)) return [...liveLines(result, view, width), ...tree];
  const body =
    view.waiting && !result.error && !result.question ? [] : endedBody(result, view, width - 2);
  return [statusLine(result, view.theme), ...indent(body), ...tree];
}

/** Of many runs, those that the user most needs to see. */
function worthShowing(results: RunResult[], { expanded, waiting }: CardView): RunResult[] {
  if (waiting) return results.slice(0, expanded ? undefined : MOST_AT_WORK);
  const asking = results.filter(({ status }) => status === "needs_input");
  if (!expanded) return asking.slice(0, PREVIEW_LINES);

  const failed = failuresByCause(results).flatMap((cause) => cause.results);
  const completed = results.filter(({ status }) => status === "completed");
  return [...asking, ...failed, ...completed].slice(0, MOST_EXPANDED);
}

function causeLines(results: RunResult[], theme: Theme): string[] {
  const causes = failuresByCause(results);
  const lines = causes
    .slice(0, PREVIEW_LINES)
    .map(({ cause, results }) => theme.fg("error", `${results.length} × ${cause}`));
  const rest = causes.length - lines.length;
  return rest > 0 ? [...lines, theme.fg("muted", `and ${count(rest, "other cause")}`)] : lines;
}

/** Stands for many runs, or for a job of which the card has only some. */
function summaryLines(details: RunDetails, { theme, waiting }: CardView, width: number): string[] {
  const { results, job, outlook, tally = tallyOf(results) } = details;
  const isHandedOn = !waiting && job?.state !== "paused" && results.some(isLive);
  if (isHandedOn) {
    const name = job ? `${theme.bold(oneLine(job.id))} ` : "";
    const where = theme.fg("muted", "in the background");
    const runs = count(results.filter(isLive).length, "run");
    return [
      `${theme.fg("accent", "●")} ${name}${runs} ${where}`,
      ...indent(causeLines(results, theme)),
    ];
  }

  const reason = job?.reason ? wrapTextWithAnsi(oneLine(job.reason, 300), width - 2) : [];
  return [
    job ? drawJob({ ...job, ...outlook }, theme, width) : tallyLine(tally, theme, width),
    ...indent([
      ...(results.length > MOST_SHOWN_SINGLY ? causeLines(results, theme) : []),
      ...reason.map((line) => theme.fg("warning", line)),
      ...(job?.state === "paused"
        ? [theme.fg("muted", `/subagents resume ${oneLine(job.id)}`)]
        : []),
    ]),
  ];
}

export function runCard(details: RunDetails, view: CardView): Component {
  const { results, tally, job } = details;
  const isMany = tally !== undefined || results.length > MOST_SHOWN_SINGLY;
  const holdsBack = job?.state === "paused" && results.some(isLive);
  // A few results can be the last of a large job.
  const endsLargeJob = job && job.state !== "running" && totalOf(job.counts) > MOST_SHOWN_SINGLY;
  const begun = holdsBack ? results.filter((result) => !isLive(result)) : results;
  const shown = isMany ? worthShowing(begun, view) : begun;

  return drawn((width) => [
    ...(isMany || holdsBack || endsLargeJob ? summaryLines(details, view, width) : []),
    ...shown.flatMap((result) => [
      ...(view.expanded && !view.waiting ? [""] : []),
      ...runLines(result, view, width),
    ]),
    ...(view.hint ? [view.hint] : []),
  ]);
}
