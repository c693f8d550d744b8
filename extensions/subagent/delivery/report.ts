// The text that the parent model reads about ended runs.

import { paragraphs } from "../briefing/prompt.ts";
import type { Job } from "../jobs/job.ts";
import {
  type Changes,
  describeChanges,
  MOST_SHOWN_SINGLY,
  type RunResult,
} from "../protocol/result.ts";
import { formatSpending } from "../protocol/usage.ts";
import type { Run } from "../runs/run.ts";
import type { Store } from "../store/store.ts";
import { firstBytes, inert, KB, listSome, oneLine } from "../text/format.ts";
import { closingLines } from "./job-report.ts";
import { overviewOf } from "./overview.ts";

export const MAX_REPORT_BYTES = 50_000;
/** What a large job takes if all went well. The answers that do not fit are in a file. */
const MAX_SUMMARY_BYTES = 3800;
/** Room for the line that says where the whole of a cut answer is. */
const POINTER_BYTES = 100;
/** Less of an answer than this is of no use, so fewer runs are shown instead. */
const LEAST_SHARE = 1500;
const OMISSION_BYTES = 100;

export function headerLine({ id, status, model, durationMs, usage }: RunResult): string {
  // A run that was lost before it began has no model.
  return [`[${id}] ${status}`, model, formatSpending(durationMs, usage)]
    .filter(Boolean)
    .join(" · ");
}

function questionLines({ id, status, question, options }: RunResult): string[] {
  if (status !== "needs_input") return [];
  return [
    `It asks: ${question}`,
    ...(options ? [`Options: ${options.join(" | ")}`] : []),
    `Answer with the subagents tool (action send, target ${id}). Ask the user first if it is theirs to decide.`,
  ];
}

function changesLine(id: string, changes: Changes): string {
  const place = changes.branch === undefined ? "in the working tree" : "on the branch";
  const hint =
    changes.state === "kept" ? ` They are not ${place}: diff, apply or discard ${id}.` : "";
  return `Changes: ${describeChanges(changes)}.${hint}`;
}

function noteLines(result: RunResult): string[] {
  const partial = result.status !== "completed";
  const lines = [
    ...questionLines(result),
    result.error && firstBytes(result.error, 3 * KB),
    result.verify?.passed && `Passed: ${oneLine(result.verify.command)}`,
    result.verify?.ranOn && `The check ran on ${result.verify.ranOn}.`,
    result.review?.verdict === "PASS" && `Approved by ${result.review.agent}.`,
    ...result.notes,
    result.changedFiles.length > 0 && `Files changed: ${listSome(result.changedFiles, 40)}`,
    result.changes && changesLine(result.id, result.changes),
    partial &&
      result.toolCalls.length > 0 &&
      `Last tool calls: ${result.toolCalls.slice(-5).join("; ")}`,
    partial && result.output.trim() !== "" && "Partial output, not a finished answer:",
  ];
  return lines.filter((line) => typeof line === "string").map(inert);
}

/** Small wants are met in full, and the rest share what remains equally. */
export function fairShares(wants: number[], budget: number): number[] {
  const shares = wants.map(() => 0);
  let remaining = Math.max(0, budget);
  const smallestFirst = [...wants.entries()].sort(([, a], [, b]) => a - b);
  for (const [place, [index, want]] of smallestFirst.entries()) {
    shares[index] = Math.min(want, Math.floor(remaining / (wants.length - place)));
    remaining -= shares[index];
  }
  return shares;
}

function pointer(run: Run, store: Store): string {
  const size = `${Math.ceil(Buffer.byteLength(run.record.output) / KB)} KB`;
  try {
    return `[Cut. The whole answer (${size}) is in ${store.saveAnswer(run.dir, String(run.record.round), run.record.output)} ]`;
  } catch {
    return `[Cut, and no disk would take the whole answer (${size}). The user can see it by expanding this result.]`;
  }
}

interface Part {
  run: Run;
  header: string;
  body: string;
  /** Only its header is shown, and the place of its answer. */
  isShrunk: boolean;
}

function partFor(run: Run, isShrunk: boolean, isOneOfMany: boolean): Part {
  const result = run.result();
  // Among many, the id alone does not say which item an answer is for.
  const subject = isOneOfMany ? ` · ${oneLine(result.label ?? result.title, 80)}` : "";
  const body = [...noteLines(result), result.output].join("\n").trimEnd();
  return { run, header: headerLine(result) + subject, body, isShrunk };
}

function wantedBytes({ body, isShrunk }: Part): number {
  return isShrunk ? 0 : Buffer.byteLength(body);
}

/** What a part takes beside its body. One that is short enough is never cut, and needs no pointer. */
function frameBytes(part: Part): number {
  const mayBeCut = part.isShrunk || wantedBytes(part) > LEAST_SHARE;
  return (
    Buffer.byteLength(`${part.header}\n\n\n`) +
    (mayBeCut ? Buffer.byteLength(part.run.dir) + POINTER_BYTES : 0)
  );
}

const leastBytes = (part: Part): number =>
  frameBytes(part) + Math.min(wantedBytes(part), LEAST_SHARE);

/** A job's summary is small, and grows only with what went wrong. */
function summaryBytes(parts: Part[]): number {
  return parts
    .filter(({ run }) => run.record.status !== "completed")
    .reduce((bytes, part) => bytes + leastBytes(part) + LEAST_SHARE, MAX_SUMMARY_BYTES);
}

/** As many as have room, those that did not complete first, in their own order. */
function partsThatFit(parts: Part[], room: number): Part[] {
  const isCompleted = ({ run }: Part): number => Number(run.record.status === "completed");
  const chosen = new Set<Part>();
  let left = room;
  for (const part of parts.toSorted((a, b) => isCompleted(a) - isCompleted(b))) {
    left -= leastBytes(part);
    if (left < 0) break;
    chosen.add(part);
  }
  return parts.filter((part) => chosen.has(part));
}

function textOf(part: Part, share: number, store: Store): string {
  const { run, header, body, isShrunk } = part;
  const isCut = isShrunk ? run.record.output !== "" : share < wantedBytes(part);
  return [header, firstBytes(body, share), isCut && pointer(run, store)].filter(Boolean).join("\n");
}

interface ReportOptions {
  /** Runs past this many shrink to their header line and the place of their answer. */
  cap?: number;
  /** The jobs that the runs are part of. */
  jobs?: Job[];
}

export function report(
  runs: Run[],
  store: Store,
  { cap = runs.length, jobs = [] }: ReportOptions = {},
): string {
  const closing = paragraphs(...jobs.map((job) => closingLines(job)));
  const isMany = runs.length > MOST_SHOWN_SINGLY;
  const all = runs.map((run, index) => partFor(run, index >= cap, isMany));
  const overview =
    isMany &&
    overviewOf(runs, paragraphs(...all.map(({ header, body }) => `${header}\n${body}`)), store);

  const isSummary = isMany && jobs.length === 1 && runs.every(({ record }) => record.job);
  const room =
    Math.min(MAX_REPORT_BYTES, isSummary ? summaryBytes(all) : MAX_REPORT_BYTES) -
    Buffer.byteLength(closing) -
    (overview ? Buffer.byteLength(overview) + OMISSION_BYTES : 0);
  const parts = isMany ? partsThatFit(all, room) : all;
  const shares = fairShares(
    parts.map(wantedBytes),
    parts.reduce((left, part) => left - frameBytes(part), room),
  );

  const omitted = all.length - parts.length;
  return paragraphs(
    overview,
    ...parts.map((part, index) => textOf(part, shares[index] ?? 0, store)),
    omitted > 0 && `[${omitted} more are only in the file named above.]`,
    closing,
  );
}
