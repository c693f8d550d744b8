// A checkout lies as deep below a stand-in for `/` as the project does below the real one. Each
// folder on the way down has links to what is beside the project, so `../sibling` leads where it did.

import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { unlessUnreadable } from "./folders.ts";

/** Adds the links that are missing, and removes what an earlier run left in their place. */
export function linkSiblings(copy: string, real: string): void {
  const [above, realAbove] = [dirname(copy), dirname(real)];
  if (realAbove === real) return;
  mkdirSync(above, { recursive: true });

  // git must not take the stand-in for the working tree of a repository above.
  const isSibling = (name: string): boolean => name !== basename(real) && name !== ".git";
  const missing = new Set(unlessUnreadable(() => readdirSync(realAbove))?.filter(isSibling));
  for (const entry of readdirSync(above, { withFileTypes: true })) {
    const isInPlace = entry.isSymbolicLink() && missing.delete(entry.name);
    if (isSibling(entry.name) && !isInPlace)
      rmSync(join(above, entry.name), { recursive: true, force: true });
  }
  for (const name of missing) symlinkSync(join(realAbove, name), join(above, name));

  linkSiblings(above, realAbove);
}
