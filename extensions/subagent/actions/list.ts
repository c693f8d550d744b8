// The list of runs in plain text, for the model and the user alike.

import { realpathSync } from "node:fs";
import { isWithin } from "../config/paths.ts";
import { loadSettings } from "../config/settings.ts";
import { jobLine, listedJobLine } from "../delivery/job-report.ts";
import type { Engine } from "../engine/engine.ts";
import { describeForecast, forecastOf } from "../jobs/forecast.ts";
import type { Job } from "../jobs/job.ts";
import type { ListedJob } from "../jobs/jobs.ts";
import { findChangeSet, keptNames, summaryOf } from "../landing/change-store.ts";
import {
  describeChanges,
  describeTally,
  MOST_SHOWN_SINGLY,
  tallyOf,
  totalOf,
} from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { findName } from "../text/names.ts";
import { overallOf, runLine } from "./inspection.ts";

const MOST_ENDED = 20;
const MOST_ASKED_FOR = 100;

interface Entry {
  number: number;
  run: Run;
}

/** Kept changes in this project that no run of this session stands for. */
function keptElsewhere({ host, supervisor }: Engine): string[] {
  const own = new Set(supervisor.registry.loaded().map(({ changeSetName }) => changeSetName));
  const lines = keptNames()
    .filter((name) => !own.has(name))
    .flatMap((name) => {
      try {
        const set = findChangeSet(name);
        const changes =
          set && isWithin(set.root, realpathSync(host.projectDir)) && summaryOf([set]);
        return changes ? `- ${name}: ${describeChanges(changes)}` : [];
      } catch (error) {
        return `- ${messageOf(error)}`;
      }
    });
  return lines.length > 0 ? ["From other sessions, for diff, apply or discard:", ...lines] : [];
}

/** Newest first. */
export const listedRuns = ({ supervisor }: Engine): Run[] =>
  supervisor.registry
    .listed(loadSettings().settings.archiveAfterMinutes)
    .map(({ run }) => run)
    .reverse();

export interface KnownJob {
  summary: ListedJob;
  /** Unset if this session has not opened it, or another pi has taken it since. */
  job?: Job;
}

/** The project's unfinished jobs, and the others that this session has to do with. Oldest first. */
export function knownJobs({ jobs }: Engine): KnownJob[] {
  const known = new Map<string, KnownJob>(
    jobs.unfinished().map((summary) => [summary.id, { summary }]),
  );
  for (const job of jobs.loaded()) {
    const summary = { ...job.summary(), label: job.label };
    const stored = known.get(summary.id)?.summary ?? summary;
    if (stored.state === summary.state) known.set(summary.id, { summary, job });
  }
  return [...known.values()].sort((a, b) => numberIn(a.summary.id) - numberIn(b.summary.id));
}

/**
 * The jobs that get a line. That of a large one stands for its runs. A small one has a line only
 * where its runs would not show that it is unfinished.
 */
export function foldJobs(
  engine: Engine,
  listed: Run[],
): { jobs: KnownJob[]; isFolded: (run: Run) => boolean } {
  const withRuns = new Set(listed.map(({ record }) => record.job));
  const isLarge = ({ summary }: KnownJob): boolean => totalOf(summary.counts) > MOST_SHOWN_SINGLY;
  const jobs = knownJobs(engine).filter(
    (known) =>
      !known.job ||
      known.summary.state === "paused" ||
      (isLarge(known) && withRuns.has(known.summary.id)),
  );
  const large = new Set(jobs.filter(isLarge).map(({ summary }) => summary.id));
  return { jobs, isFolded: ({ record }) => large.has(record.job ?? "") };
}

function lineOfJob({ summary, job }: KnownJob): string {
  const forecast = job && forecastOf(job);
  const line = job ? jobLine(job) : listedJobLine(summary);
  return `- ${line}${forecast ? `. ${describeForecast(forecast)}` : ""}`;
}

const numberIn = (id: string): number => Number(/\d+$/.exec(id)?.[0]);

/** `2. worker-1` would be taken for worker-2, if there is one. */
function numbersMislead(shown: Entry[], all: Run[]): boolean {
  const inIds = new Set(all.map(({ record }) => numberIn(record.id)));
  return shown.some(({ number, run }) => number !== numberIn(run.record.id) && inIds.has(number));
}

/** Of many runs, those that ask or work come first, and then the latest that have ended. */
function worthListing(entries: Entry[]): Entry[] {
  if (entries.length <= MOST_SHOWN_SINGLY) return entries;
  const having = (status: string): Entry[] =>
    entries.filter(({ run }) => run.record.status === status);
  const ended = entries.filter(({ run }) => !run.live && run.record.status !== "needs_input");
  return [...having("needs_input"), ...having("running"), ...ended.slice(-MOST_ENDED)];
}

function matches({ record }: Run, word: string): boolean {
  const { id, label = id, agent, status, changes, job = id } = record;
  return (
    word === "all" || Boolean(findName(word, [id, label, job, agent, status, changes?.state ?? id]))
  );
}

/** `only` is a status, a role, a label, the id of a run or a job, or `all`. */
export function listRuns(engine: Engine, only?: string): string {
  const { registry } = engine.supervisor;
  const all = registry.all();
  const listed = registry.listed(loadSettings().settings.archiveAfterMinutes);
  const { jobs, isFolded } = foldJobs(
    engine,
    listed.map(({ run }) => run),
  );
  const isAtWork = ({ record }: Run): boolean => ["running", "needs_input"].includes(record.status);
  const wanted = listed.filter(({ run }) =>
    only ? matches(run, only) : isAtWork(run) || !isFolded(run),
  );
  const shownJobs = only === "all" ? knownJobs(engine) : only ? [] : jobs;
  const shown = only
    ? wanted.filter(
        ({ run }, index) =>
          run.record.status === "running" || index >= wanted.length - MOST_ASKED_FOR,
      )
    : worthListing(wanted);

  const isNumbered = !numbersMislead(shown, all);
  const lines = shown.map(
    ({ number, run }) => `${isNumbered ? `${number}.` : "-"} ${runLine(overallOf(registry, run))}`,
  );
  lines.unshift(...shownJobs.map(lineOfJob));
  const isShown = new Set(shown);
  const others = wanted.filter((entry) => !isShown.has(entry)).map(({ run }) => run.record);
  if (others.length > 0) {
    const advice = only ? "" : " To see them, give list a status.";
    lines.push(`And ${describeTally(tallyOf(others))}.${advice}`);
  }
  if (only && only !== "all" && wanted.length === 0)
    lines.push(`No listed run has the status, role or label "${oneLine(only, 60)}".`);
  if (all.length > listed.length)
    lines.push(`${all.length - listed.length} more archived or older. Their ids still work.`);

  return [
    ...(lines.length > 0 ? lines : ["No runs in this session yet."]),
    ...keptElsewhere(engine),
    ...engine.store.problems,
  ].join("\n");
}
