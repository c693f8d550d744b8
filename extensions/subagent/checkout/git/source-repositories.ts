// The user's repositories that a checkout has copies of, and where each copy's git folder goes.

import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin } from "../../config/paths.ts";
import type { Repository } from "../../git/repository.ts";

export interface SourceRepository extends Pick<Repository, "root" | "gitDir" | "commonDir"> {
  /** The copy's working tree and git folder, relative to the checkout's folder. */
  copy: { workTree: string; gitDir: string };
}

function follow(file: string, prefix = ""): string {
  const target = readFileSync(file, "utf8").slice(prefix.length).trimEnd();
  return realpathSync(resolve(dirname(file), target));
}

/** Undefined for a `.git` that is no repository, as some caches and test fixtures have. */
function gitFoldersOf(root: string): Pick<Repository, "gitDir" | "commonDir"> | undefined {
  try {
    const entry = join(realpathSync(root), ".git");
    const gitDir = statSync(entry).isFile() ? follow(entry, "gitdir: ") : realpathSync(entry);
    const pointer = join(gitDir, "commondir");
    const commonDir = existsSync(pointer) ? follow(pointer) : gitDir;
    return existsSync(join(gitDir, "HEAD")) ? { gitDir, commonDir } : undefined;
  } catch {
    return undefined;
  }
}

/** The project's own comes first, and each comes before those inside it. */
export function findSourceRepositories(
  project: Repository,
  nested: readonly string[],
): SourceRepository[] {
  const sources: SourceRepository[] = [{ ...project, copy: { workTree: "", gitDir: ".git" } }];

  const placeFor = (workTree: string, gitDir: string): string => {
    if (gitDir === join(realpathSync(join(project.root, workTree)), ".git"))
      return join(workTree, ".git");
    // git looks for a submodule under its name, and not only through its `.git` file.
    const owner = sources.findLast((outer) => isWithin(join(outer.gitDir, "modules"), gitDir));
    if (owner) return join(owner.copy.gitDir, relative(owner.gitDir, gitDir));
    return join(".git/nested", String(sources.length));
  };

  for (const workTree of nested.toSorted()) {
    const root = join(project.root, workTree);
    const folders = gitFoldersOf(root);
    if (!folders) continue;
    const copy = { workTree, gitDir: placeFor(workTree, folders.gitDir) };
    sources.push({ root, ...folders, copy });
  }
  return sources;
}
