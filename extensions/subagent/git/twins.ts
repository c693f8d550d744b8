// Twins are names that differ only in case or Unicode normalisation. A merge can bring them
// together, and a Mac's disk cannot hold both.

import { coveredBy, foldersAbove } from "./repository.ts";
import { folded, folderOf } from "./spelling.ts";

/** The first two that are twins, of these files and the folders above them. */
export function firstTwins(names: string[]): string[] | undefined {
  const entries = [...names, ...names.flatMap(foldersAbove)].map((name) => name.replace(/\/$/, ""));
  const groups = Map.groupBy(new Set(entries), folded);
  return [...groups.values()]
    .find((group) => group.length > 1)
    ?.slice(0, 2)
    .sort();
}

export interface Parting {
  /** The files that need another name, and that name. */
  moves: Map<string, string>;
  /** Each file that had to give way, by its new name, and the twin that stays. */
  conflicts: string[];
}

/**
 * Fits the files of a merge to such a disk. Twin folders become one. Of twin files, the one that
 * the disk already has stays, and the other gets a suffix, as when git finds a folder in its way.
 */
export function partTwins(present: string[], merged: string[], suffix: string): Parting {
  const [isPresent, isMerged] = [new Set(present), new Set(merged)];
  const { staying = [], arriving = [] } = Object.groupBy(merged, (name) =>
    isPresent.has(name) ? "staying" : "arriving",
  );
  const leaving = new Set(present.filter((name) => !isMerged.has(name)).map(folded));
  const respelled = arriving.filter((name) => leaving.has(folded(name)));

  // A folder that was renamed takes its other files along. Any other keeps its spelling.
  const folders = spellingsOfFolders([...respelled, ...staying, ...arriving]);
  const isInRenamedFolder = coveredBy(respelled.flatMap(foldersAbove).map(folded));
  const holders = new Map([...folders].map(([key, folder]) => [key.slice(0, -1), folder]));
  const parting: Parting = { moves: new Map(), conflicts: [] };

  for (const name of [...staying, ...arriving]) {
    // What the disk holds side by side are no twins to it, however alike they look.
    const isSettled = isPresent.has(name) && !isInRenamedFolder(folded(name));
    const twin = isSettled ? undefined : holders.get(folded(name));
    let place = isSettled ? name : inFolders(folders, name);
    while (twin && holders.has(folded(place))) place += `~${suffix}`;

    holders.set(folded(place), place);
    if (twin) parting.conflicts.push(twin, place);
    if (place !== name) parting.moves.set(name, place);
  }
  return parting;
}

/** By folded name. The first file in a folder decides. */
function spellingsOfFolders(files: string[]): Map<string, string> {
  const spellings = new Map<string, string>();
  for (const folder of new Set(files.flatMap(foldersAbove))) {
    if (!spellings.has(folded(folder))) spellings.set(folded(folder), inFolders(spellings, folder));
  }
  return spellings;
}

function inFolders(spellings: Map<string, string>, name: string): string {
  const folder = folderOf(name);
  return (spellings.get(folded(folder)) ?? folder) + name.slice(folder.length);
}
