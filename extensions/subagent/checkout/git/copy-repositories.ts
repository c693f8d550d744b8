// A checkout's own `.git`, and one for each repository inside it: the user's history, branches and
// index as they are, with nothing shared that could be written. What the child commits, stashes or
// resets stays in there.

import { lstatSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin, namesIn } from "../../config/paths.ts";
import { git, rawName, shownName } from "../../git/git.ts";
import type { Repository } from "../../git/repository.ts";
import { ignoresCase } from "../../git/spelling.ts";
import { removeFolder } from "../folders.ts";
import {
  type FoundSetting,
  formatSettings,
  LIST_SETTINGS,
  parseSettings,
  type Setting,
  settingOf,
  settingsToCopy,
} from "./git-config.ts";
import { copyGitFiles, copyTime } from "./git-files.ts";
import { guardPushes } from "./push-guard.ts";
import {
  type CheckoutPaths,
  OVERRIDES_FILE,
  type RepositoryRecord,
  writeRecords,
} from "./records.ts";
import { setSideWorkAside } from "./side-work.ts";
import { findSourceRepositories, type SourceRepository } from "./source-repositories.ts";

export { dropSideWork, saveSideWork } from "./side-work.ts";

const COPIED_REFS = ["refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace"];
/** A git folder inside the working tree was copied with it, and the sandbox hides the original. */
const KEPT = ["objects", "lfs", "modules"];

const OVERRIDES: Setting[] = [
  // The child's commits are never the user's, so nothing signs them.
  ["commit.gpgSign", "false"],
  ["tag.gpgSign", "false"],
  // What the child did is read from the reflog.
  ["core.logAllRefUpdates", "true"],
  // A copy has the size and time of its original, and nothing else that the index knows of it.
  ["core.checkStat", "minimal"],
  ["core.trustCtime", "false"],
  ["core.untrackedCache", "false"],
  // Nothing goes on in the background of a folder that is about to be cleared.
  ["core.fsmonitor", "false"],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
  ["lfs.storage", "lfs"],
];

interface Ref {
  commit: string;
  name: string;
  /** What a symbolic one, such as origin/HEAD, stands for. */
  target: string;
}

interface State extends Pick<RepositoryRecord, "branch" | "commit"> {
  refs: Ref[];
  settings: FoundSetting[];
}

/** Where the sandbox shows the user's history, as the checkout hides its real place. */
export const historyMount = ({ dir }: CheckoutPaths): string => join(dir, "history");

async function readState({
  root,
  gitDir,
}: Pick<SourceRepository, "root" | "gitDir">): Promise<State> {
  const ask = (...args: string[]): Promise<string> =>
    git(args, { cwd: root, env: { GIT_DIR: gitDir }, mayDisagree: true });
  const [list, settings] = await Promise.all([
    ask("for-each-ref", "--format=%(objectname) %(refname) %(symref)", ...COPIED_REFS),
    ask(...LIST_SETTINGS).then(parseSettings),
  ]);
  const refs = [...list.matchAll(/^(\w+) ([^ ]+) (.*)$/gm)].map(
    ([, commit = "", name = "", target = ""]) => ({ commit, name, target }),
  );

  // With reftable, the file is only a placeholder.
  const head =
    settingOf(settings, "extensions.refstorage") === "reftable"
      ? (await ask("symbolic-ref", "--quiet", "HEAD")) || (await ask("rev-parse", "HEAD"))
      : readFileSync(join(gitDir, "HEAD"), "latin1");
  const at = head.replace(/^ref: |[\r\n]+$/g, "");
  if (!at.startsWith("refs/")) return { refs, settings, commit: at };
  return { refs, settings, branch: at, commit: refs.find(({ name }) => name === at)?.commit };
}

function write(file: string, raw: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, raw, "latin1");
}

function writeRefs({ gitDir, commonDir }: SourceRepository, own: string, state: State): void {
  const { refs, branch, commit } = state;
  const { symbolic = [], plain = [] } = Object.groupBy(refs, ({ target }) =>
    target ? "symbolic" : "plain",
  );
  mkdirSync(join(own, "refs"), { recursive: true });
  write(join(own, "packed-refs"), plain.map((ref) => `${ref.commit} ${ref.name}\n`).join(""));
  for (const { name, target } of symbolic) write(join(own, shownName(name)), `ref: ${target}\n`);
  write(join(own, "HEAD"), branch ? `ref: ${branch}\n` : `${commit}\n`);

  // A build that stamps its version watches these files.
  if (branch && commit) write(join(own, shownName(branch)), `${commit}\n`);
  copyTime(join(gitDir, "HEAD"), join(own, "HEAD"));
  for (const name of ["packed-refs", ...(branch ? [shownName(branch)] : [])])
    copyTime(join(commonDir, name), join(own, name));
}

/** Where one of the user's folders is seen, with the sandbox and without. */
function placesOf(path: string, checkout: CheckoutPaths, project: Repository): string[] {
  if (isWithin(project.commonDir, path))
    return [path, join(historyMount(checkout), relative(project.commonDir, path))];
  return isWithin(project.root, path)
    ? [join(checkout.folder, relative(project.root, path))]
    : [path];
}

function shareObjects(
  checkout: CheckoutPaths,
  project: Repository,
  { commonDir, copy }: SourceRepository,
  settings: FoundSetting[],
): void {
  const own = join(checkout.folder, copy.gitDir);
  const stores = placesOf(join(commonDir, "objects"), checkout, project);
  // A copied store has its own list of others, which stays.
  if (stores.includes(join(own, "objects"))) return;
  // git complains of a store that is missing.
  for (const store of stores.filter((path) => isWithin(historyMount(checkout), path)))
    mkdirSync(store, { recursive: true });

  // git-lfs takes what it lacks from the `lfs` beside each store, and writes only to its own.
  const lfsStorage = settingOf(settings, "lfs.storage");
  const lfsPlaces = lfsStorage
    ? placesOf(resolve(commonDir, shownName(lfsStorage)), checkout, project)
    : [];
  for (const [index, place] of lfsPlaces.entries()) {
    const store = join(own, `users-lfs-${index}/objects`);
    mkdirSync(store, { recursive: true });
    symlinkSync(place, join(store, "../lfs"));
    stores.push(store);
  }
  write(join(own, "objects/info/alternates"), rawName(`${stores.join("\n")}\n`));
}

function writeConfig(
  folder: string,
  source: SourceRepository,
  found: FoundSetting[],
  all: SourceRepository[],
): void {
  const own = join(folder, source.copy.gitDir);
  const workTree = relative(own, join(folder, source.copy.workTree));
  const storage: Setting[] = [
    ["core.repositoryFormatVersion", "1"],
    ["core.bare", "false"],
    ["extensions.objectFormat", settingOf(found, "extensions.objectformat") ?? "sha1"],
  ];
  if (workTree !== "..") storage.push(["core.worktree", rawName(workTree)]);

  // In a file of their own they hold even after `git config core.hooksPath`, which husky runs.
  const overrides: Setting[] = [
    ...OVERRIDES,
    // The checkout may lie on another kind of disk than the project.
    ["core.ignoreCase", String(ignoresCase(join(folder, source.copy.workTree), ".git"))],
    ...guardPushes(folder, source, found, all),
  ];
  write(join(own, OVERRIDES_FILE), formatSettings(overrides));
  write(
    join(own, "config"),
    formatSettings([...storage, ...settingsToCopy(found), ["include.path", OVERRIDES_FILE]]),
  );
}

/** Leaves an empty git folder, to which the working tree's `.git` leads. */
async function clear(folder: string, { copy }: SourceRepository): Promise<void> {
  const own = join(folder, copy.gitDir);
  const entry = join(folder, copy.workTree, ".git");
  const isRealFolder = (path: string): boolean =>
    lstatSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

  if (entry !== own || !isRealFolder(own)) await removeFolder(entry);
  mkdirSync(own, { recursive: true });
  if (entry !== own) writeFileSync(entry, `gitdir: ${relative(dirname(entry), own)}\n`);
  const stale = namesIn(own).filter(
    (name) => !KEPT.includes(name) || !isRealFolder(join(own, name)),
  );
  await Promise.all(stale.map((name) => removeFolder(join(own, name))));
  mkdirSync(join(own, "objects"), { recursive: true });
}

/**
 * Replaces whatever repositories the checkout had. Side work in them is kept for `saveSideWork`.
 * `nested` are the folders below the root that have a `.git`.
 */
export async function copyRepositories(
  checkout: CheckoutPaths,
  project: Repository,
  nested: readonly string[],
): Promise<void> {
  const { folder } = checkout;
  const [projectState] = await Promise.all([
    readState(project),
    setSideWorkAside(checkout).then(() => removeFolder(join(folder, ".git"))),
  ]);
  const sources = findSourceRepositories(project, nested);

  const records: RepositoryRecord[] = [];
  for (const source of sources) {
    const { workTree, gitDir } = source.copy;
    const state = workTree ? await readState(source).catch(() => undefined) : projectState;
    if (!state) {
      // One that git cannot read becomes a plain folder, rather than lead to the user's.
      await removeFolder(join(folder, workTree, ".git"));
      continue;
    }

    const own = join(folder, gitDir);
    await clear(folder, source);
    copyGitFiles(source, own);
    writeRefs(source, own, state);
    shareObjects(checkout, project, source, state.settings);
    writeConfig(folder, source, state.settings, sources);

    const { branch, commit, refs } = state;
    const known = new Set([commit ?? [], refs.map((ref) => ref.commit)].flat());
    records.push({ workTree, gitDir, branch, commit, known: [...known] });
  }
  writeRecords(checkout, records);
}
