// The rows of an opened job: what asks or works, and then the rest in groups that fold.

import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import type { Engine } from "../engine/engine.ts";
import { failuresByCause } from "../jobs/causes.ts";
import type { Job } from "../jobs/job.ts";
import { isLive } from "../protocol/result.ts";
import { oneLine } from "../text/format.ts";
import { runName } from "./card.ts";
import { asksUser, drawRun, type Row, rowsOfRun } from "./list-rows.ts";

/** A larger group starts folded, so that every cause is on the first screen. */
const MOST_UNFOLDED = 3;

interface Group {
  title: string;
  color: ThemeColor;
  /** Of its tasks in the job. */
  places: number[];
}

function rowsOfTask(engine: Engine, job: Job, index: number, depth: number): Row[] {
  const { run, place } = job.taskAt(index);
  const waitsFor = job.waitsFor(index);
  if (run && !waitsFor && !job.holder) return rowsOfRun(engine, run, depth);

  const { each, tasks } = job.request;
  const label = each?.[index] ?? tasks?.[index]?.label;
  const draw: Row["draw"] = (theme, width) => {
    if (run && !waitsFor) return drawRun(run.summary(), theme, width);
    const name = runName({ id: place.id, label, status: job.statusOf(index) }, theme);
    return waitsFor ? `${name} ${theme.fg("muted", `waits for ${oneLine(waitsFor)}`)}` : name;
  };
  // The runs of a job that another pi has are only a view.
  const subject = run && !job.holder ? { run, trail: [] } : undefined;
  return [{ key: place.id, depth, subject, draw }];
}

function groupsOf(job: Job, places: number[]): Group[] {
  const failures = new Map(
    places.flatMap((index) => {
      const run = job.runOf(index);
      const hasFailed = run && !isLive(run.record) && run.record.status !== "completed";
      return hasFailed ? [[run.summary(), index] as const] : [];
    }),
  );
  const causes = failuresByCause([...failures.keys()]).map(
    ({ cause, results }): Group => ({
      title: `× ${cause}`,
      color: "error",
      places: results.flatMap((result) => failures.get(result) ?? []),
    }),
  );

  const failed = new Set(failures.values());
  const titleOf = (index: number): string => {
    const status = job.statusOf(index);
    if (status !== "queued") return status;
    const awaited = job.blockersOf(index).length > 0 ? "other tasks" : job.waitsFor(index);
    return `waiting for ${awaited}`;
  };
  const others = Map.groupBy(
    places.filter((index) => !failed.has(index)),
    titleOf,
  );
  const rest = [...others].map(
    ([title, places]): Group => ({
      title,
      color: title === "completed" ? "success" : "muted",
      places,
    }),
  );
  const isDone = ({ title }: Group): number => Number(title === "completed");
  return [...causes, ...rest.sort((a, b) => isDone(a) - isDone(b))];
}

/** `unfolded` has the groups that the user has opened or folded, by their keys. */
export function rowsOfJob(engine: Engine, job: Job, unfolded: Map<string, boolean>): Row[] {
  const kinds = Object.groupBy(job.stored.tasks.keys(), (index) => {
    const run = job.runOf(index);
    if (run && asksUser(run)) return "asking";
    return run?.record.status === "running" ? "working" : "others";
  });
  const { asking = [], working = [], others = [] } = kinds;

  const grouped = groupsOf(job, others).flatMap(({ title, color, places }): Row[] => {
    const isOpen = unfolded.get(title) ?? places.length <= MOST_UNFOLDED;
    const heading: Row = {
      key: title,
      depth: 0,
      group: { isOpen },
      draw: (theme) => theme.fg(color, `${isOpen ? "▾" : "▸"} ${places.length} ${title}`),
    };
    const tasks = isOpen ? places.flatMap((index) => rowsOfTask(engine, job, index, 1)) : [];
    return [heading, ...tasks];
  });
  const atWork = [...asking, ...working].flatMap((index) => rowsOfTask(engine, job, index, 0));
  return [...atWork, ...grouped];
}
