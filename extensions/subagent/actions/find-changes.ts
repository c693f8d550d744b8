// Finds the stored changes that a user or a model names, and puts them in order.

import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import { isWithin, resolveTyped } from "../config/paths.ts";
import type { Engine } from "../engine/engine.ts";
import { rawName, shownName } from "../git/git.ts";
import { coveredBy } from "../git/repository.ts";
import type { Job } from "../jobs/job.ts";
import {
  type ChangeSet,
  keptSetsOf,
  runIdOf,
  setsOfRound,
  wholeOf,
} from "../landing/change-store.ts";
import { objectionToLanding } from "../protocol/permissions.ts";
import type { Run } from "../runs/run.ts";
import { listSome, messageOf, oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { findRun } from "./control.ts";
import { jobNamed } from "./jobs.ts";
import { checkAtRest } from "./resume.ts";

/** Each is a run, a job, or the full name of a change set that any session left. */
export type Targets = string | readonly string[] | undefined;

export type Outcome = "applied" | "undone" | "discarded";

export interface FoundChanges {
  /** What to call them. */
  id: string;
  /** The change sets of all rounds, oldest first. */
  sets: ChangeSet[];
  /** Sentences on what was left out. */
  remarks: string[];
}

const unique = (sets: ChangeSet[]): ChangeSet[] => [
  ...new Map(sets.map((set) => [set.name, set])).values(),
];

function setsOf({ supervisor }: Engine, run: Run): ChangeSet[] {
  // The runs of a job that another pi is at work on are not in this one's registry.
  const rounds = supervisor.registry.rounds(run.record.id);
  return (rounds.includes(run) ? rounds : [run])
    .flatMap(({ changeSetName }) => setsOfRound(changeSetName))
    .filter(({ state }) => state !== "folded");
}

function changesOfRun(engine: Engine, run: Run): FoundChanges {
  const { id, status, changes } = run.record;
  if (run.live) throw new Refusal(`${id} is still ${status}. Wait for it, or stop it first.`);

  const sets = setsOf(engine, run);
  const lack =
    changes?.state === "discarded"
      ? `The changes of ${id} were discarded.`
      : `${id} has no recorded changes.`;
  return { id, sets, remarks: sets.length > 0 ? [] : [lack] };
}

/** A job's result is what has landed, and what its completed tasks or its winner have kept. */
function changesOfJob(engine: Engine, job: Job, outcome?: Outcome): FoundChanges {
  if (outcome) checkAtRest(job);
  const { id = "", winner, request } = job;
  const takesAll = outcome === "undone" || outcome === "discarded";
  const isResult = ({ record }: Run): boolean =>
    record.status === "completed" && (!request.race || record.id === winner);

  const runs = job.runs().map((run) => ({ run, all: setsOf(engine, run) }));
  // `apply` would bring these along with whatever builds on them.
  const unfit = new Set(
    runs
      .flatMap(({ run, all }) => (isResult(run) ? [] : all))
      .flatMap(({ name, state }) => (state === "kept" ? runIdOf(name) : [])),
  );
  const isFit = (run: Run, { builtOn }: ChangeSet): boolean =>
    isResult(run) && keptSetsOf(builtOn.filter((name) => unfit.has(runIdOf(name)))).length === 0;

  const leftOut: string[] = [];
  const sets = runs.flatMap(({ run, all }) => {
    const taken = all.filter((set) => takesAll || set.state === "applied" || isFit(run, set));
    if (taken.length < all.length) leftOut.push(run.record.id);
    return taken;
  });

  const hasFollowers = runs.some(({ run }) => isResult(run) && leftOut.includes(run.record.id));
  const followers = hasFollowers ? ", or build on one that did not" : "";
  const why = request.race ? "did not win" : `did not complete${followers}`;
  const remarks =
    leftOut.length > 0
      ? [`Left out, as they ${why}: ${listSome(leftOut, 10)}. Each can be named by its own id.`]
      : [];
  if (sets.length === 0)
    remarks.unshift(`${id} has no changes${leftOut.length > 0 ? " to take" : ""}.`);
  return { id, sets, remarks };
}

function changesOf(engine: Engine, target: string | undefined, outcome?: Outcome): FoundChanges {
  const named = target?.includes("@") ? setsOfRound(target) : [];
  if (target && named.length > 0) return { id: target, sets: named, remarks: [] };
  const job = jobNamed(engine, target);
  return job ? changesOfJob(engine, job, outcome) : changesOfRun(engine, findRun(engine, target));
}

/** A word that is no id refuses them all. */
function changesOfEach(engine: Engine, targets: Targets, outcome?: Outcome): FoundChanges[] {
  const [first, ...others] = [targets].flat();
  if (others.length === 0) return [changesOf(engine, first, outcome)];
  try {
    return [first, ...others].map((target) => changesOf(engine, target, outcome));
  } catch (cause) {
    const advice = outcome === "applied" ? " Paths go after --." : "";
    throw new Refusal(`Nothing was done. ${messageOf(cause)}${advice}`, { cause });
  }
}

/** Of several targets, one that has nothing to be done is left out, with a remark. */
export function findChanges(engine: Engine, targets: Targets, outcome?: Outcome): FoundChanges {
  const all = changesOfEach(engine, targets, outcome);
  const withChanges = all.filter(({ sets }) => sets.length > 0);
  const remarks = all.flatMap((each) => each.remarks);
  if (withChanges.length === 0) throw new Refusal(remarks.join(" "));

  const fits = ({ state }: ChangeSet): boolean =>
    outcome === undefined || (state === "applied") === (outcome === "undone");
  const fitting = withChanges.filter(({ sets }) => sets.some(fits));
  const found = fitting.length > 0 ? fitting : withChanges;
  const standing = outcome === "undone" ? "not applied" : "applied already";
  for (const { id } of withChanges.filter((each) => !found.includes(each)))
    remarks.push(`The changes of ${id} are ${standing}.`);

  const sets = unique(found.flatMap((each) => each.sets));
  return {
    id: listSome([...new Set(found.map(({ id }) => id))], 10),
    sets: sets.toSorted((one, other) => (one.storedAt ?? 0) - (other.storedAt ?? 0)),
    remarks,
  };
}

/** Like `findChanges`, but refuses changes that the caller's permissions do not let it act on. */
export function permittedChanges(engine: Engine, targets: Targets, outcome: Outcome): FoundChanges {
  const found = findChanges(engine, targets, outcome);
  const { permissions, detours } = engine.host;
  const checkout = detours.at(-1)?.copy;
  const own = new Set(engine.supervisor.registry.loaded().map((run) => run.changeSetName));
  const isOwn = ({ name, root, commit }: ChangeSet): boolean =>
    !commit && ((checkout !== undefined && isWithin(checkout, root)) || own.has(wholeOf(name)));

  const objection = objectionToLanding(permissions, { areOwn: found.sets.every(isOwn) });
  if (objection) throw new Refusal(`The changes of ${found.id} were not ${outcome}: ${objection}.`);
  return found;
}

/** These sets, each after the kept ones that it was made on top of. */
export function withThoseBelow(sets: ChangeSet[]): ChangeSet[] {
  const ordered = new Map<string, ChangeSet>();
  for (const set of sets) {
    const missing = set.builtOn.filter((name) => !ordered.has(name));
    for (const each of [...keptSetsOf(missing), set]) ordered.set(each.name, each);
  }
  return [...ordered.values()];
}

/**
 * A test for whether a file is one of `paths`, or lies in one. A path starts at the working folder,
 * or else at the repository's root, as in a diff. One that matches no changed file is refused.
 */
export function filesAt(
  { host }: Engine,
  { id, sets }: FoundChanges,
  paths: readonly string[],
): (name: string) => boolean {
  const names = [...new Set(sets.flatMap(({ files }) => files.map(({ name }) => name)))];
  const roots = [...new Set(sets.map(({ root }) => root))];
  const testFor = (path: string): ((name: string) => boolean) =>
    path === "" ? () => true : coveredBy([rawName(path), `${rawName(path)}/`]);

  const tests = paths.map((typed) => {
    const readings = roots.flatMap((root) =>
      [realpathSync(host.workingDir), root].flatMap((from) =>
        // A file's name can begin with what would otherwise be expanded, such as `@`.
        [resolve(from, typed), resolveTyped(from, typed)].map((path) => relative(root, path)),
      ),
    );
    const test = typed.trim() && readings.map(testFor).find((each) => names.some(each));
    if (test) return test;
    throw new Refusal(
      `Nothing was applied, as ${id} did not change "${oneLine(typed)}". Its files are ${listSome(names.map(shownName), 30)}.`,
    );
  });
  return (name) => tests.some((test) => test(name));
}
