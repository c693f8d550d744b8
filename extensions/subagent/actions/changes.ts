// What can be done with a run's changes once it has ended.

import { readFileSync } from "node:fs";
import { isWithin } from "../config/paths.ts";
import type { Engine } from "../engine/engine.ts";
import { shownName } from "../git/git.ts";
import {
  type ChangeSet,
  deleteChangeSet,
  findChangeSet,
  keptSetsOf,
  patchPath,
  summaryOf,
} from "../landing/change-store.ts";
import { Conflict } from "../landing/swap.ts";
import { objectionToLanding } from "../protocol/permissions.ts";
import { describeChanges } from "../protocol/result.ts";
import { refreshChanges } from "../runs/refresh-changes.ts";
import { listSome, messageOf, oneLine } from "../text/format.ts";
import { Failure, Refusal } from "../util/errors.ts";
import { findRun } from "./control.ts";
import { overrule } from "./held-back.ts";

interface RunChanges {
  id: string;
  /** The change sets of all its rounds, oldest first. */
  sets: ChangeSet[];
  /** The check that its latest round did not pass. */
  failedCheck?: string;
}

/** The target is a run of this session, or the full name of a change set that any session left. */
function findChanges(engine: Engine, target: string | undefined): RunChanges {
  const named = target?.includes("@") ? findChangeSet(target) : undefined;
  if (named) return { id: named.name, sets: [named] };

  const run = findRun(engine, target);
  const { id, changes, verify } = run.record;
  if (run.live)
    throw new Refusal(`${id} is still ${run.record.status}. Wait for it, or stop it first.`);

  const sets = engine.supervisor.registry
    .rounds(id)
    .flatMap(({ changeSetName }) => findChangeSet(changeSetName) ?? [])
    .filter(({ state }) => state !== "folded");
  const failedCheck = verify?.passed === false ? verify.command : undefined;
  if (sets.length > 0) return { id, sets, failedCheck };
  throw new Refusal(
    changes?.state === "discarded"
      ? `The changes of ${id} were discarded.`
      : `${id} has no recorded changes.`,
  );
}

/** Like `findChanges`, but refuses changes that the caller's permissions do not let it act on. */
function permittedChanges(
  engine: Engine,
  target: string | undefined,
  outcome: "applied" | "undone" | "discarded",
): RunChanges {
  const found = findChanges(engine, target);
  const { permissions, detours } = engine.host;
  const checkout = detours.at(-1)?.copy;
  const isOwn = ({ name, root }: ChangeSet): boolean =>
    (checkout !== undefined && isWithin(checkout, root)) ||
    engine.supervisor.registry.loaded().some(({ changeSetName }) => changeSetName === name);

  const objection = objectionToLanding(permissions, { areOwn: found.sets.every(isOwn) });
  if (objection) throw new Refusal(`The changes of ${found.id} were not ${outcome}: ${objection}.`);
  return found;
}

function describe(sets: ChangeSet[]): string {
  const changes = summaryOf(sets.flatMap(({ name }) => findChangeSet(name) ?? []));
  return changes ? describeChanges(changes) : "no changes";
}

export function diffOf(
  engine: Engine,
  target: string | undefined,
): { heading: string; patch: string; paths: string[] } {
  const { id, sets } = findChanges(engine, target);
  const paths = sets.map(patchPath);
  const whole = paths.map((path) => readFileSync(path, "utf8")).join("");
  const patch = whole.replace(
    /^GIT binary patch\n(?:(?:literal|delta) \d+\n(?:.+\n)*\n)+/gm,
    "Binary file\n",
  );
  return { heading: `${id}: ${describe(sets)}`, patch, paths };
}

async function changeTree(
  engine: Engine,
  sets: ChangeSet[],
  state: "applied" | "undone",
  id: string,
): Promise<void> {
  try {
    const workingTree = await engine.workspaces.workingTreeOf(sets[0]?.root ?? "");
    await workingTree.change(sets, state);
  } catch (error) {
    const overlap =
      state === "applied"
        ? "they conflict with the working tree in"
        : "later work overlaps them in";
    const isConflict = error instanceof Conflict;
    const reason = isConflict
      ? `${overlap} ${listSome(error.files.map(shownName), 20)}`
      : messageOf(error);
    throw new Failure(
      isConflict ? "ERR_DELEGATE_CONFLICT" : "ERR_DELEGATE_DISK",
      `The changes of ${id} were not ${state}, and the tree is untouched: ${reason}.`,
      { cause: error },
    );
  }
  const names = sets.map(({ name }) => name);
  refreshChanges(
    engine.supervisor.registry
      .all()
      .flatMap(({ record }) => engine.supervisor.registry.rounds(record.id))
      .filter((run) => names.includes(run.changeSetName)),
  );
}

export async function applyChanges(
  engine: Engine,
  target: string | undefined,
  { isUser = false } = {},
): Promise<string> {
  const { id, sets, failedCheck } = permittedChanges(engine, target, "applied");
  const own = sets.filter(({ state }) => state !== "applied");
  if (own.length === 0) return `The changes of ${id} are applied already.`;

  // A step of a chain was made on top of the steps before it.
  const below = keptSetsOf(own.flatMap(({ builtOn }) => builtOn));
  const overruled = overrule(id, [...below, ...own], isUser);
  await changeTree(engine, [...below, ...own], "applied", id);

  const along =
    below.length > 0
      ? ` Those that they build on came along: ${below.map(({ name }) => name).join(", ")}.`
      : "";
  const unchecked = failedCheck ? ` They have not passed their check: ${oneLine(failedCheck)}` : "";
  return `${id}: ${describe(own)}.${along}${unchecked}${overruled}`;
}

export async function undoChanges(engine: Engine, target: string | undefined): Promise<string> {
  const { id, sets } = permittedChanges(engine, target, "undone");
  const applied = sets.filter(({ state }) => state === "applied");
  if (applied.length === 0)
    throw new Refusal(`The changes of ${id} are not applied, so there is nothing to undo.`);

  const contested = applied.flatMap((set) => set.contested).map(shownName);
  if (contested.length > 0) {
    throw new Refusal(
      `${id} cannot be undone: another writer may have changed ${listSome(contested, 20)} too. The tree is untouched.`,
    );
  }
  await changeTree(engine, applied.toReversed(), "undone", id);
  return `${id}: ${describe(applied)}. apply puts them back.`;
}

export function discardChanges(engine: Engine, target: string | undefined): string {
  const { id, sets } = permittedChanges(engine, target, "discarded");
  const doomed = sets.filter(({ state }) => state !== "applied");
  if (doomed.length === 0)
    throw new Refusal(`The changes of ${id} are applied. Use undo to take them out.`);

  for (const set of doomed) deleteChangeSet(set);
  for (const run of engine.supervisor.registry.loaded()) {
    const { changes } = run.record;
    const set = changes && findChangeSet(run.changeSetName);
    const isFolded = run.record.id === id && set?.state === "folded";
    if (isFolded) deleteChangeSet(set);
    if (changes && (isFolded || doomed.some(({ name }) => name === run.changeSetName))) {
      run.apply({ type: "changes", changes: { ...changes, state: "discarded" } });
    }
  }
  return `Discarded the changes of ${id}.`;
}
