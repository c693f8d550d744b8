// A Mac's disk finds a file by any case and any Unicode normalisation of its name, and keeps one
// spelling. git's trees tell spellings apart, so they get the one that the disk lists.
// Names are raw. That of a folder ends in a slash, and the root's is empty.

import { isUtf8 } from "node:buffer";
import { lstatSync, readdirSync, renameSync, type Stats } from "node:fs";
import { onDisk, rawName, shownName } from "./git.ts";

/** Some disks keep times no finer than this, so a second change within it would not show. */
const COARSEST_TIME_MS = 2000;

/** The same for all spellings of a name. */
export function folded(name: string): string {
  if (/^[ -~]*$/.test(name)) return name.toLowerCase();
  if (!isUtf8(Buffer.from(name, "latin1"))) return name;
  return rawName(shownName(name).normalize("NFD").toUpperCase().toLowerCase());
}

export function statsOf(path: Buffer): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

export const isDenied = (error: unknown): boolean =>
  ["EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "");

/** Tells by an entry that the folder is known to have, so that nothing is written. */
export function ignoresCase(folder: string, lowerCaseEntry: string): boolean {
  const other = lowerCaseEntry.toUpperCase();
  return statsOf(onDisk(folder, other)) !== undefined && !readdirSync(folder).includes(other);
}

/** For `a/b/c` and `a/b/c/`: `a/b/`. */
export const folderOf = (name: string): string =>
  name.slice(0, name.lastIndexOf("/", name.length - 2) + 1);

/** A folder that is reached through a link counts as absent. */
type Entries = Set<string> | "absent" | "unreadable";

/** The entries of folders, each with the inode and time of change that the folder then had. */
type Listings = Map<string, { stamp: string; entries: Set<string> }>;

/** What the folders below a root list. Each is read once, so a survey serves for one moment. */
export class Survey {
  private readonly entries = new Map<string, Entries>();
  private readonly folderSpellings = new Map([["", ""]]);
  private readonly foldedEntries = new Map<string, Map<string, string>>();
  private readonly listings: Listings = new Map();

  constructor(
    private readonly root: string,
    private readonly earlier: Listings = new Map(),
  ) {}

  /** A survey for a later moment. It reads only the folders that have changed since this one. */
  renewed(): Survey {
    return new Survey(this.root, this.listings);
  }

  /** The name as the disk spells it, as far as it exists. */
  spell(name: string): string {
    if (!name.endsWith("/")) return this.spellEntry(name);
    const spelling = this.folderSpellings.get(name) ?? `${this.spellEntry(name.slice(0, -1))}/`;
    this.folderSpellings.set(name, spelling);
    return spelling;
  }

  /** All below an unreadable folder is unreadable too. */
  entriesOf(folder: string): Entries {
    const entries = this.entries.get(folder) ?? this.read(folder);
    this.entries.set(folder, entries);
    return entries;
  }

  /** Ask this before a write or a removal by a name from earlier: a link in the way leads elsewhere. */
  hasFolder(folder: string): boolean {
    return typeof this.entriesOf(folder) !== "string";
  }

  /** The outermost ones. `skips` is given names without a slash at the end. */
  unreadableFolders(skips: (name: string) => boolean, folder = ""): string[] {
    const entries = this.entriesOf(folder);
    if (typeof entries === "string") return entries === "unreadable" ? [folder] : [];
    return [...entries]
      .filter((entry) => entry !== ".git" && !skips(folder + entry))
      .flatMap((entry) => this.unreadableFolders(skips, `${folder}${entry}/`));
  }

  private spellEntry(name: string): string {
    const above = folderOf(name);
    const folder = above && this.spell(above);
    const entry = name.slice(above.length);
    const entries = this.entriesOf(folder);
    const isAsListed = typeof entries === "string" || entries.has(entry);
    if (isAsListed || !statsOf(onDisk(this.root, name)))
      return folder === above ? name : folder + entry;

    const byFolded =
      this.foldedEntries.get(folder) ?? new Map([...entries].map((one) => [folded(one), one]));
    this.foldedEntries.set(folder, byFolded);
    return folder + (byFolded.get(folded(entry)) ?? entry);
  }

  private read(folder: string): Entries {
    if (!folder) return this.list(folder);
    const above = this.entriesOf(folderOf(folder));
    if (typeof above === "string") return above;
    const stats = statsOf(onDisk(this.root, folder.slice(0, -1)));
    if (!stats?.isDirectory()) return "absent";

    const stamp = `${stats.ino} ${stats.ctimeMs}`;
    const isSettled = stats.ctimeMs < Date.now() - COARSEST_TIME_MS;
    const earlier = this.earlier.get(folder);
    const entries = earlier?.stamp === stamp ? earlier.entries : this.list(folder);
    if (isSettled && typeof entries !== "string") this.listings.set(folder, { stamp, entries });
    return entries;
  }

  private list(folder: string): Entries {
    try {
      // With the dot, this also fails in a folder that can be listed but not entered.
      return new Set(readdirSync(onDisk(this.root, `${folder}.`), "latin1"));
    } catch (error) {
      if (isDenied(error)) return "unreadable";
      if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? ""))
        return "absent";
      throw error;
    }
  }
}

export interface Respelling {
  from: string;
  to: string;
}

/** Those of these folders that the disk has under another spelling, outermost first. */
export function respellingsFor(root: string, folders: string[]): Respelling[] {
  const survey = new Survey(root);
  const lastPart = (folder: string): string => folder.slice(folderOf(folder).length);
  return [...new Set(folders)]
    .sort()
    .map((to) => ({ from: survey.spell(to), to }))
    .filter(({ from, to }) => lastPart(from) !== lastPart(to))
    .filter(({ from }) => survey.entriesOf(from) !== "absent");
}

/** Gives these folders this spelling, with all that is in them. Safe to repeat. */
export function respellFolders(root: string, folders: string[]): void {
  for (const { from, to } of respellingsFor(root, folders))
    renameSync(onDisk(root, from.slice(0, -1)), onDisk(root, to.slice(0, -1)));
}
