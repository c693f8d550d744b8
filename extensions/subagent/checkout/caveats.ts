// What has to be said beside `Passed`: where a check may have judged other files than those that
// land, and what the user must do before the tree works as the checkout did.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { withTilde } from "../config/paths.ts";
import { onDisk, rawName, shownName } from "../git/git.ts";
import { foldersAbove } from "../git/repository.ts";
import { type Note, note } from "../protocol/notes.ts";
import { listSome } from "../text/format.ts";
import type { PooledCheckout } from "./checkout-pool.ts";
import { isManifest } from "./manifests.ts";
import { outsideInstalls } from "./outside-installs.ts";

/** Whatever writes these makes them again when they are missing. */
const CACHES =
  /(?:^|\/)(?:__pycache__|\.\w*_?cache|\.vite(?:st|-temp)?|\.turbo|\.gradle|coverage)\/|\.(?:log|pyc|tsbuildinfo)$|(?:^|\/)\.(?:coverage|eslintcache|DS_Store)$/;

export const namesOf = (names: Iterable<string>): string => listSome([...names].map(shownName), 10);

export function isCache({ folder }: PooledCheckout, name: string): boolean {
  const holds = (holder: string, file: string): boolean =>
    existsSync(onDisk(folder, holder + file));
  // A virtual environment can carry the tag too, and nothing makes that again unasked.
  const isTagged = (holder: string): boolean =>
    holds(holder, "CACHEDIR.TAG") && !holds(holder, "pyvenv.cfg");
  return CACHES.test(name) || foldersAbove(name).some(isTagged);
}

/** `changed` are the files that land, and `left` the ignored files and folders whose changes do not. */
export function notesOnIgnored(changed: string[], left: string[], hasPassed: boolean): Note[] {
  if (left.length === 0) return [];
  const manifests = changed.filter(isManifest);
  if (manifests.length > 0) {
    const text = `It changed ${namesOf(manifests)}, but what it installed in ${namesOf(left)} does not land. Install again before you use the tree.`;
    return [note("loss", text)];
  }
  const text = `The check passed with its changes to ${namesOf(left)}, which git ignores and which do not land. If the check needs them, make them again in your tree.`;
  return hasPassed ? [note("loss", text)] : [];
}

/** For a check to which the project's own path leads to the real tree, as it does without bubblewrap. */
export function notesOnRealTree(
  checkout: PooledCheckout,
  commands: readonly string[],
  changed: string[],
): Note[] {
  const { copy } = checkout;
  const namesProject = (text = ""): boolean => copy.relocation.isNamedIn(text);
  const withHome = (command: string): string =>
    command.replace(/"?\$(?:HOME\b|\{HOME\})"?|(?<![\w/])~(?=\/)/g, () => homedir());
  const files = [...new Set([...copy.namingProject, ...changed])];
  const culprits = [
    ...(commands.some((command) => namesProject(rawName(withHome(command))))
      ? ["the command"]
      : []),
    ...files
      .filter((name) => namesProject(checkout.textOf(name, copy.relocation.from)))
      .map(shownName),
    ...outsideInstalls(copy).map(withTilde),
  ];
  if (culprits.length === 0) return [];

  const text = `The check may have judged your real tree and not these changes, as the project's own path is in ${listSome(culprits, 5)}. Run it again in your tree.`;
  return [note("loss", text)];
}
