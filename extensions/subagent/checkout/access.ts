// How a child gets to its checkout. It always works at the checkout's own path, which means the same
// to a daemon. Bubblewrap, where it works, shows the checkout at the project's path as well.

import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { isWithin, ownFoldersIn } from "../config/paths.ts";
import { REPOSITORY_VARIABLES, rawName, shownName } from "../git/git.ts";
import type { Repository } from "../git/repository.ts";
import { bubblewrap } from "../process/bubblewrap.ts";
import type { Detour } from "../protocol/child-config.ts";
import type { Checkout } from "./checkout.ts";
import { historyMount } from "./git/copy-repositories.ts";
import type { WorkingCopy } from "./working-copy.ts";

export interface Access {
  /** The words to put before its command. */
  prefix: string[];
  /** Variables that are to differ from pi's own. Undefined removes one. */
  env?: Record<string, string | undefined>;
  detour?: Detour;
}

/** An activated virtual environment, for one, is in PATH by the project's path. */
function relocatedEnvironment({ original, relocation }: WorkingCopy): Access["env"] {
  const ownFolders = ownFoldersIn(original.root);
  // Where the repository holds the home folder, a child must still find pi's settings.
  const mustStay = (value: string): boolean =>
    value === homedir() || ownFolders.some((folder) => isWithin(folder, value));

  const moved = Object.entries(process.env).flatMap(([name, value = ""]) =>
    relocation.isNamedIn(rawName(value)) && !mustStay(value)
      ? [[name, shownName(relocation.apply(rawName(value)))]]
      : [],
  );
  return Object.fromEntries([...moved, ...REPOSITORY_VARIABLES.map((name) => [name, undefined])]);
}

export function accessTo(
  checkout: Checkout,
  copy: WorkingCopy,
  { root, commonDir }: Repository,
): Access {
  const access = { env: relocatedEnvironment(copy), detour: { real: root, copy: checkout.folder } };
  if (!copy.original.isCovered) return { ...access, prefix: [] };

  const roots = [...copy.original.outerRoots, root];
  mkdirSync(historyMount(checkout), { recursive: true });
  const prefix = [
    ...bubblewrap(),
    ...["--ro-bind", commonDir, commonDir],
    ...roots.flatMap((path) => [
      ...["--bind", checkout.folder, path],
      ...ownFoldersIn(path).flatMap((folder) => ["--bind", folder, folder]),
    ]),
    ...["--ro-bind", commonDir, historyMount(checkout)],
    "--",
  ];
  return { ...access, prefix };
}
