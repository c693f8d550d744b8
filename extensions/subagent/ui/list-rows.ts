// The rows of the overlay that lists the session's runs and the project's jobs.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { overallOf } from "../actions/inspection.ts";
import { foldJobs } from "../actions/list.ts";
import type { Engine } from "../engine/engine.ts";
import { outlookOf } from "../jobs/forecast.ts";
import type { JobSummary, RunResult } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { formatCost, oneLine } from "../text/format.ts";
import { callForAnswer, runName } from "./card.ts";
import { drawJob } from "./job-line.ts";
import { spread } from "./layout.ts";
import { nestedResult, type Subject, subjectKey, subjectsOf } from "./subject.ts";

export interface Row {
  /** Stays the same when the order changes. */
  key: string;
  depth: number;
  /** What its keys act on, if anything. */
  subject?: Subject;
  job?: JobSummary;
  group?: { isOpen: boolean };
  /** Called only for the rows on screen. */
  draw(theme: Theme, width: number): string;
}

export const asksUser = ({ record, waitsForUser }: Run): boolean =>
  record.status === "needs_input" || Boolean(waitsForUser);

function urgency(run: Run): number {
  if (asksUser(run)) return 3;
  if (run.record.status === "running") return 2;
  return run.record.status === "queued" ? 0 : 1;
}

export function drawRun(result: RunResult, theme: Theme, width: number): string {
  const { status, waitsForUser, question, activity, error, title, changes, usage } = result;
  const asks = status === "needs_input" || waitsForUser;
  const topic = oneLine((asks ? question : undefined) ?? activity ?? error ?? title);
  const facts = [
    ...(changes ? [`+${changes.added} -${changes.removed} ${changes.state}`] : []),
    ...(usage.cost && status !== "queued" ? [formatCost(usage.cost.total)] : []),
  ];
  const left = `${runName(result, theme)} ${asks ? `${callForAnswer(theme)} ` : ""}${theme.fg("muted", topic)}`;
  return spread(left, theme.fg("muted", facts.join(" · ")), width);
}

/** The run, and its nested runs below it. */
export function rowsOfRun({ supervisor }: Engine, run: Run, depth = 0): Row[] {
  return subjectsOf(run).map((subject) => ({
    key: subjectKey(subject),
    depth: depth + subject.trail.length,
    subject,
    draw: (theme, width) =>
      drawRun(nestedResult(subject) ?? overallOf(supervisor.registry, run), theme, width),
  }));
}

/** Questions come first, also those of a job that is otherwise one line. */
export function rowsOfSession(engine: Engine, listed: Run[]): Row[] {
  const { jobs, isFolded } = foldJobs(engine, listed);
  const runs = listed.toSorted((a, b) => urgency(b) - urgency(a));
  const jobRows = jobs.toReversed().map(
    ({ summary, job }): Row => ({
      key: summary.id,
      depth: 0,
      job: summary,
      draw: (theme, width) => drawJob({ ...summary, ...(job && outlookOf(job)) }, theme, width),
    }),
  );
  const rowsOf = (chosen: Run[]): Row[] => chosen.flatMap((run) => rowsOfRun(engine, run));
  return [
    ...rowsOf(runs.filter(asksUser)),
    ...jobRows,
    ...rowsOf(runs.filter((run) => !asksUser(run) && !isFolded(run))),
  ];
}
