// What a child did in its checkout that is no part of its changes.

import { join, relative } from "node:path";
import { saveSideWork } from "../checkout/git/copy-repositories.ts";
import type { CheckoutPaths } from "../checkout/git/records.ts";
import { isWithin } from "../config/paths.ts";
import { rawName } from "../git/git.ts";
import { ignoredAmong } from "../git/repository.ts";
import { type Note, note } from "../protocol/notes.ts";
import { messageOf } from "../text/format.ts";

/** Saves that work under `name`, and says where it is. */
export async function notesOnSideWork(checkout: CheckoutPaths, name: string): Promise<Note[]> {
  const news = await saveSideWork(checkout, name).catch(
    (error) =>
      `Any commits that it left on another branch or in the stash could not be saved: ${messageOf(error)}`,
  );
  return news ? [note("loss", news)] : [];
}

/** Of the files that its tools edited, those that git ignores and that are not among its changes. */
export async function ignoredEdits(
  root: string,
  { folder }: CheckoutPaths,
  edited: string[],
  changed: string[],
): Promise<string[]> {
  const names = edited
    .map((file) => relative(isWithin(folder, file) ? folder : root, file))
    .filter((name) => isWithin(root, join(root, name)) && !changed.includes(rawName(name)));
  return names.length > 0 ? ignoredAmong(root, names) : [];
}
