// A checkout lies as deep below a stand-in for `/` as the project does below the real one. The
// folders on the way down have links to what is beside the project, so `../sibling` leads where it did.

import { mkdirSync, readdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin } from "../config/paths.ts";
import { unlessUnreadable } from "./folders.ts";

const STICKY = 0o1000;

/** `/` and `/tmp` hold the whole system's files, and no project reaches that far by a relative path. */
function isSystemWide(folder: string): boolean {
  return folder === dirname(folder) || (statSync(folder).mode & STICKY) !== 0;
}

/** Adds the links that are missing, and removes what an earlier run left in their place. */
export function linkSiblings(copy: string, real: string): void {
  const [above, realAbove] = [dirname(copy), dirname(real)];
  if (realAbove === real) return;
  mkdirSync(above, { recursive: true });

  // git must not take the stand-in for a working tree, and no link may lead in a circle.
  const isSibling = (name: string): boolean =>
    name !== basename(real) && name !== ".git" && !isWithin(join(realAbove, name), copy);
  const missing = new Set(unlessUnreadable(() => readdirSync(realAbove))?.filter(isSibling));
  for (const entry of readdirSync(above, { withFileTypes: true })) {
    const isInPlace = entry.isSymbolicLink() && missing.delete(entry.name);
    if (entry.name !== basename(real) && !isInPlace)
      rmSync(join(above, entry.name), { recursive: true, force: true });
  }
  for (const name of missing) symlinkSync(join(realAbove, name), join(above, name));

  if (!isSystemWide(dirname(realAbove))) linkSiblings(above, realAbove);
}
