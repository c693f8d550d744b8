// The user's repository. Nothing here writes to it.

import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { repositoryAbove } from "../config/paths.ts";
import { Failure } from "../util/errors.ts";
import { git, joinNames, onDisk, rawName, shownName, splitNames } from "./git.ts";
import { folded } from "./spelling.ts";

const UNTRACKED_TAG = "? ";
const SUBMODULE_LINE = /^. 160000 /;
/** The first with `merge-tree --write-tree`. */
const OLDEST_GIT = "2.38";

export interface Repository {
  root: string;
  /** Holds HEAD and the index. */
  gitDir: string;
  /** Holds the history. It differs from `gitDir` in a linked worktree. */
  commonDir: string;
  objectFormat: string;
}

/** The PATH in which git was last found to be new enough. */
let checkedPath: string | undefined;

async function requireNewGit(folder: string): Promise<void> {
  const { PATH = "" } = process.env;
  if (PATH === checkedPath) return;
  const version = /[\d.]+/.exec(await git(["version"], { cwd: folder }))?.[0] ?? "";
  if (version.localeCompare(OLDEST_GIT, "en", { numeric: true }) < 0) {
    throw new Failure(
      "ERR_DELEGATE_GIT",
      `git ${OLDEST_GIT} or newer is needed, and this is ${version}`,
    );
  }
  checkedPath = PATH;
}

export async function findRepository(folder: string): Promise<Repository> {
  await requireNewGit(folder);
  const facts = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
  const output = await git(["rev-parse", "--path-format=absolute", ...facts], { cwd: folder });
  const [root = "", gitDir = "", commonDir = "", objectFormat = ""] = shownName(output).split("\n");
  const [real, typed = ""] = [realpathSync(root), repositoryAbove(realpathSync(folder))];
  if (real !== typed) {
    throw new Failure(
      "ERR_DELEGATE_GIT",
      folded(rawName(real)) === folded(rawName(typed))
        ? `${typed} has to be written as the disk spells it: ${real}`
        : `the repository's files are in ${root}, away from its .git (core.worktree)`,
    );
  }
  return { root: real, gitDir, commonDir, objectFormat };
}

/** Those of these names that git ignores. */
export async function ignoredAmong(root: string, names: string[]): Promise<string[]> {
  const input = joinNames(names.map(rawName));
  const options = { cwd: root, input, mayDisagree: true };
  const output = await git(["check-ignore", "-z", "--stdin"], options).catch(() => "");
  return splitNames(output).map(shownName);
}

export interface Listing {
  /** Tracked or not ignored. A tracked one may be missing. */
  files: string[];
  /** Those of `files` that git does not track. */
  untracked: string[];
  /** A folder stands for all below it, and ends in a slash. */
  ignored: string[];
  /** Submodules that are not initialised. git lists no file in them. */
  emptySubmodules: string[];
}

/** Submodules and other repositories inside count as plain folders. */
export async function listFiles(
  root: string,
  signal?: AbortSignal,
  skips = (_name: string) => false,
): Promise<Listing> {
  const list = async (...args: string[]): Promise<string[]> =>
    splitNames(await git(["ls-files", "-z", ...args], { cwd: root, signal }));
  const [tagged, ignored] = await Promise.all([
    list("-t", "--stage", "--others", "--exclude-standard"),
    list("--others", "--exclude-standard", "--ignored", "--directory"),
  ]);

  const { others = [], staged = [] } = Object.groupBy(tagged, (line) =>
    line.startsWith(UNTRACKED_TAG) ? "others" : "staged",
  );
  const untracked = others.map((line) => line.slice(UNTRACKED_TAG.length));
  const tracked = staged.map(
    (line) => line.slice(line.indexOf("\t") + 1) + (SUBMODULE_LINE.test(line) ? "/" : ""),
  );
  const { inner = [], files = [] } = Object.groupBy(new Set([...tracked, ...untracked]), (name) =>
    name.endsWith("/") ? "inner" : "files",
  );
  const { repositories = [], emptySubmodules = [] } = Object.groupBy(
    inner.filter((name) => !skips(name)),
    (name) => (existsSync(onDisk(root, `${name}.git`)) ? "repositories" : "emptySubmodules"),
  );
  const listing = {
    files: files.filter((name) => !skips(name)),
    untracked: untracked.filter((name) => !name.endsWith("/") && !skips(name)),
    ignored: innermost(ignored).filter((name) => !skips(name)),
    emptySubmodules,
  };

  for (const prefix of repositories) {
    const below = await listFiles(join(root, shownName(prefix)), signal, (name) =>
      skips(prefix + name),
    );
    for (const kind of ["files", "untracked", "ignored"] as const)
      listing[kind] = listing[kind].concat(below[kind].map((name) => prefix + name));
  }
  return listing;
}

/** git also lists a folder that merely holds only ignored files. A new file in it would not be ignored. */
function innermost(names: string[]): string[] {
  const holders = new Set(names.flatMap(foldersAbove));
  return names.filter((name) => !holders.has(name));
}

/** For `a/b/c`: `a/` and `a/b/`. */
export function foldersAbove(name: string): string[] {
  const folders: string[] = [];
  for (
    let end = name.indexOf("/") + 1;
    end > 0 && end < name.length;
    end = name.indexOf("/", end) + 1
  )
    folders.push(name.slice(0, end));
  return folders;
}

/** A test for whether a file is one of these, or lies in one of these folders. */
export function coveredBy(names: readonly string[]): (name: string) => boolean {
  const all = new Set(names);
  if (all.size === 0) return () => false;
  return (name) => all.has(name) || foldersAbove(name).some((folder) => all.has(folder));
}
