// Brings a stored job in line with the present wording of its job file.

import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { orderOf } from "../planning/order.ts";
import type { Plan } from "../planning/plan.ts";
import type { SubagentRequest } from "../planning/request.ts";
import type { Task } from "../planning/tasks.ts";
import type { Registry } from "../runs/registry.ts";
import type { TaskRow } from "../store/job.ts";
import { Refusal } from "../util/errors.ts";
import type { Job, JobTask } from "./job.ts";

/** The ways to know a task again, surest first. An item is known only by itself. */
const IDENTITIES: ((task: Task, place: number) => string | undefined)[] = [
  ({ label }) => label,
  ({ item, agent, task, context, cwd, model, verify }) =>
    item === undefined ? JSON.stringify([agent, task, context, cwd, model, verify]) : undefined,
  ({ label, agent, task }) => (label === undefined ? `${agent} ${task}` : undefined),
  ({ label }, place) => (label === undefined ? String(place) : undefined),
];

/** For each present task, the place that it had before, if it had one. */
export function placesBefore(before: Task[], present: Task[]): (number | undefined)[] {
  const found = present.map((): number | undefined => undefined);
  for (const identityOf of IDENTITIES) {
    const taken = new Set(found);
    const free = [...before.entries()].filter(([place]) => !taken.has(place));
    const byIdentity = Map.groupBy(free, ([place, task]) => identityOf(task, place));
    for (const [place, task] of present.entries()) {
      const identity = identityOf(task, place);
      if (identity !== undefined) found[place] ??= byIdentity.get(identity)?.shift()?.[0];
    }
  }
  return found;
}

const shapeOf = ({ each, tasks, race }: SubagentRequest): string =>
  [each && "each", tasks && "tasks", race && "race"].join();

export function checkSameShape(job: Job, request: SubagentRequest): void {
  if (shapeOf(job.request) === shapeOf(request) && job.request.branch === request.branch) return;
  throw new Refusal(
    `The file began ${job.id}, and has since changed its branch or its kind of job. Start it as a new one, with --fresh.`,
  );
}

function wordingOf({ task, context, model, thinkingLevel, agent }: SubagentRequest): unknown[] {
  return [task, context, model, thinkingLevel, agent];
}

/** Whether it may have left its work half done in the user's tree. */
function hasEditedInPlace(registry: Registry, { place }: JobTask): boolean {
  return registry
    .rounds(place.id)
    .some(
      ({ record: { setup, status, changedFiles } }) =>
        !setup.isolated && (status === "lost" || changedFiles.length > 0),
    );
}

/** New tasks join. Those that the file no longer has are dropped, unless they have completed. */
export function rewrite(
  job: Job,
  present: SubagentRequest,
  plans: Plan[],
  { registry, home }: { registry: Registry; home: string },
): void {
  const before = job.tasks();
  const asked = plans.map(({ task }) => task);
  const found = shapeOf(present) === ",," ? [0] : placesBefore(before, asked);
  const order = orderOf(present);

  const rows: TaskRow[] = [];
  const tasks: JobTask[] = [];
  for (const [place, { task, role, isIsolated }] of plans.entries()) {
    const earlier = found[place] ?? -1;
    const [row, was] = [job.stored.tasks[earlier], before[earlier]];
    const kept = was ? job.taskAt(earlier) : { place: registry.ids.allot(role.name, home) };
    const isReworded =
      was &&
      job.statusOf(earlier) !== "completed" &&
      !isDeepStrictEqual(wordingOf(was), wordingOf(task));
    tasks.push(kept);
    rows.push({
      id: basename(kept.place.dir),
      after: order[place],
      isolated: isIsolated || undefined,
      rewordedAfter: isReworded ? kept.run?.record.round : row?.rewordedAfter,
    });
  }

  // A command that lists what is left to do also misses the item of a run that broke it halfway.
  const isSameListing = present.eachFrom !== undefined && present.eachFrom === job.request.eachFrom;
  const stays = (place: number): boolean =>
    job.statusOf(place) === "completed" ||
    (isSameListing && hasEditedInPlace(registry, job.taskAt(place)));
  const listed = new Set(found);
  const unlisted = [...before.keys()].filter((place) => !listed.has(place) && stays(place));
  for (const place of unlisted) {
    const { place: itsPlace, run } = job.taskAt(place);
    const isReworded =
      job.statusOf(place) !== "completed" &&
      !isDeepStrictEqual(wordingOf(job.request), wordingOf(present));
    tasks.push(job.taskAt(place));
    rows.push({
      id: basename(itsPlace.dir),
      isolated: (isSameListing && plans[0]?.isIsolated) || undefined,
      rewordedAfter: isReworded ? run?.record.round : job.stored.tasks[place]?.rewordedAfter,
    });
  }
  const { each: oldItems = [], tasks: oldTasks = [] } = job.request;
  const request = {
    ...present,
    each: present.each?.concat(unlisted.flatMap((place) => oldItems[place] ?? [])),
    tasks: present.tasks?.concat(
      unlisted.flatMap((place) => oldTasks[place] ?? []).map(({ after, ...task }) => task),
    ),
  };

  // What the file says now replaces what a resume said.
  if (present.model !== job.request.model) job.progress.model = undefined;
  if (present.maxCostUsd !== job.request.maxCostUsd) job.progress.maxCostUsd = undefined;
  job.rewrite({ ...job.stored, request, tasks: rows }, tasks);
}
