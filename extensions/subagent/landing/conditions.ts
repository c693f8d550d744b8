// Holds changes to their conditions.

import ignore from "ignore";
import { shownName } from "../git/git.ts";
import { foldersAbove } from "../git/repository.ts";
import { ignoresCase } from "../git/spelling.ts";
import type { Protection } from "../protocol/conditions.ts";
import { listSome, oneLine } from "../text/format.ts";
import type { ChangeSet } from "./change-store.ts";

/** A Mac can spell an accent in two ways. */
const composed = (text: string): string => text.normalize("NFC");

/** As with nested `.gitignore` files, the deepest folder that has a word on the path decides. */
function matcherFor({ patterns, folders }: Protection, ignoreCase: boolean) {
  const rules = ignore({ ignoreCase, allowRelativePaths: true }).add(patterns.map(composed));
  const spelled = (text: string): string => composed(ignoreCase ? text.toLowerCase() : text);

  return (path: string): boolean => {
    const name = spelled(path);
    for (const folder of folders.map(spelled).filter((other) => name.startsWith(other))) {
      const below = name.slice(folder.length);
      if (rules.ignores(below)) return true;
      if ([...foldersAbove(below), below].some((part) => rules.test(part).unignored)) return false;
    }
    return false;
  };
}

/** Names are raw. A rename is a deletion and an addition, so both of its names count. */
export function protectedAmong<File extends { name: string }>(
  files: readonly File[],
  protections: readonly Protection[],
  root: string,
  ignoreCase = ignoresCase(root, ".git"),
): File[] {
  const matchers = protections.map((one) => matcherFor(one, ignoreCase));
  return files.filter(({ name }) => matchers.some((matches) => matches(shownName(name))));
}

export function listPaths(files: readonly { name: string }[]): string {
  return listSome(
    files.map(({ name }) => oneLine(shownName(name), 300)),
    20,
  );
}

/** Why `protect` or `review` holds these changes back. Empty if neither does. */
export function heldBack({ conditions, files, root }: ChangeSet): string[] {
  const { protect = [], review = [], approvedBy = [] } = conditions ?? {};
  const touched = protectedAmong(files, protect, root);
  return [
    ...(touched.length > 0 ? [`they change the protected ${listPaths(touched)}`] : []),
    ...review
      .filter((role) => !approvedBy.includes(role))
      .map((role) => `${role} has not approved them`),
  ];
}
