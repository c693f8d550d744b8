// Makes a checkout's files what the user's are, ignored ones and times included. So what passes in
// the real tree passes here, a warm build stays warm, and nothing that the user does later shows.

import { existsSync, lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin, ownFoldersIn } from "../config/paths.ts";
import { onDisk, rawName, shownName } from "../git/git.ts";
import { coveredBy, type Listing, listFiles } from "../git/repository.ts";
import type { ShadowRepository } from "../git/shadow-repository.ts";
import { ignoresCase, Survey, statsOf } from "../git/spelling.ts";
import { MB } from "../text/format.ts";
import { Failure } from "../util/errors.ts";
import { below, entriesOf, findChanged, unlessUnreadable } from "./folders.ts";
import { HardcodedPaths } from "./hardcoded-paths.ts";
import { CLOCK_TICK_MS, Mirror } from "./mirror.ts";
import { Relocation, readText, rewriteFile, rewriteLink } from "./relocation.ts";
import { linkSiblings } from "./siblings.ts";

/** The working tree that is copied. */
export interface Original {
  root: string;
  /** `root`, and the other paths that lead there. */
  paths: string[];
  /** If it is a checkout itself, the trees that it stands in for. */
  outerRoots: string[];
  /** Bubblewrap shows the checkout at `root` too, so that path cannot mislead a check. */
  isCovered: boolean;
}

/** More would slow `find` down, or not fit on its command line. */
const MOST_SKIPPED_FOLDERS = 50;

type Standing = "tracked" | "untracked" | "ignored";

export class WorkingCopy {
  readonly relocation: Relocation;
  readonly hardcodedPaths: HardcodedPaths;
  /** Of the real tree, at the last update. */
  listing: Listing = { files: [], untracked: [], ignored: [], emptySubmodules: [] };
  /** Tracked files that named the project's path when they were copied. They stay as they are. */
  readonly namingProject = new Set<string>();
  /** These two keep names that may no longer exist. */
  private readonly relocated = new Set<string>();
  private readonly gitHolders = new Set<string>();
  private readonly mirror: Mirror;
  private updatedAt = 0;

  constructor(
    readonly original: Original,
    private readonly folder: string,
    private readonly scratch: string,
    private readonly shadow: ShadowRepository,
  ) {
    this.relocation = new Relocation([...original.paths, ...original.outerRoots], folder);
    this.hardcodedPaths = new HardcodedPaths(folder, original.root, scratch);
    this.mirror = new Mirror(original.root, folder, scratch);
  }

  async update(signal?: AbortSignal): Promise<void> {
    const { root } = this.original;
    this.updatedAt = Date.now();
    const skipped = this.skipped();
    const folders = [...skipped].map((name) => `${name}/`);
    this.listing = asOnDisk(root, await listFiles(root, signal, coveredBy(folders)));
    const { files, ignored, untracked } = this.listing;
    this.shadow.refuseTwins(files, (name) => statsOf(onDisk(root, name)) !== undefined);
    const [isIgnored, isUntracked] = [coveredBy(ignored), coveredBy(untracked)];
    const standingOf = (name: string): Standing => {
      if (isIgnored(name)) return "ignored";
      return isUntracked(name) ? "untracked" : "tracked";
    };

    this.refuseLinkedFolder();
    linkSiblings(this.folder, root);
    await this.mirror.update({
      skipped,
      followed: new Set(ignored.filter((name) => leadsOut(root, name))),
      signal,
      onCopied: (name, kind) => {
        if (name.endsWith("/.git")) this.gitHolders.add(dirname(name));
        if (kind !== "folder") unlessUnreadable(() => this.relocate(name, kind, standingOf(name)));
      },
    });
    this.hardcodedPaths.forgetListings();
  }

  /** Whether the user's files, ignored ones aside, have stood still since the last update began. */
  async isCurrent(signal?: AbortSignal): Promise<boolean> {
    const { ignored } = this.listing;
    const folders = ignored.flatMap((name) => (name.endsWith("/") ? name.slice(0, -1) : []));
    const changed = await findChanged(this.original.root, {
      since: this.updatedAt - CLOCK_TICK_MS,
      scratch: this.scratch,
      skipped: [...this.skipped(), ...folders.slice(0, MOST_SKIPPED_FOLDERS)],
      signal,
    });
    const isIgnored = coveredBy(ignored);
    return changed.every((name) => isIgnored(name) || isIgnored(`${name}/`));
  }

  /** The files of the listing in which the project's path was replaced. */
  relocatedFiles(): string[] {
    return this.listing.files.filter((name) => this.relocated.has(name));
  }

  /** The folders below the root that have a `.git`, ignored ones too. */
  nestedRepositories(): string[] {
    const survey = new Survey(this.folder);
    return [...this.gitHolders]
      .filter(
        (name) => survey.hasFolder(`${name}/`) && statsOf(onDisk(this.folder, `${name}/.git`)),
      )
      .map(shownName);
  }

  /** What was made, changed or removed in the copy since then, ignored or not. A folder that was moved is new. */
  async changedSince(since: number): Promise<{ files: string[]; newFolders: string[] }> {
    const { folder, scratch, mirror } = this;
    const changed = await findChanged(folder, { since, scratch, skipped: this.skipped() });
    const {
      files = [],
      folders = [],
      copied = [],
    } = Object.groupBy(changed, (name) => {
      const stats = statsOf(onDisk(folder, name));
      if (!stats?.isDirectory()) return "files";
      return mirror.isCopiedFolder(name, stats) ? "copied" : "folders";
    });
    const removed = copied.flatMap((name) => this.missingFrom(name));
    return { files: [...files, ...removed], newFolders: folders.map((name) => `${name}/`) };
  }

  /** Whether a small file or a link is what a new copy of the user's would be. */
  equalsOriginal(name: string): boolean {
    const contentIn = (folder: string): string | undefined =>
      unlessUnreadable(() => {
        const path = onDisk(folder, name);
        const stats = lstatSync(path);
        if (stats.isSymbolicLink()) return `link ${readlinkSync(path, "latin1")}`;
        if (!stats.isFile() || stats.size > MB) return undefined;
        return `${stats.mode} ${readFileSync(path, "latin1")}`;
      });
    const users = contentIn(this.original.root);
    return users !== undefined && this.relocation.apply(users) === contentIn(this.folder);
  }

  /** Files of the real tree that the user may not read, and that are missing here. */
  unreadable(): string[] {
    const { root } = this.original;
    // Looking at every file takes time, and is seldom needed.
    if (!this.mirror.hasMetUnreadable) return [];
    const isMissing = (folder: string, name: string): boolean =>
      !unlessUnreadable(() => lstatSync(onDisk(folder, name)));
    return this.listing.files.filter(
      (name) => isMissing(this.folder, name) && !isMissing(root, name),
    );
  }

  /** The entries that a folder has in the real tree and not here. */
  private missingFrom(folder: string): string[] {
    const here = new Set(entriesOf(onDisk(this.folder, folder)).map(({ name }) => name));
    return entriesOf(onDisk(this.original.root, folder))
      .filter((entry) => !here.has(entry.name) && !entry.isSocket() && !entry.isFIFO())
      .map((entry) => below(folder, entry.name) + (entry.isDirectory() ? "/" : ""));
  }

  private relocate(name: string, kind: "file" | "link", standing: Standing): void {
    const { relocation, original } = this;
    const path = onDisk(this.folder, name);
    const text = kind === "link" ? readlinkSync(path, "latin1") : readText(path, relocation.from);

    if (text === undefined) {
      if (standing === "ignored" && !original.isCovered)
        this.hardcodedPaths.inspect(name, relocation.from);
    } else if (relocation.isNamedIn(text)) {
      if (standing === "tracked") this.namingProject.add(name);
      else (kind === "link" ? rewriteLink : rewriteFile)(path, relocation.apply(text));
      if (standing !== "tracked") this.relocated.add(name);
    } else if (kind === "link" && standing === "ignored" && text.startsWith("..")) {
      // Package managers link to their stores by paths that climb further than the siblings reach.
      const root = rawName(original.root);
      const target = resolve(root, dirname(name), text);
      if (!isWithin(root, target)) rewriteLink(path, target);
    }
  }

  /** If a run has put a link in the checkout's place, an update would remove files wherever that leads. */
  private refuseLinkedFolder(): void {
    let existing = this.folder;
    while (!existsSync(existing)) existing = dirname(existing);
    if (realpathSync(existing) !== existing)
      throw new Failure("ERR_DELEGATE_DISK", `a link has taken the place of ${this.folder}`);
  }

  /** A repository can hold the home folder, and with it this very checkout. */
  private skipped(): Set<string> {
    const { root } = this.original;
    const own = ownFoldersIn(root).map((folder) => rawName(relative(root, folder)));
    return new Set([".git", ...own]);
  }
}

/** git's index can hold another spelling than the disk, and the copy may be on a disk that minds. */
function asOnDisk(root: string, listing: Listing): Listing {
  if (!ignoresCase(root, ".git")) return listing;
  const survey = new Survey(root);
  const spell = (names: string[]): string[] => names.map((name) => survey.spell(name));
  const { files, untracked, ignored } = listing;
  return { ...listing, files: spell(files), untracked: spell(untracked), ignored: spell(ignored) };
}

/** An ignored link out of the tree is copied as its target, or a write would reach the original. */
function leadsOut(root: string, name: string): boolean {
  const path = join(root, shownName(name));
  if (name.endsWith("/") || !existsSync(path)) return false;
  const target = realpathSync(path);
  // A folder cannot be copied into itself.
  return !isWithin(root, target) && !isWithin(target, root) && ownFoldersIn(target).length === 0;
}
