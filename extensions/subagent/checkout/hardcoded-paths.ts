// Programs with a path of the real tree compiled in, such as a test that reads its fixtures from
// there. No text replacement can mend one, and no build tool knows that it has to be built again.

import { existsSync, lstatSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { onDisk } from "../git/git.ts";
import { foldersAbove } from "../git/repository.ts";
import { compiledAfter } from "./executables.ts";
import { entriesOf, unlessUnreadable } from "./folders.ts";

const SHARED_LIBRARY = /\.(?:so(?:\.\d+)*|dylib)$/;

export class HardcodedPaths {
  /** For each program, what it names: a file, or a folder with a slash at its end. The root is "". */
  private readonly programs = new Map<
    string,
    { inode: number; changedAt: number; names: string[] }
  >();
  private readonly listings = new Map<string, string[]>();

  constructor(
    private readonly folder: string,
    private readonly root: string,
    private readonly scratch: string,
  ) {}

  /** Call for each binary file that is copied. `prefixes` are the raw paths of the project. */
  inspect(name: string, prefixes: string[]): void {
    const path = onDisk(this.folder, name);
    const names = [...compiledAfter(path, prefixes)].map((text) => this.nameAtStartOf(text));
    if (names.length === 0) return;
    const { ino, mtimeMs } = lstatSync(path);
    this.programs.set(name, { inode: ino, changedAt: mtimeMs, names: [...new Set(names)] });
  }

  /** Call when a pass of copying ends. */
  forgetListings(): void {
    this.listings.clear();
  }

  /**
   * Takes away those that could miss these changes, so that the check builds them again. Returns
   * the function that puts back, and names, the ones that it did not build.
   */
  setAside(changed: string[]): () => string[] {
    const affected = new Set(["", ...changed, ...changed.flatMap(foldersAbove)]);
    const missesChanges = (name: string): boolean =>
      affected.has(name) || this.leadsToBuiltCode(name);
    const stale = [...this.programs]
      .filter(([name, { inode, changedAt, names }]) => {
        const stats = unlessUnreadable(() => lstatSync(onDisk(this.folder, name)));
        const isAsCopied = stats?.ino === inode && stats.mtimeMs === changedAt;
        return changed.length > 0 && isAsCopied && names.some(missesChanges);
      })
      .map(([name]) => name);
    if (stale.length === 0) return () => [];

    const aside = join(this.scratch, "set-aside");
    mkdirSync(aside, { recursive: true });
    const move = (from: Buffer | string, to: Buffer | string): boolean =>
      unlessUnreadable(() => renameSync(from, to) ?? true) ?? false;
    for (const [index, name] of stale.entries())
      move(onDisk(this.folder, name), join(aside, String(index)));

    return () => {
      const unbuilt = stale.filter((name, index) => {
        const path = onDisk(this.folder, name);
        return !existsSync(path) && move(join(aside, String(index)), path);
      });
      rmSync(aside, { recursive: true, force: true });
      return unbuilt;
    };
  }

  /** Any change may lead to a new build of a program or library, which one that loads it by path would miss. */
  private leadsToBuiltCode(name: string): boolean {
    const candidates = name.endsWith("/") ? this.listingOf(name) : [name];
    if (candidates.some((entry) => SHARED_LIBRARY.test(entry))) return true;
    const stats = unlessUnreadable(() => lstatSync(onDisk(this.root, name)));
    return stats?.isFile() === true && (stats.mode & 0o100) !== 0;
  }

  /** Some compilers put nothing between two strings, so only the real tree shows where a path ends. */
  private nameAtStartOf(text: string, folder = ""): string {
    const fitting = this.listingOf(folder).filter((entry) =>
      text.startsWith(`/${entry.replace(/\/$/, "")}`),
    );
    const [longest] = fitting.sort((one, other) => other.length - one.length);
    if (longest === undefined) return folder;
    return longest.endsWith("/")
      ? this.nameAtStartOf(text.slice(longest.length), folder + longest)
      : folder + longest;
  }

  private listingOf(folder: string): string[] {
    const entries =
      this.listings.get(folder) ??
      entriesOf(onDisk(this.root, folder)).map(
        (entry) => entry.name + (entry.isDirectory() ? "/" : ""),
      );
    this.listings.set(folder, entries);
    return entries;
  }
}
