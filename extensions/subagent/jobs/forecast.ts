// What the rest of a job will cost and take, going by the tasks that have been tried.

import { loadSettings } from "../config/settings.ts";
import { isLive, type JobOutlook } from "../protocol/result.ts";
import { count, formatCost, formatDuration } from "../text/format.ts";
import type { Job } from "./job.ts";

export interface Forecast {
  tasks: number;
  /** Unset if no run has reported its cost. */
  usd?: number;
  ms: number;
}

const meanOf = (numbers: number[]): number =>
  numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

/** Undefined if nothing is left, or there is nothing to go by. */
export function forecastOf(job: Job): Forecast | undefined {
  const { queued = 0, running = 0 } = job.counts();
  // A run that was cut off says little about a whole one.
  const tried = job
    .runs()
    .map(({ record }) => record)
    .filter((record) => !isLive(record) && !["killed", "lost"].includes(record.status));
  if (queued + running === 0 || tried.length === 0) return undefined;

  const { maxParallel, maxConcurrent } = loadSettings().settings;
  const atOnce = job.request.chain ? 1 : Math.min(maxParallel, maxConcurrent);
  const durations = tried.map(({ startedAt = 0, endedAt = startedAt }) => endedAt - startedAt);
  const costs = tried.flatMap(({ usage }) => usage.cost?.total ?? []);
  // On average, a running task is half done.
  const left = queued + running / 2;
  return {
    tasks: queued + running,
    usd: costs.length > 0 ? meanOf(costs) * left : undefined,
    ms: meanOf(durations) * Math.ceil(left / atOnce),
  };
}

export function outlookOf(job: Job): JobOutlook {
  return { label: job.label, spentUsd: job.spentUsd, forecast: forecastOf(job) };
}

export function describeForecast({ tasks, usd, ms }: Forecast): string {
  const cost = usd === undefined ? "" : `cost about ${formatCost(usd)} and `;
  return `The ${count(tasks, "task")} left would ${cost}take about ${formatDuration(ms)}.`;
}
