// The user's git settings, as they hold in the real tree, written out for a repository elsewhere.

import { splitNames } from "../../git/git.ts";

/** Raw strings. A key without a value is true. */
export type Setting = [key: string, value: string | undefined];

export interface FoundSetting {
  scope: string;
  origin: string;
  key: string;
  value: string | undefined;
}

export const LIST_SETTINGS = ["config", "--list", "-z", "--show-scope", "--show-origin"];

/** These say where and how the user's repository is stored, or have already been followed. */
const NOT_COPIED =
  /^(core\.(worktree|bare|repositoryformatversion)$|extensions\.(?!partialclone$)|include(if)?\.)/;
const IDENTITY = /^(user|author|committer)\./;

export function parseSettings(output: string): FoundSetting[] {
  return [...output.matchAll(/[^\0]*\0[^\0]*\0[^\0]*\0/g)].map(([record]) => {
    const [scope = "", ...rest] = splitNames(record);
    const [key = "", ...lines] = (rest.at(-1) ?? "").split("\n");
    const value = lines.length > 0 ? lines.join("\n") : undefined;
    return { scope, origin: rest.at(-2) ?? "", key, value };
  });
}

export const settingOf = (found: FoundSetting[], wanted: string): string | undefined =>
  found.findLast(({ key }) => key === wanted)?.value;

/** The files that were read because of an `includeIf`, whose condition may not hold in a checkout. */
function conditionalFiles(found: FoundSetting[]): Set<string> {
  const seen = new Set<string>();
  const conditional = new Set<string>();
  for (const [index, { origin }] of found.entries()) {
    const before = found[index - 1];
    const isIncluded =
      before && (before.key.startsWith("includeif.") || conditional.has(before.origin));
    if (isIncluded && !seen.has(origin)) conditional.add(origin);
    seen.add(origin);
  }
  return conditional;
}

/** The repository's own settings, and those of the user's that depend on where it is. */
export function settingsToCopy(found: FoundSetting[]): Setting[] {
  const conditional = conditionalFiles(found);
  const placeBound = new Set(
    found.filter(({ origin }) => conditional.has(origin)).map(({ key }) => key),
  );
  const isCopied = ({ scope, key }: FoundSetting): boolean =>
    ["local", "worktree"].includes(scope) || placeBound.has(key) || IDENTITY.test(key);

  return found
    .filter((setting) => setting.scope !== "command" && !NOT_COPIED.test(setting.key))
    .filter(isCopied)
    .map(({ key, value }) => [key, value]);
}

const quoted = (text: string): string =>
  `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

export function formatSettings(settings: Setting[]): string {
  let lastHeader = "";
  const lines = settings.flatMap(([key, value]) => {
    const [section, ...middle] = key.split(".");
    const name = middle.pop();
    const header = middle.length > 0 ? `[${section} ${quoted(middle.join("."))}]` : `[${section}]`;
    const line = value === undefined ? `\t${name}` : `\t${name} = ${quoted(value)}`;
    const opensSection = header !== lastHeader;
    lastHeader = header;
    return opensSection ? [header, line] : [line];
  });
  return `${lines.join("\n")}\n`;
}
