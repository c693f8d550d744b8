// Brings a stored job in line with the present wording of its job file.

import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { orderOf } from "../planning/order.ts";
import type { Plan } from "../planning/plan.ts";
import type { SubagentRequest } from "../planning/request.ts";
import type { Task } from "../planning/tasks.ts";
import type { RunPlace } from "../runs/run-ids.ts";
import type { TaskRow } from "../store/job.ts";
import { Refusal } from "../util/errors.ts";
import type { Job, JobTask } from "./job.ts";

/** The ways to know a task again, surest first. */
const IDENTITIES: ((task: Task, place: number) => string | undefined)[] = [
  ({ label }) => label,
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

function wordingOf({ task, context, model, thinkingLevel, agent }: Task): unknown[] {
  return [task, context, model, thinkingLevel, agent];
}

/** New tasks join. Of those that the file no longer has, only the completed ones stay. */
export function rewrite(
  job: Job,
  present: SubagentRequest,
  plans: Plan[],
  allot: (role: string) => RunPlace,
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
    const kept = was ? job.taskAt(earlier) : { place: allot(role.name) };
    const isReworded = was && kept.run && !isDeepStrictEqual(wordingOf(was), wordingOf(task));
    tasks.push(kept);
    rows.push({
      id: basename(kept.place.dir),
      after: order[place],
      isolated: isIsolated || undefined,
      isReworded: row?.isReworded || isReworded || undefined,
    });
  }

  const stays = new Set(found);
  const finished = [...before.keys()].filter(
    (place) => !stays.has(place) && job.statusOf(place) === "completed",
  );
  for (const place of finished) {
    tasks.push(job.taskAt(place));
    rows.push({ id: basename(job.taskAt(place).place.dir) });
  }
  const { each: oldItems = [], tasks: oldTasks = [] } = job.request;
  const request = {
    ...present,
    each: present.each?.concat(finished.flatMap((place) => oldItems[place] ?? [])),
    tasks: present.tasks?.concat(
      finished.flatMap((place) => oldTasks[place] ?? []).map(({ after, ...task }) => task),
    ),
  };

  // What the file says now replaces what a resume said.
  if (present.model !== job.request.model) job.progress.model = undefined;
  if (present.maxCostUsd !== job.request.maxCostUsd) job.progress.maxCostUsd = undefined;
  job.rewrite({ ...job.stored, request, tasks: rows }, tasks);
}
