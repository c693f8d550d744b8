// Makes a checkout's files what the user's are, ignored ones and times included. So what passes in
// the real tree passes here, a warm build stays warm, and nothing that the user does later shows.

import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin, ownFoldersIn } from "../config/paths.ts";
import { onDisk, rawName, shownName } from "../git/git.ts";
import { coveredBy, type Listing, listFiles } from "../git/repository.ts";
import type { ShadowRepository } from "../git/shadow-repository.ts";
import { ignoresCase, Survey, statsOf } from "../git/spelling.ts";
import { findChanged, unlessUnreadable } from "./folders.ts";
import { HardcodedPaths } from "./hardcoded-paths.ts";
import { Mirror } from "./mirror.ts";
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

type Standing = "tracked" | "untracked" | "ignored";

export class WorkingCopy {
  readonly relocation: Relocation;
  readonly hardcodedPaths: HardcodedPaths;
  /** Of the real tree, at the last update. */
  listing: Listing = { files: [], untracked: [], ignored: [], emptySubmodules: [] };
  /** Untracked files in which the project's path was replaced. They may no longer exist. */
  readonly relocated = new Set<string>();
  /** Tracked files that named the project's path when they were copied. They stay as they are. */
  readonly namingProject = new Set<string>();
  private readonly mirror: Mirror;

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

  /** Resolves to whether the user's files have stood still since the last update began, ignored ones aside. */
  async update(signal?: AbortSignal): Promise<boolean> {
    const { root } = this.original;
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

    linkSiblings(this.folder, root);
    const changed = await this.mirror.update({
      skipped,
      followed: new Set(ignored.filter((name) => leadsOut(root, name))),
      signal,
      onCopied: (name, kind) => unlessUnreadable(() => this.relocate(name, kind, standingOf(name))),
    });
    this.hardcodedPaths.forgetListings();
    return changed.every((name) => isIgnored(name) || isIgnored(`${name}/`));
  }

  /** The files, ignored or not, that were made or changed in the copy since then. */
  changedSince(since: number): Promise<string[]> {
    const { folder, scratch } = this;
    return findChanged(folder, { since, scratch, skipped: this.skipped(), filesOnly: true });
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

  private relocate(name: string, kind: "file" | "link", standing: Standing): void {
    const { relocation, original } = this;
    const path = onDisk(this.folder, name);
    const text = kind === "link" ? readlinkSync(path, "latin1") : readText(path);

    if (text === undefined) {
      if (standing === "ignored" && !original.isCovered)
        this.hardcodedPaths.inspect(name, relocation.from);
    } else if (relocation.isNamedIn(text)) {
      if (standing === "tracked") this.namingProject.add(name);
      else (kind === "link" ? rewriteLink : rewriteFile)(path, relocation.apply(text));
      if (standing === "untracked") this.relocated.add(name);
    } else if (kind === "link" && standing === "ignored" && text.startsWith("..")) {
      // Package managers link to their stores by paths that climb further than the siblings reach.
      const root = rawName(original.root);
      const target = resolve(root, dirname(name), text);
      if (!isWithin(root, target)) rewriteLink(path, target);
    }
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
