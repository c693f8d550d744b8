// A Python environment outside the project can have the project installed in editable mode, as
// conda and Poetry do it. It is not copied, so it goes on importing the real tree.

import { globSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { isWithin } from "../config/paths.ts";
import { unlessUnreadable } from "./folders.ts";
import { readText } from "./relocation.ts";
import type { WorkingCopy } from "./working-copy.ts";

/** Where environments lie that need not be in PATH to be used, below the home folder. */
const ENVIRONMENTS = [
  ".local",
  "Library/Python/*",
  "{.cache,Library/Caches}/pypoetry/virtualenvs/*",
  "{.virtualenvs,.local/share/virtualenvs}/*",
  "{.pyenv/versions,.conda/envs,miniconda3/envs,miniforge3/envs,anaconda3/envs}/*",
];
const POINTERS = "lib/python*/{site,dist}-packages/{*.pth,*.egg-link,__editable__*.py}";

/** The files of such environments that name the project's path. */
export function outsideInstalls({ original, relocation }: WorkingCopy): string[] {
  const inPath = (process.env.PATH ?? "").split(delimiter).filter(Boolean).map(dirname);
  const atHome = globSync(ENVIRONMENTS, { cwd: homedir() }).map((name) => join(homedir(), name));

  return [...new Set([...inPath, ...atHome])]
    .filter((folder) => !original.paths.some((path) => isWithin(path, folder)))
    .flatMap((folder) => globSync(POINTERS, { cwd: folder }).map((name) => join(folder, name)))
    .filter((file) =>
      relocation.isNamedIn(unlessUnreadable(() => readText(Buffer.from(file))) ?? ""),
    );
}
