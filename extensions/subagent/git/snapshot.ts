// Stores the files of a folder as a tree in the shadow repository, under the names that the disk lists.

import { randomUUID } from "node:crypto";
import { accessSync, constants, existsSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { ownFoldersIn } from "../config/paths.ts";
import { Failure } from "../util/errors.ts";
import { Mutex } from "../util/mutex.ts";
import { joinNames, onDisk, rawName, splitNames } from "./git.ts";
import { GitActivity } from "./git-activity.ts";
import { coveredBy, listFiles } from "./repository.ts";
import type { ShadowRepository, Tracked, Tree } from "./shadow-repository.ts";
import { folderOf, isDenied, Survey, statsOf } from "./spelling.ts";

/** How often a snapshot is begun, if the tree changes under it. */
const SNAPSHOT_TRIES = 4;

export interface Snapshot {
  tree: Tree;
  /** What the folder has beyond the tree: ignored files and folders, and files over the limit. */
  leftOut: string[];
  /** Files and folders that the user may not read. A folder stands for all below it, and ends in a slash. */
  unreadable: string[];
}

interface Wanted {
  /** Given the names that the index has, those that it should have, in any spelling. */
  files(known: string[]): Promise<string[]>;
  maxFileBytes?: number;
  /** Otherwise a file that has become unreadable stays as it was last seen, and does not look deleted. */
  dropsUnreadable?: boolean;
  signal?: AbortSignal;
}

type Kind = "storable" | "absent" | "tooLarge" | "unreadable";

function kindOf(path: Buffer, maxBytes = Number.POSITIVE_INFINITY): Kind {
  const stats = statsOf(path);
  if (stats?.isSymbolicLink()) return "storable";
  if (!stats?.isFile()) return "absent";
  if (stats.size > maxBytes) return "tooLarge";
  try {
    accessSync(path, constants.R_OK);
    return "storable";
  } catch (error) {
    return isDenied(error) ? "unreadable" : "absent";
  }
}

const lastSurveys = new WeakMap<Tracked, Survey>();

function surveyOf(tracked: Tracked): Survey {
  const survey = lastSurveys.get(tracked)?.renewed() ?? new Survey(tracked.folder);
  lastSurveys.set(tracked, survey);
  return survey;
}

/** Only files that changed since the index last saw them are read. */
export async function storeFiles(
  shadow: ShadowRepository,
  tracked: Tracked,
  wanted: Wanted,
  survey = surveyOf(tracked),
): Promise<Snapshot> {
  const { maxFileBytes, dropsUnreadable, signal } = wanted;
  const run = (args: string[], names: string[] = []): Promise<string> =>
    shadow.git(args, { ...tracked, signal, input: joinNames(names) });
  const list = async (...args: string[]): Promise<Set<string>> =>
    new Set(existsSync(tracked.index) ? splitNames(await run([...args, "-z"])) : []);

  const [known, changed] = await Promise.all([list("ls-files"), list("diff-files", "--name-only")]);
  const files = new Set((await wanted.files([...known])).map((name) => survey.spell(name)));

  const fateOf = (name: string): Kind | "unchanged" => {
    const neighbours = survey.entriesOf(folderOf(name));
    if (typeof neighbours === "string") return neighbours;
    if (!known.has(name)) return kindOf(onDisk(tracked.folder, name), maxFileBytes);
    return changed.has(name) ? kindOf(onDisk(tracked.folder, name)) : "unchanged";
  };
  const {
    storable = [],
    absent = [],
    tooLarge = [],
    unreadable = [],
  } = Object.groupBy(files, fateOf);

  const lost = new Set(dropsUnreadable ? [...absent, ...unreadable] : absent);
  const gone = [...known].filter((name) => !files.has(name) || lost.has(name));
  if (gone.length > 0) await run(["update-index", "-z", "--force-remove", "--stdin"], gone);
  if (storable.length > 0)
    await run(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"], storable);

  return { tree: (await run(["write-tree"])).trim(), leftOut: tooLarge, unreadable };
}

/** Takes snapshots of the user's working tree, one after the other. */
export class Snapshotter {
  private readonly mutex = new Mutex();
  private readonly tracked: Tracked;
  private activity: GitActivity | undefined;

  constructor(
    private readonly shadow: ShadowRepository,
    root: string,
    private readonly maxFileBytes?: number,
  ) {
    this.tracked = { folder: root, index: join(shadow.dir, `index-${randomUUID()}`) };
  }

  /** `also` are taken in even if they are ignored. */
  take(signal?: AbortSignal, also: string[] = []): Promise<Snapshot> {
    return this.mutex.run(() => this.takeStill(signal, also));
  }

  /** Starts over if git was at work meanwhile, or the snapshot could be half of each of two branches. */
  private async takeStill(signal: AbortSignal | undefined, also: string[]): Promise<Snapshot> {
    this.activity ??= await GitActivity.in(this.tracked.folder);
    const { activity } = this;
    let previous: Tree | undefined;

    for (let tries = 1; ; tries++) {
      const isLastTry = tries === SNAPSHOT_TRIES;
      await activity.pause(signal);
      const before = activity.state();
      // git fails on a file that goes while it is being read, and says so in many ways.
      const snapshot = await this.takeOnce(signal, also).catch((error) => {
        if (isLastTry || signal?.aborted) throw error;
      });
      if (!snapshot) continue;

      const after = activity.state();
      const hasSwitched = after.head !== before.head;
      const wasAtWork = hasSwitched || after.isLocked || after.index !== before.index;
      if (!wasAtWork || snapshot.tree === previous) return snapshot;
      if (isLastTry && hasSwitched)
        throw new Failure(
          "ERR_DELEGATE_GIT",
          "git kept switching branches while the tree was read",
        );
      // `git status` writes the index too, so in a busy tree it may never rest.
      if (isLastTry) return snapshot;
      previous = snapshot.tree;
    }
  }

  private async takeOnce(signal: AbortSignal | undefined, also: string[]): Promise<Snapshot> {
    const { shadow, tracked, maxFileBytes } = this;
    // A repository can hold the home folder, and with it this very shadow repository.
    const ownFolders = ownFoldersIn(tracked.folder).map(
      (folder) => `${rawName(relative(tracked.folder, folder))}/`,
    );
    // Listing and looking for changed files go on side by side.
    const listing = listFiles(tracked.folder, signal, coveredBy(ownFolders));
    listing.catch(() => {});
    const files = async (): Promise<string[]> => [...(await listing).files, ...also];
    const wanted = { files, maxFileBytes, dropsUnreadable: true, signal };
    const survey = surveyOf(tracked);

    try {
      const { tree, leftOut, unreadable } = await storeFiles(shadow, tracked, wanted, survey);
      const ignored = (await listing).ignored.map((name) => survey.spell(name));
      // git passes over a folder that it cannot read.
      const seen = new Set([...(await files()), ...ignored, ...ownFolders]);
      const folders = survey.unreadableFolders((name) => seen.has(name) || seen.has(`${name}/`));
      const isInFolders = coveredBy(folders);
      return {
        tree,
        leftOut: [...ignored, ...leftOut],
        unreadable: [...folders, ...unreadable.filter((name) => !isInFolders(name))],
      };
    } catch (error) {
      // A git that was stopped leaves its lock, and the index may name objects that are gone.
      for (const file of [tracked.index, `${tracked.index}.lock`]) rmSync(file, { force: true });
      throw error;
    }
  }
}
