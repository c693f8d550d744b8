// What a view is about: a run of this session, or one that it delegated in turn.

import { type RunResult, runKey } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { findName } from "../text/names.ts";

export interface Subject {
  run: Run;
  /** The keys of the nested runs from `run` down to this one. Empty for `run` itself. */
  trail: string[];
}

export const subjectKey = ({ run, trail }: Subject): string => [run.record.id, ...trail].join("/");

/** The run, and then each nested one below its parent. */
export function subjectsOf(run: Run): Subject[] {
  const below = (trail: string[], children: RunResult[]): Subject[] => [
    { run, trail },
    ...children.flatMap((child) => below([...trail, runKey(child)], child.children)),
  ];
  return below([], run.record.children);
}

/** As its parent last reported it. */
export function nestedResult({ run, trail }: Subject): RunResult | undefined {
  let result: RunResult | undefined;
  for (const key of trail) {
    result = (result ?? run.record).children.find((child) => runKey(child) === key);
    if (!result) break;
  }
  return result;
}

/** A nested run, such as a reviewer, by its id. The runs of the session go first, as ids can repeat. */
export function nestedNamed(runs: Run[], id: string): Subject | undefined {
  if (runs.some(({ record }) => findName(id, [record.id, record.label ?? record.id])))
    return undefined;
  return runs.flatMap(subjectsOf).findLast((subject) => nestedResult(subject)?.id === id);
}
