// Which tasks of a call have to complete before which.

import { listSome, oneLine } from "../text/format.ts";
import { didYouMean, nameKey } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import type { SubagentRequest, TaskRequest } from "./request.ts";

/** For each task, the places of those before it. */
export type Order = (number[] | undefined)[];

function placeOf(label: string, tasks: TaskRequest[], asker: number): number {
  const placesWhere = (matches: (other: string) => boolean): number[] =>
    tasks.flatMap((task, place) => (task.label && matches(task.label) ? place : []));
  const exact = placesWhere((other) => other === label);
  const [place, ...more] =
    exact.length > 0 ? exact : placesWhere((other) => nameKey(other) === nameKey(label));
  if (place !== undefined && more.length === 0) return place;

  const labels = tasks.flatMap((task) => task.label ?? []);
  const problem =
    place === undefined
      ? `no task has that label${didYouMean(label, labels)}`
      : "several tasks have that label";
  throw new Refusal(`Task ${asker + 1} comes after "${oneLine(label, 80)}", but ${problem}.`);
}

function checkNoCycle(order: Order, tasks: TaskRequest[]): void {
  const cleared = new Set<number>();
  const visit = (place: number, path: number[]): void => {
    if (cleared.has(place)) return;
    if (path.includes(place)) {
      const names = path
        .slice(path.indexOf(place))
        .map((step) => `"${oneLine(tasks[step]?.label ?? `task ${step + 1}`, 80)}"`);
      throw new Refusal(`after makes a cycle, so these could never start: ${listSome(names, 20)}.`);
    }
    for (const before of order[place] ?? []) visit(before, [...path, place]);
    cleared.add(place);
  };
  for (const place of order.keys()) visit(place, []);
}

/** Refuses an unknown label and a cycle. */
export function orderOf({ tasks, each, chain, race }: SubagentRequest): Order {
  const stepBefore = (place: number): number[] => (chain && place > 0 ? [place - 1] : []);
  const order = (tasks ?? each ?? []).map((_, place) => {
    const named = (tasks?.[place]?.after ?? []).map((label) => placeOf(label, tasks ?? [], place));
    const before = [...new Set([...stepBefore(place), ...named])];
    return before.length > 0 ? before : undefined;
  });
  if (race && order.some(Boolean))
    throw new Refusal("race and after do not go together: rivals run side by side.");
  if (tasks) checkNoCycle(order, tasks);
  return order;
}

/** The places of the tasks that come after any of these, directly or not. */
export function placesAfter(places: number[], order: Order): Set<number> {
  const followers = Map.groupBy(
    order.flatMap((before = [], place) => before.map((first) => ({ first, place }))),
    ({ first }) => first,
  );
  const found = new Set<number>();
  const add = (first: number): void => {
    for (const { place } of followers.get(first) ?? []) found.add(place);
  };
  places.forEach(add);
  // A set's iterator also visits what is added meanwhile.
  for (const place of found) add(place);
  return found;
}
