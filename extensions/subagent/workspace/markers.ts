// What a conflict leaves in a tree, and whether a child has cleared it away.

import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { linesIn } from "../util/chunks.ts";

/** The sides of our merges are named by object id, which tells their markers from any in a manual. */
const OPENING = /^<{7,} [\da-f]{40}/gm;
const CLOSING = /^>{7,} [\da-f]{40}/gm;
const MIDDLE = /^={7}\r?$/gm;
const LIKE_A_MARKER = /^[<=>]{7}/;
const MAX_MARKER_LENGTH = 500;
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

/** Only the lines that could be markers, as a file can be of any size. Undefined if there is no such file. */
async function markersIn(
  shadow: ShadowRepository,
  tree: Tree,
  name: string,
): Promise<string | undefined> {
  const outputFile = join(shadow.dir, `file-${randomUUID()}`);
  try {
    const input = `${tree}:${name}\0`;
    await shadow.git(["cat-file", "--batch=%(objecttype)", "-z"], { input, outputFile });
    const lines = linesIn(outputFile, MAX_MARKER_LENGTH);
    const { value: type } = lines.next();
    const markers: string[] = [];
    for (const line of lines) if (LIKE_A_MARKER.test(line)) markers.push(line);
    return type === "blob" ? markers.join("\n") : undefined;
  } finally {
    rmSync(outputFile, { force: true });
  }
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
      [tree, handed, ...sides].map((source) => markersIn(shadow, source, name)),
    );
    if (text === undefined) continue;

    const [before = "", ...originals] = others.map((other) => other ?? "");
    if (STAND_IN.test(name) || keepsMarkers(text, before, originals)) unresolved.push(name);
  }
  return unresolved;
}
