// A push from a checkout passes the user's pre-push hook, and never reaches the user's repository.

import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { isWithin, resolveTyped } from "../../config/paths.ts";
import { rawName, shownName } from "../../git/git.ts";
import { quote } from "../../text/shell.ts";
import { type FoundSetting, type Setting, settingOf } from "./git-config.ts";
import type { SourceRepository } from "./source-repositories.ts";

const REFUSAL =
  "This is an isolated checkout, which may not push to the repository that it is a copy of. Leave your changes in the files.";
const REFUSE = `echo ${quote(REFUSAL)} >&2; exit 1`;

/** The copy of a hook that lies in the project, as husky's do, judges the checkout. */
function usersHook(source: SourceRepository, found: FoundSetting[], folder: string): string {
  const hooksPath = settingOf(found, "core.hookspath");
  const { root, commonDir, copy } = source;
  const hooks =
    hooksPath === undefined ? join(commonDir, "hooks") : resolveTyped(root, shownName(hooksPath));
  const hook = join(hooks, "pre-push");

  if (isWithin(commonDir, hook)) return join(folder, copy.gitDir, relative(commonDir, hook));
  return isWithin(root, hook) ? join(folder, copy.workTree, relative(root, hook)) : hook;
}

function script(guarded: string[], hook: string): string {
  return `#!/bin/sh
target=\${2#file://}
for place in "$target" "$target/.git" "$target.git"; do
  common=$(git --git-dir="$place" rev-parse --path-format=absolute --git-common-dir 2>/dev/null)
  for guarded in ${guarded.map(quote).join(" ")}; do
    if [ "$common" -ef "$guarded" ]; then ${REFUSE}; fi
  done
done
hook=${quote(hook)}
if [ -x "$hook" ]; then exec "$hook" "$@"; fi
`;
}

/** `--no-verify` skips the hook, so a remote that leads to the user's repository is closed as well. */
function closedRemotes(
  source: SourceRepository,
  found: FoundSetting[],
  all: SourceRepository[],
): Setting[] {
  const places = all.flatMap(({ root, gitDir, commonDir }) => [root, gitDir, commonDir]);
  const leadsHome = (url: string): boolean => {
    const path = resolveTyped(source.root, shownName(url).replace(/^file:\/\//, ""));
    return [path, join(path, ".git")].some(
      (target) => existsSync(target) && places.includes(realpathSync(target)),
    );
  };

  return found.flatMap(({ key, value = "" }): Setting[] => {
    const remote = /^(remote\..+)\.(push)?url$/.exec(key)?.[1];
    // git adds the path as an argument.
    return remote && leadsHome(value) ? [[`${remote}.receivepack`, `${REFUSE}; :`]] : [];
  });
}

/** Returns the settings that put it in force. No other hook runs. */
export function guardPushes(
  folder: string,
  source: SourceRepository,
  found: FoundSetting[],
  all: SourceRepository[],
): Setting[] {
  const hooks = join(folder, source.copy.gitDir, "checkout-hooks");
  const guarded = [...new Set(all.map(({ commonDir }) => commonDir))];
  mkdirSync(hooks, { recursive: true });
  writeFileSync(join(hooks, "pre-push"), script(guarded, usersHook(source, found, folder)), {
    mode: 0o755,
  });
  return [["core.hooksPath", rawName(hooks)], ...closedRemotes(source, found, all)];
}
