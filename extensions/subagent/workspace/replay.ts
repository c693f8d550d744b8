// Merges stored sets into a tree or out of it, and lands the result.

import { shownName } from "../git/git.ts";
import { mergeOptionsFor } from "../git/merge-attributes.ts";
import type { Tree } from "../git/shadow-repository.ts";
import {
  type ChangeSet,
  type Draft,
  findChangeSet,
  newPartOf,
  runIdOf,
  saveChangeSet,
  unpack,
} from "../landing/change-store.ts";
import type { LandedSet, Landing } from "../landing/landing.ts";
import { Conflict } from "../landing/swap.ts";
import { listSome } from "../text/format.ts";
import { Failure, Refusal } from "../util/errors.ts";
import type { Destination } from "./destination.ts";
import type { Sides } from "./merger.ts";

type Place = Pick<Destination, "repository" | "shadow">;

export class SetConflict extends Conflict {
  constructor(
    readonly set: ChangeSet,
    files: string[],
  ) {
    super(files);
  }
}

const namesIn = ({ files }: ChangeSet): string[] => files.map(({ name }) => name);

export const narrowed = (set: ChangeSet, isChosen: (name: string) => boolean): ChangeSet => ({
  ...set,
  files: set.files.filter(({ name }) => isChosen(name)),
});

/** The same set between other trees. Only a landing by the merge queue completes a run with an answer. */
const draftOf = (set: ChangeSet, sides: Sides): Draft => ({
  ...set,
  ...sides,
  answer: undefined,
  caveats: undefined,
});

async function mergeIn(
  { shadow, repository }: Place,
  set: ChangeSet,
  onto: Tree,
): Promise<LandedSet> {
  const { base, result } = await unpack(shadow, set, onto, false);
  const options = () => mergeOptionsFor(repository.root, namesIn(set), shadow.dir);
  const { tree, conflicts } = await shadow.merge(base, onto, result, options);
  if (conflicts.length > 0) throw new SetConflict(set, conflicts);
  const draft = { ...draftOf(set, { base: onto, result: tree }), storedAt: undefined };
  return { name: set.name, draft, tree };
}

async function mergeOut(destination: Destination, set: ChangeSet, from: Tree): Promise<LandedSet> {
  const { shadow } = destination;
  const takeOut = async (sides: Sides): Promise<LandedSet> => {
    // A driver such as `union` would keep the very lines that an undo takes out.
    const { tree, conflicts } = await shadow.merge(sides.result, from, sides.base);
    if (conflicts.length > 0) throw new SetConflict(set, conflicts);
    // An undone set stays whole, even if the user had already taken some of it out by hand.
    return { name: set.name, draft: draftOf(set, sides), tree };
  };

  const reverse = await unpack(shadow, set, from, true);
  return takeOut({ base: reverse.result, result: reverse.base }).catch(async (error) => {
    // Filters and line-ending rules can make a commit's files differ from what the child wrote.
    const id = set.commit?.id;
    const committed = id && (await destination.sidesOf?.(id).catch(() => undefined));
    if (!committed) throw error;
    return takeOut(committed);
  });
}

/** The tree for a task that comes after others, whose changes were kept. */
export async function treeWith(place: Place, sets: ChangeSet[], start: Tree): Promise<Tree> {
  let tree = start;
  try {
    for (const set of sets) ({ tree } = await mergeIn(place, set, tree));
    return tree;
  } catch (cause) {
    if (!(cause instanceof SetConflict)) throw cause;
    const { set, files } = cause;
    const rivals = sets
      .slice(0, sets.indexOf(set))
      .filter(({ name }) => !set.builtOn.includes(name))
      .filter((other) => namesIn(other).some((name) => files.includes(name)))
      .map(({ name }) => runIdOf(name));
    const other = rivals.length > 0 ? `those of ${listSome(rivals, 10)}` : "what has changed since";
    const advice = rivals.length > 0 ? `Apply ${listSome(rivals, 10)}, send` : "Send";
    throw new Failure(
      "ERR_DELEGATE_CONFLICT",
      `it comes after ${runIdOf(set.name)}, whose kept changes conflict with ${other} in ${listSome(files.map(shownName), 20)}. ${advice} ${runIdOf(set.name)} a message so that it resolves the conflict, and then go on with this task.`,
      { cause },
    );
  }
}

/** Runs `work` under the destination's lock, with what the destination holds. */
function withSnapshot<Result>(
  destination: Destination,
  sets: ChangeSet[],
  work: (from: Tree) => Promise<Result>,
): Promise<Result> {
  return destination.exclusively(async () => {
    if (sets.some((set) => findChangeSet(set.name)?.state !== set.state)) {
      throw new Refusal("another command has just changed their state");
    }
    const stray = sets.find(({ root }) => root !== destination.repository.root);
    if (stray) throw new Refusal(`${stray.root} is no longer a repository`);
    return work(await destination.snapshot(sets.flatMap(namesIn)));
  });
}

interface LandingOptions {
  isChosen?(name: string): boolean;
  /** Gets each set with the files that it changes once it is merged. It throws to call the landing off. */
  checkMerged?(set: ChangeSet): void;
}

/**
 * Applies stored sets, or takes them out, all or nothing. The chosen files of a set land as a part
 * of their own, and the set keeps the rest. Resolves to the names under which the sets landed.
 */
export function landSets(
  destination: Destination,
  sets: ChangeSet[],
  state: Landing["state"],
  { isChosen = () => true, checkMerged }: LandingOptions = {},
): Promise<string[]> {
  const { shadow } = destination;
  const merge = state === "applied" ? mergeIn : mergeOut;

  return withSnapshot(destination, sets, async (from) => {
    const steps: LandedSet[] = [];
    const rests: ChangeSet[] = [];
    for (const set of sets) {
      const onto = steps.at(-1)?.tree ?? from;
      const step = await merge(destination, narrowed(set, isChosen), onto);
      if (checkMerged && set.conditions)
        checkMerged({ ...set, files: await shadow.compare(onto, step.tree) });
      const rest = narrowed(set, (name) => !isChosen(name));
      if (rest.files.length > 0) rests.push(rest);
      steps.push(rest.files.length > 0 ? { ...step, name: newPartOf(set.name) } : step);
    }
    await destination.land({ from, to: steps.at(-1)?.tree ?? from, steps, state });

    // After a crash at this point the whole set is still kept, which loses nothing.
    for (const rest of rests) {
      const sides = await unpack(shadow, rest, from, false);
      await saveChangeSet(shadow, draftOf(rest, sides), rest.name, rest.state);
    }
    return steps.map(({ name }) => name);
  });
}

export interface Restored {
  /** The files that lacked the changes, and have them again. */
  restored: string[];
  /** Those in which later work overlaps the changes. They stay as they are. */
  overlapped: string[];
}

/** For sets that count as applied: puts back what has gone since, as by `git checkout -- .`. */
export function restoreSets(
  destination: Destination,
  sets: ChangeSet[],
  isChosen: (name: string) => boolean = () => true,
): Promise<Restored> {
  const { shadow } = destination;
  const mergeAgain = async (set: ChangeSet, onto: Tree) => {
    const { base, result } = await unpack(shadow, set, onto, false);
    // A driver such as `union` would add lines that are there already.
    return shadow.merge(base, onto, result);
  };

  return withSnapshot(destination, sets, async (from) => {
    const present = await shadow.filesOf(from);
    const latest = new Map(sets.flatMap(({ files }) => files.map((file) => [file.name, file])));
    const mayLack = (name: string): boolean =>
      isChosen(name) && present.get(name) !== latest.get(name)?.after;

    const steps: LandedSet[] = [];
    const overlapped = new Set<string>();
    let to = from;
    for (const set of sets) {
      const suspect = narrowed(set, mayLack);
      if (suspect.files.length === 0) continue;
      const { conflicts, tree: whole } = await mergeAgain(suspect, to);
      for (const name of namesIn(suspect)) overlapped.delete(name);
      for (const name of conflicts) overlapped.add(name);

      const sound = narrowed(suspect, (name) => !conflicts.includes(name));
      const merge = conflicts.length > 0 ? await mergeAgain(sound, to) : { tree: whole, conflicts };
      if (merge.conflicts.length > 0 || merge.tree === to) continue;
      const draft = draftOf(set, await unpack(shadow, set, to, false));
      to = merge.tree;
      steps.push({ name: set.name, draft, tree: to });
    }

    if (to !== from) await destination.land({ from, to, steps, state: "applied" });
    const restored = (await shadow.compare(from, to)).map(({ name }) => name);
    return { restored, overlapped: [...overlapped] };
  });
}
