// What a conflict leaves in a tree, and whether a child has cleared it away.

import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";

/** The sides of our merges are named by object id, which tells their markers from any in a manual. */
const OPENING = /^<{7,} [\da-f]{40}/gm;
const CLOSING = /^>{7,} [\da-f]{40}/gm;
const MIDDLE = /^={7}\r?$/gm;
/** Where git puts a file whose name a folder has taken. */
const STAND_IN = /~[\da-f]{40,64}$/;

const occurrences = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

function keepsMarkers(text: string, handed: string, sides: string[]): boolean {
  const exceedsSides = (pattern: RegExp): boolean =>
    sides.every((side) => occurrences(text, pattern) > occurrences(side, pattern));
  if (exceedsSides(OPENING) || exceedsSides(CLOSING)) return true;

  // Such a line also underlines headings.
  const hunks = occurrences(handed, OPENING);
  const underlines = occurrences(handed, MIDDLE) - hunks;
  return hunks > 0 && occurrences(text, MIDDLE) > underlines && exceedsSides(MIDDLE);
}

export interface Resolution {
  /** The two trees that were merged. */
  sides: Tree[];
  /** The merge, as the child got it. */
  handed: Tree;
  conflicts: string[];
  /** What the child made of it. */
  tree: Tree;
}

export async function unresolvedFiles(
  shadow: ShadowRepository,
  resolution: Resolution,
): Promise<string[]> {
  const { sides, handed, conflicts, tree } = resolution;
  const edits = await shadow.compare(handed, tree);
  // Markers go along when a file is moved or copied.
  const suspects = new Set([...conflicts, ...edits.map(({ name }) => name)]);

  const unresolved: string[] = [];
  for (const name of suspects) {
    const [text, ...others] = await Promise.all(
      [tree, handed, ...sides].map((source) => shadow.read(source, name)),
    );
    if (text === undefined) continue;

    const [before = "", ...originals] = others.map((other) => other ?? "");
    if (STAND_IN.test(name) || keepsMarkers(text, before, originals)) unresolved.push(name);
  }
  return unresolved;
}
