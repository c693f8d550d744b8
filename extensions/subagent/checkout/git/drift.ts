// What git did to a checkout's files when the child left the commit that it started from, or put
// the user's uncommitted work away. That difference is no change of the child's.

import { shownName } from "../../git/git.ts";
import { foldersAbove } from "../../git/repository.ts";
import type { FileChange, Files, ShadowRepository, Tree } from "../../git/shadow-repository.ts";
import { listSome, withoutControls } from "../../text/format.ts";
import { type CheckoutPaths, readRecords } from "./records.ts";
import { writeRemedy } from "./remedy.ts";
import { RepositoryReader } from "./repository-reader.ts";
import { findWiped } from "./wiped-work.ts";

const MOST_NAMED = 10;

export interface Drift {
  /** A sentence for the run's error. */
  cause: string;
  /** What to tell the child. */
  remedy: string;
  /** The start, with only the child's own edits. */
  result: Tree;
}

interface Trees {
  /** What the checkout held when the child was last handed it. */
  start: Tree;
  result: Tree;
  /** The start without the edits of the child's earlier attempts, which are its own to throw away. */
  base?: Tree;
}

interface Finding {
  repository: RepositoryReader;
  /** What git put in the place of files, on which the child's own edits to them stand. */
  moved: FileChange[];
  wiped: FileChange[];
}

const isSubmodule = (files: Files, name: string): boolean =>
  files.get(name)?.startsWith("160000") ?? false;

async function examine(
  shadow: ShadowRepository,
  repository: RepositoryReader,
  all: RepositoryReader[],
  { start, result, base = start }: Trees,
): Promise<Finding> {
  const { prefix, started } = repository;
  const baseCommit = await repository.baseCommit();
  // A command can recurse into a submodule and leave no trace there.
  const mayHaveWiped = all.some((outer) => prefix.startsWith(outer.prefix) && outer.mayHaveWiped);
  if (baseCommit === started && !mayHaveWiped) return { repository, moved: [], wiped: [] };

  const [atStart, atBaseCommit, changes, sinceBase] = await Promise.all([
    repository.filesOf(started),
    repository.filesOf(baseCommit),
    shadow.compare(start, result),
    shadow.compare(base, result),
  ]);
  const isOwn = (name: string): boolean =>
    all.findLast((holder) => name.startsWith(holder.prefix)) === repository;
  const isMoved = (name: string): boolean => atStart.get(name) !== atBaseCommit.get(name);
  const names = changes.map(({ name }) => name).filter(isOwn);
  const committed = await repository.checkedOut(
    shadow,
    baseCommit,
    names.filter((name) => atBaseCommit.has(name) && !isSubmodule(atBaseCommit, name)),
  );
  const asCommitted = (name: string): FileChange => ({ name, after: committed.get(name) });

  const cameOrWentWithSubmodule = ({ name, before, after }: FileChange): boolean =>
    !(before && after) &&
    foldersAbove(name)
      .map((folder) => folder.slice(0, -1))
      .some((folder) => isSubmodule(atStart, folder) !== isSubmodule(atBaseCommit, folder));
  const moved = [
    ...names.filter(isMoved).map(asCommitted),
    ...changes.filter(cameOrWentWithSubmodule),
  ];

  const unmoved = new Set(names);
  for (const { name } of moved) unmoved.delete(name);
  // A file that now has another name is not lost.
  const renamed = new Set(sinceBase.flatMap(({ before, after }) => (before ? [] : after)));
  const dirty = sinceBase.filter(
    ({ name, before, after }) =>
      unmoved.has(name) && before !== committed.get(name) && (after || !renamed.has(before)),
  );
  const wiped = await findWiped(shadow, repository, dirty, { base, result, committed, isOwn });
  return { repository, moved, wiped: wiped.map(asCommitted) };
}

/** Where an edit cannot be merged, the start's version stays. */
async function ownEdits(
  shadow: ShadowRepository,
  { start, result }: Trees,
  byGit: FileChange[],
): Promise<{ tree: Tree; unmerged: string[] }> {
  const { tree, conflicts } = await shadow.merge(
    await shadow.withChanges(start, byGit),
    start,
    result,
  );
  // git gives a file that is in the way of a folder another name.
  const unmerged = new Set(conflicts.map((name) => name.replace(/~[\da-f]{40,}$/, "")));
  const back = (await shadow.compare(tree, start)).filter(
    ({ name }) => unmerged.has(name) || conflicts.includes(name),
  );
  return { tree: await shadow.withChanges(tree, back), unmerged: [...unmerged] };
}

const listed = (names: string[]): string =>
  withoutControls(listSome(names.map(shownName), MOST_NAMED));

/** What the child did, to follow "It" or "You". */
function deedsOf(findings: Finding[]): string {
  const left = findings.flatMap(({ repository: { prefix }, moved }) => {
    if (moved.length === 0) return [];
    return `left the commit that the run started from${prefix && ` in ${listed([prefix])}`}`;
  });
  const wiped = findings.flatMap((finding) => finding.wiped.map(({ name }) => name));
  const putAway = `stashed or wiped the user's uncommitted work on ${listed(wiped)}`;
  return [...left, ...(wiped.length > 0 ? [putAway] : [])].join(", and ");
}

/** Undefined if all that differs between the two trees is the child's own work. */
export async function findDrift(
  shadow: ShadowRepository,
  checkout: CheckoutPaths,
  trees: Trees,
): Promise<Drift | undefined> {
  if (trees.start === trees.result) return undefined;
  const all = readRecords(checkout).map((record) => new RepositoryReader(checkout, record));
  const used = all.filter(({ wasUsed }) => wasUsed);

  const findings: Finding[] = [];
  for (const repository of all) {
    if (used.some(({ prefix }) => repository.prefix.startsWith(prefix)))
      findings.push(await examine(shadow, repository, all, trees));
  }
  const byGit = findings.flatMap(({ moved, wiped }) => [...moved, ...wiped]);
  if (byGit.length === 0) return undefined;
  const { tree, unmerged } = await ownEdits(shadow, trees, byGit);
  if (tree === trees.result) return undefined;

  const records = findings.map(({ repository }) => repository.record);
  const command = await writeRemedy(shadow, checkout, records, { from: trees.result, to: tree });
  const deeds = deedsOf(findings);
  const remedy = [
    `You ${deeds}. Your files are merged into the user's, so that difference would be taken for your change. Before anything else, run:`,
    command,
    "It brings back the branch and the files that you started with, and keeps your own edits. Then check that your work still holds, and stay on that commit.",
    unmerged.length > 0 &&
      `Your edits to ${listed(unmerged)} do not fit the user's version, so make them again afterwards.`,
  ];
  return { cause: `It ${deeds}.`, remedy: remedy.filter(Boolean).join("\n\n"), result: tree };
}
