// What is said of a job as a whole.

import { failuresByCause } from "../jobs/causes.ts";
import { outlookOf } from "../jobs/forecast.ts";
import type { Job } from "../jobs/job.ts";
import type { ListedJob } from "../jobs/jobs.ts";
import {
  describeTally,
  MOST_SHOWN_SINGLY,
  type RunDetails,
  type RunResult,
} from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { count, formatCost, listSome, oneLine } from "../text/format.ts";

const MOST_CAUSES = 8;

/** Such as `job-3 (migrate) paused: 3 completed, 40 queued`. */
export function listedJobLine({ id, label, state, counts }: ListedJob): string {
  return `${id}${label ? ` (${label})` : ""} ${state}: ${describeTally(counts)}`;
}

export function jobLine(job: Job): string {
  return `${listedJobLine({ ...job.summary(), label: job.label })} · ${formatCost(job.spentUsd)}`;
}

export function causeLines(results: RunResult[], most = MOST_CAUSES): string[] {
  const causes = failuresByCause(results);
  const lines = causes.slice(0, most).map(({ cause, results }) => {
    const names = results.map(({ id, label }) => (label ? `${id} (${oneLine(label, 60)})` : id));
    return `- ${results.length} × ${cause} [${listSome(names, 3)}]`;
  });
  const rest = causes.length - lines.length;
  return rest > 0 ? [...lines, `- and ${count(rest, "other cause")}`] : lines;
}

/** Where its changes are, such as `Changes: 40 applied, 2 kept.` */
export function changesLine(job: Job): string | undefined {
  const states = job.runs().flatMap(({ record }) => record.changes?.state ?? []);
  const counts = [...Map.groupBy(states, (state) => state)].map(
    ([state, all]) => `${all.length} ${state}`,
  );
  if (counts.length === 0) return undefined;
  return `Changes: ${counts.join(", ")}. diff, apply and undo take ${job.id} too.`;
}

/** How a report ends once the job is at rest. A few tasks that all went well speak for themselves. */
export function closingLines(job: Job, { withAdvice = true } = {}): string | undefined {
  const { state, reason, counts } = job.summary();
  const isLarge = job.size > MOST_SHOWN_SINGLY;
  if (state === "running" || (job.isSuccess && !isLarge)) return undefined;

  const mayGoOn = !job.isSuccess && (counts.needs_input === 0 || job.progress.reason !== undefined);
  const lines = [
    jobLine(job),
    reason,
    isLarge && changesLine(job),
    ...(isLarge && !job.isSuccess ? causeLines(job.results()) : []),
    withAdvice && mayGoOn && `resume ${job.id} goes on with all that has not completed.`,
  ];
  return lines.filter(Boolean).join("\n");
}

export function detailsOfOnly([job, ...others]: Job[]): Pick<RunDetails, "job" | "outlook"> {
  return job && others.length === 0 ? { job: job.summary(), outlook: outlookOf(job) } : {};
}

/** The results of these runs. With those of a paused job come the tasks that it holds back. */
export function pushedResults(runs: Run[], jobs: Job[]): RunResult[] {
  const heldBack = jobs
    .filter((job) => job.state === "paused" && job.progress.reason !== undefined)
    .flatMap((job) => job.results().filter(({ status }) => status === "queued"));
  return [...runs.map((run) => run.result()), ...heldBack];
}
