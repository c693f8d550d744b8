// What can be done with the changes of runs that have ended.

import type { Engine } from "../engine/engine.ts";
import { shownName } from "../git/git.ts";
import {
  type ChangeSet,
  deleteChangeSet,
  findChangeSet,
  runIdOf,
  summaryOf,
  wholeOf,
} from "../landing/change-store.ts";
import { patchFileOf, readPatch } from "../landing/patch.ts";
import { Conflict } from "../landing/swap.ts";
import { describeChanges } from "../protocol/result.ts";
import { refreshChanges } from "../runs/refresh-changes.ts";
import type { Run } from "../runs/run.ts";
import { count, listSome, MB, messageOf, oneLine } from "../text/format.ts";
import { Failure, Refusal } from "../util/errors.ts";
import type { Destination } from "../workspace/destination.ts";
import { landSets, narrowed, restoreSets, SetConflict } from "../workspace/replay.ts";
import {
  type FoundChanges,
  filesAt,
  findChanges,
  permittedChanges,
  type Targets,
  withThoseBelow,
} from "./find-changes.ts";
import { overrule, refuseIfHeldBack } from "./held-back.ts";

const MAX_SHOWN_PATCH_BYTES = 4 * MB;

const namesOf = (sets: ChangeSet[]): string[] => sets.map(({ name }) => name);
const someFiles = (names: string[]): string => listSome(names.map(shownName), 20);
const sentences = (...all: (string | false | undefined)[]): string => all.filter(Boolean).join(" ");

/** As these sets are now. Those in each state are counted apart. */
function describe(names: string[]): string {
  const sets = names.flatMap((name) => findChangeSet(name) ?? []);
  const summaries = [...Map.groupBy(sets, ({ state }) => state).values()].flatMap(
    (alike) => summaryOf(alike) ?? [],
  );
  return summaries.map(describeChanges).join("; ") || "no changes";
}

/** Every round of the runs that these sets belong to. */
function roundsOf({ supervisor: { registry } }: Engine, sets: ChangeSet[]): Run[] {
  const names = new Set(namesOf(sets).map(wholeOf));
  return registry
    .all()
    .map(({ record }) => registry.rounds(record.id))
    .filter((rounds) => rounds.some(({ changeSetName }) => names.has(changeSetName)))
    .flat();
}

/** A run can be reached by the name of its changes, or through those that build on them. */
function checkAllEnded(engine: Engine, { id, sets }: Pick<FoundChanges, "id" | "sets">): void {
  const { record } = roundsOf(engine, sets).find(({ live }) => live) ?? {};
  if (!record) return;
  throw new Refusal(
    `The changes of ${id} need those of ${record.id}, which is still ${record.status}. Wait for it, or stop it first.`,
  );
}

/** The checks that the rounds which made these sets did not pass. */
function checksFailedBy(engine: Engine, sets: ChangeSet[]): string[] {
  const names = new Set(namesOf(sets).map(wholeOf));
  const commands = roundsOf(engine, sets).flatMap(({ changeSetName, record: { verify } }) =>
    names.has(changeSetName) && verify?.passed === false ? verify.command : [],
  );
  return [...new Set(commands)];
}

/** `patch` is cut if it is large. The file in `paths` has all of it. */
export function diffOf(
  engine: Engine,
  targets: Targets,
): { heading: string; patch: string; paths: string[]; roots: string[] } {
  const { id, sets, remarks } = findChanges(engine, targets);
  const { text, isCut } = readPatch(sets, MAX_SHOWN_PATCH_BYTES);
  const file = patchFileOf(sets);
  const patch = isCut ? `${text}\n[Cut. The whole patch is in ${file} ]\n` : text;
  const heading = [`${id}: ${describe(namesOf(sets))}`, ...remarks].join("\n");
  return { heading, patch, paths: [file], roots: [...new Set(sets.map(({ root }) => root))] };
}

function reasonFor(error: unknown, state: "applied" | "undone", sets: ChangeSet[]): string {
  if (!(error instanceof Conflict) || error.files.length === 0) return messageOf(error);
  const isOneRun = new Set(namesOf(sets).map(runIdOf)).size === 1;
  const those = error instanceof SetConflict && !isOneRun && `those of ${runIdOf(error.set.name)}`;
  const place = sets[0]?.commit ? "the branch" : "the working tree";
  const others = those ? ", or with the others," : "";
  return state === "applied"
    ? `${those || "they"} conflict with ${place}${others} in ${someFiles(error.files)}`
    : `later work overlaps ${those || "them"} in ${someFiles(error.files)}`;
}

/** Runs `work` for each working tree or branch that the sets belong to. Each is all or nothing. */
async function atEachDestination<Result>(
  engine: Engine,
  { id, sets }: Pick<FoundChanges, "id" | "sets">,
  state: "applied" | "undone",
  work: (destination: Destination, sets: ChangeSet[]) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const done: string[] = [];
  const groups = Map.groupBy(sets, ({ root, commit }) => JSON.stringify([root, commit?.branch]));

  for (const group of groups.values()) {
    const { root = "", commit } = group[0] ?? {};
    try {
      const workingTree = await engine.workspaces.workingTreeOf(root);
      results.push(await work(commit ? workingTree.branch(commit.branch) : workingTree, group));
    } catch (error) {
      const except = done.length > 0 ? `, except those of ${listSome(done, 10)},` : "";
      throw new Failure(
        error instanceof Conflict ? "ERR_DELEGATE_CONFLICT" : "ERR_DELEGATE_DISK",
        `The changes of ${id}${except} were not ${state}, and the ${commit ? "branch" : "tree"} is untouched: ${reasonFor(error, state, group)}.`,
        { cause: error },
      );
    }
    done.push(...new Set(namesOf(group).map(runIdOf)));
    refreshChanges(roundsOf(engine, group));
  }
  return results;
}

/** That they were applied once does not mean that they are still there. */
async function applyAgain(
  engine: Engine,
  found: FoundChanges,
  isChosen: (name: string) => boolean,
): Promise<string> {
  const results = await atEachDestination(engine, found, "applied", (destination, sets) =>
    restoreSets(destination, sets, isChosen),
  );
  const restored = results.flatMap((result) => result.restored);
  const overlapped = results.flatMap((result) => result.overlapped);
  return sentences(
    restored.length > 0
      ? `The changes of ${found.id} had gone from ${someFiles(restored)}, and are applied again.`
      : `The changes of ${found.id} are applied already.`,
    overlapped.length > 0 &&
      `Later work overlaps them in ${someFiles(overlapped)}, where nothing was changed.`,
    ...found.remarks,
  );
}

export interface ApplyOptions {
  /** Only these files land, and the rest stay as they are. */
  paths?: readonly string[];
  /** Only the user may land what `protect` or `review` has held back. */
  isUser?: boolean;
}

export async function applyChanges(
  engine: Engine,
  targets: Targets,
  { paths = [], isUser = false }: ApplyOptions = {},
): Promise<string> {
  const found = permittedChanges(engine, targets, "applied");
  const { id } = found;
  const isChosen = paths.length > 0 ? filesAt(engine, found, paths) : () => true;
  const isWanted = (set: ChangeSet): boolean =>
    set.state !== "applied" && (paths.length === 0 || narrowed(set, isChosen).files.length > 0);
  const own = found.sets.filter(isWanted);
  if (own.length === 0) {
    const applied = found.sets.filter(({ state }) => state === "applied");
    const overruled = overrule(
      id,
      applied.map((set) => narrowed(set, isChosen)),
      isUser,
    );
    return (await applyAgain(engine, { ...found, sets: applied }, isChosen)) + overruled;
  }

  const sets = withThoseBelow(own).filter(isWanted);
  checkAllEnded(engine, { id, sets });
  const chosen = sets.map((set) => narrowed(set, isChosen));
  const overruled = overrule(id, chosen, isUser);
  const failedChecks = checksFailedBy(engine, sets);
  const checkMerged = isUser ? undefined : refuseIfHeldBack;
  const landed = await atEachDestination(engine, { id, sets }, "applied", (destination, group) =>
    landSets(destination, group, "applied", { isChosen, checkMerged }),
  );

  const ownNames = new Set(namesOf(own).map(wholeOf));
  const { named = [], below = [] } = Object.groupBy(landed.flat(), (name) =>
    ownNames.has(wholeOf(name)) ? "named" : "below",
  );
  const rest = namesOf(found.sets).filter((name) => findChangeSet(name)?.state !== "applied");
  return sentences(
    `${id}: ${describe(named)}.`,
    rest.length > 0 && `The rest: ${describe(rest)}.`,
    below.length > 0 && `Those that they build on came along: ${listSome(below, 20)}.`,
    ...found.remarks,
    failedChecks.length > 0 &&
      `They have not passed their check: ${oneLine(failedChecks.join("; "))}`,
    overruled.trim(),
  );
}

export async function undoChanges(engine: Engine, targets: Targets): Promise<string> {
  const { id, sets, remarks } = permittedChanges(engine, targets, "undone");
  const applied = sets.filter(({ state }) => state === "applied");
  if (applied.length === 0)
    throw new Refusal(`The changes of ${id} are not applied, so there is nothing to undo.`);

  const contested = applied.flatMap((set) => set.contested);
  if (contested.length > 0) {
    throw new Refusal(
      `${id} cannot be undone: another writer may have changed ${someFiles(contested)} too. The tree is untouched.`,
    );
  }
  const newestFirst = { id, sets: applied.toReversed() };
  await atEachDestination(engine, newestFirst, "undone", (destination, group) =>
    landSets(destination, group, "undone"),
  );
  return sentences(`${id}: ${describe(namesOf(applied))}. apply puts them back.`, ...remarks);
}

export function discardChanges(engine: Engine, targets: Targets): string {
  const { id, sets, remarks } = permittedChanges(engine, targets, "discarded");
  const { applied = [], doomed = [] } = Object.groupBy(sets, ({ state }) =>
    state === "applied" ? "applied" : "doomed",
  );
  if (doomed.length === 0)
    throw new Refusal(`The changes of ${id} are applied. Use undo to take them out.`);

  for (const set of doomed) deleteChangeSet(set);
  const names = new Set(namesOf(doomed).map(wholeOf));
  const rounds = roundsOf(engine, doomed);
  for (const run of rounds) {
    const { changes } = run.record;
    const set = changes && findChangeSet(run.changeSetName);
    const isFolded = set?.state === "folded";
    if (isFolded) deleteChangeSet(set);
    if (changes && (isFolded || names.has(run.changeSetName)))
      run.apply({ type: "changes", changes: { ...changes, state: "discarded" } });
  }
  // A part of a round may be applied still.
  refreshChanges(rounds);

  const staying = new Set(applied.flatMap(({ files }) => files.map(({ name }) => name)));
  return sentences(
    `Discarded the changes of ${id}.`,
    staying.size > 0 && `What is applied stays: ${count(staying.size, "file")}.`,
    ...remarks,
  );
}
