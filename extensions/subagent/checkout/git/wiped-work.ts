// Tells uncommitted work of the user's that git put away from work that the child merely edited.

import {
  type FileChange,
  type Files,
  objectOf,
  type ShadowRepository,
  type Tree,
  type Version,
} from "../../git/shadow-repository.ts";
import type { RepositoryReader } from "./repository-reader.ts";

/** `unclear` where the child wrote over the very lines, which looks the same with and without a wipe. */
type Fate = "gone" | "there" | "unclear";

export interface Evidence {
  /** The user's files, and the checkout's now. */
  base: Tree;
  result: Tree;
  /** What git would put in the place of each changed file. */
  committed: Files;
  isOwn(name: string): boolean;
}

async function linesOf(shadow: ShadowRepository, version: Version): Promise<Set<string>> {
  const text = version ? await shadow.git(["cat-file", "blob", objectOf(version)]) : "";
  return new Set(text.split("\n"));
}

async function fateByLines(
  shadow: ShadowRepository,
  change: FileChange,
  committed: Version,
): Promise<Fate> {
  const [old, users, now] = await Promise.all([
    linesOf(shadow, committed),
    linesOf(shadow, change.before),
    linesOf(shadow, change.after),
  ]);
  const added = [...users].filter((line) => !old.has(line));
  const removed = [...old].filter((line) => !users.has(line));

  if (added.filter((line) => now.has(line)).length > added.length / 2) return "there";
  return removed.length > 0 && removed.every((line) => now.has(line)) ? "gone" : "unclear";
}

/** Work is gone if merging it into the result once more would change the file. */
async function fatesOf(
  shadow: ShadowRepository,
  dirty: FileChange[],
  { base, result, committed }: Evidence,
): Promise<Map<string, Fate>> {
  const wipe = dirty.map(({ name }) => ({ name, after: committed.get(name) }));
  const { tree, conflicts } = await shadow.merge(
    await shadow.withChanges(base, wipe),
    base,
    result,
  );
  const lacking = new Set((await shadow.compare(result, tree)).map(({ name }) => name));

  const fates = new Map<string, Fate>();
  for (const change of dirty) {
    const { name } = change;
    const merged = lacking.has(name) ? "gone" : "there";
    fates.set(
      name,
      conflicts.includes(name) ? await fateByLines(shadow, change, committed.get(name)) : merged,
    );
  }
  return fates;
}

/** `dirty` are the files with such work, from the user's version to the one in the checkout. */
export async function findWiped(
  shadow: ShadowRepository,
  repository: RepositoryReader,
  dirty: FileChange[],
  evidence: Evidence,
): Promise<string[]> {
  if (dirty.length === 0) return [];
  const [fates, stashed, usersIndex, childsIndex, usersFiles] = await Promise.all([
    fatesOf(shadow, dirty, evidence),
    repository.stashedFiles(),
    repository.indexed("user"),
    repository.indexed("child"),
    shadow.filesOf(evidence.base),
  ]);

  const lacking = dirty.map(({ name }) => name).filter((name) => fates.get(name) !== "there");
  const isTracked = (name: string): boolean => usersIndex.has(name) || evidence.committed.has(name);
  const isGone = (name: string): boolean => fates.get(name) === "gone";

  // A reset takes the work on every tracked file, and notes the time of each that it writes.
  const wasReset = lacking.filter(isTracked).some(isGone);
  const wasRewritten = (name: string): boolean => {
    const [users, childs] = [usersIndex.get(name), childsIndex.get(name)];
    return childs?.version === users?.version && ![users?.time, "0:0"].includes(childs?.time);
  };

  // Cleaning takes every untracked file. To delete some is an edit.
  const lacks = new Set(lacking);
  const wasCleaned =
    lacking.some((name) => !isTracked(name) && isGone(name)) &&
    [...usersFiles.keys()].every(
      (name) => lacks.has(name) || isTracked(name) || !evidence.isOwn(name),
    );

  return lacking.filter(
    (name) => stashed.has(name) || (isTracked(name) ? wasReset || wasRewritten(name) : wasCleaned),
  );
}
