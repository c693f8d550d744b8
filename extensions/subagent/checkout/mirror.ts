// Keeps one folder a copy of another, with the times of its files, as rsync would. After the first
// pass it touches only what has changed on either side. Names are raw, and "" is the folder itself.

import * as fs from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import PQueue from "p-queue";
import { onDisk, rawName, shownName } from "../git/git.ts";
import { foldersAbove } from "../git/repository.ts";
import { MB } from "../text/format.ts";
import {
  below,
  copyAll,
  entriesOf,
  findChanged,
  removeFolder,
  setTimes,
  unlessUnreadable,
} from "./folders.ts";

/** The kernel stamps files from a clock that can be this far behind. */
export const CLOCK_TICK_MS = 10;
/** Some disks keep times no finer than this. */
const COARSEST_TIME_MS = 2000;
/** Folders at the top are split up into batches, so that even a single node_modules uses every core. */
const ENTRIES_A_COPY = 64;
/** Copying a smaller file takes less time than starting `cp`. */
const LARGE_FILE_BYTES = MB;
const COPIES_AT_ONCE = Math.min(4, availableParallelism());
/** How long pi's screen and streams may have to wait. */
const SLICE_MS = 10;

export type EntryKind = "file" | "link" | "folder";

export interface MirrorRules {
  /** Left alone on both sides. */
  skipped: ReadonlySet<string>;
  /** Links that are copied as their targets. */
  followed: ReadonlySet<string>;
  onCopied(name: string, kind: EntryKind): void;
  signal?: AbortSignal;
}

interface LastPass {
  began: number;
  ended: number;
  followed: ReadonlySet<string>;
  /** The inodes of each folder on both sides. Nothing else shows that another was renamed into its place. */
  inodes: Map<string, string>;
}

type Side = "source" | "copy";

const holdersOf = (name: string): string[] =>
  foldersAbove(name).map((folder) => folder.slice(0, -1));
const changedSince = (stats: fs.Stats, time: number): boolean =>
  stats.ctimeMs >= time - CLOCK_TICK_MS;
const isUtf8 = (name: string): boolean => rawName(shownName(name)) === name;

export class Mirror {
  /** Some file was left out, in any pass. */
  hasMetUnreadable = false;
  private last: LastPass | undefined;

  constructor(
    readonly source: string,
    readonly copy: string,
    readonly scratch: string,
  ) {}

  /** Whether this is a folder that the last pass left in the copy, and not another in its place. */
  isCopiedFolder(name: string, { ino }: fs.Stats): boolean {
    return name === "" || (this.last?.inodes.get(name)?.endsWith(` ${ino}`) ?? false);
  }

  async update(rules: MirrorRules): Promise<void> {
    const { last } = this;
    // A pass that fails leaves the copy in no known state.
    this.last = undefined;
    const pass = new Pass(this, rules, last);
    await pass.run();
    const { began, inodes } = pass;
    // The clock has whole milliseconds, and file times have less.
    this.last = { began, ended: Date.now() + 1, followed: rules.followed, inodes };
  }
}

class Pass {
  readonly began = Date.now();
  readonly inodes: Map<string, string>;
  private readonly copies = new PQueue({ concurrency: COPIES_AT_ONCE });
  private readonly copying: Promise<void>[] = [];
  /** Already made anew or removed, with all below them. */
  private readonly replaced = new Set<string>();
  /** Folders that get their mode and time last, as filling them needs the one and changes the other. */
  private readonly opened = new Map<string, fs.Stats>();
  /** What `cp` would get wrong, and the folders that hold it. */
  private readonly notForCp: Set<string>;
  private sliceEnd = 0;

  constructor(
    private readonly mirror: Mirror,
    private readonly rules: MirrorRules,
    private readonly last: LastPass | undefined,
  ) {
    this.inodes = last?.inodes ?? new Map();
    const special = [...rules.skipped, ...rules.followed];
    this.notForCp = new Set([...special, ...special.flatMap(holdersOf)]);
  }

  async run(): Promise<void> {
    const { rules, last } = this;
    fs.mkdirSync(this.mirror.copy, { recursive: true });
    const [inSource, inCopy] = last ? await this.suspects(last) : [[], []];

    try {
      const links = [...rules.followed, ...(last?.followed ?? [])];
      // In this order, a folder comes before all that is in it.
      for (const name of [...new Set(["", ...inSource, ...inCopy, ...links])].sort()) {
        await this.reconcile(name);
      }
    } finally {
      await Promise.allSettled(this.copying);
    }
    await Promise.all(this.copying);

    const deepestFirst = [...this.opened].sort(([one], [other]) => other.length - one.length);
    for (const [name, stats] of deepestFirst) this.close(name, stats);
  }

  private suspects({ began, ended }: LastPass): Promise<[string[], string[]]> {
    const { source, copy, scratch } = this.mirror;
    const { skipped, followed, signal } = this.rules;
    const search = { scratch, skipped, signal };
    return Promise.all([
      findChanged(source, { ...search, followed, since: began - COARSEST_TIME_MS }),
      findChanged(copy, { ...search, since: ended }),
    ]);
  }

  private async reconcile(name: string): Promise<void> {
    const holders = holdersOf(name);
    if ([...holders, name].some((part) => this.replaced.has(part))) return;
    await this.yieldIfDue();

    if (name === "" || this.isCurrent(name)) return this.reconcileEntries(name);
    const holder = holders.at(-1) ?? "";
    if (this.open(holder)) await this.replace(holder, [name]);
  }

  private async reconcileEntries(folder: string): Promise<void> {
    if (!this.open(folder)) return;
    const [inSource, inCopy] = [this.namesIn("source", folder), this.namesIn("copy", folder)];
    const stale: string[] = [];
    for (const name of new Set([...inSource, ...inCopy])) {
      await this.yieldIfDue();
      // On a disk that ignores case, only the listings tell a name from its old spelling.
      if (!inSource.has(name) || !inCopy.has(name) || !this.isCurrent(name)) stale.push(name);
    }
    await this.replace(folder, stale, inSource);
  }

  /** Of a folder, this says only that it is still the same one. */
  private isCurrent(name: string): boolean {
    const [source, copy] = [this.sourceStats(name), this.copyStats(name)];
    if (!source || !copy || !this.last) return false;
    if (source.isDirectory() && copy.isDirectory())
      return this.inodes.get(name) === `${source.ino} ${copy.ino}`;

    const isAlike = source.mode === copy.mode && Math.abs(source.mtimeMs - copy.mtimeMs) < 1;
    return isAlike && !changedSince(source, this.last.began) && copy.ctimeMs <= this.last.ended;
  }

  /** Removes these entries of a folder from the copy, and copies those that are `wanted` anew. */
  private async replace(folder: string, names: string[], wanted = new Set(names)): Promise<void> {
    for (const name of names) {
      this.replaced.add(name);
      const path = this.pathIn("copy", name);
      if (this.copyStats(name)?.isDirectory()) await removeFolder(path);
      else fs.rmSync(path, { force: true });
    }
    await this.copyInto(
      folder,
      names.filter((name) => wanted.has(name)),
    );
  }

  private async copyInto(folder: string, names: Iterable<string>): Promise<void> {
    const bulk: string[] = [];
    for (const name of names) {
      await this.yieldIfDue();
      const stats = this.sourceStats(name);
      if (stats && this.suitsCp(name, stats)) bulk.push(name);
      else if (stats) await this.copyInProcess(name, stats);
    }

    while (bulk.length > 0) {
      const copied = this.copyInBulk(folder, bulk.splice(0, ENTRIES_A_COPY));
      // `run` reports the failure, once all copies have ended.
      copied.catch(() => {});
      this.copying.push(copied);
    }
  }

  private suitsCp(name: string, stats: fs.Stats): boolean {
    if (!isUtf8(name) || this.notForCp.has(name)) return false;
    return stats.isDirectory() ? name.includes("/") : stats.size > LARGE_FILE_BYTES;
  }

  private async copyInBulk(folder: string, names: string[]): Promise<void> {
    const { source, copy } = this.mirror;
    const sources = names.map((name) => join(source, shownName(name)));
    const target = join(copy, shownName(folder));
    const isWhole = await this.copies.add(() => copyAll(sources, target, this.rules.signal));
    this.mirror.hasMetUnreadable ||= !isWhole;
    for (const name of names) await this.reportCopied(name, this.copyStats(name));
  }

  private async copyInProcess(name: string, stats: fs.Stats): Promise<void> {
    const [from, to] = [this.pathIn("source", name), this.pathIn("copy", name)];
    if (stats.isDirectory()) {
      fs.mkdirSync(to);
      this.inodes.set(name, `${stats.ino} ${fs.lstatSync(to).ino}`);
      this.opened.set(name, stats);
      this.rules.onCopied(name, "folder");
      return this.copyInto(name, this.namesIn("source", name));
    }

    const isCopied = unlessUnreadable(() => {
      if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from, "buffer"), to);
      else fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
      setTimes(to, stats);
      return true;
    });
    if (isCopied) this.rules.onCopied(name, stats.isSymbolicLink() ? "link" : "file");
    else this.mirror.hasMetUnreadable = true;
  }

  /** Walks what `cp` has made, and records the inodes of its folders. */
  private async reportCopied(name: string, kind: fs.Stats | fs.Dirent | undefined): Promise<void> {
    if (kind?.isFile()) return this.rules.onCopied(name, "file");
    if (kind?.isSymbolicLink()) return this.rules.onCopied(name, "link");
    if (!kind?.isDirectory()) return;
    this.rules.onCopied(name, "folder");

    const source = this.sourceStats(name);
    // One that has changed meanwhile may not be the one that was copied.
    if (!source || changedSince(source, this.began)) this.inodes.delete(name);
    else this.inodes.set(name, `${source.ino} ${this.copyStats(name)?.ino}`);

    for (const entry of entriesOf(this.pathIn("copy", name))) {
      await this.yieldIfDue();
      await this.reportCopied(below(name, entry.name), entry);
    }
  }

  /** Makes a folder of the copy writable until the pass ends. False if it is no folder on both sides. */
  private open(folder: string): boolean {
    const source = this.sourceStats(folder);
    if (!source?.isDirectory() || !this.copyStats(folder)?.isDirectory()) return false;
    fs.chmodSync(this.pathIn("copy", folder), source.mode | 0o700);
    this.opened.set(folder, source);
    return true;
  }

  private close(folder: string, source: fs.Stats): void {
    const path = this.pathIn("copy", folder);
    setTimes(path, source);
    fs.chmodSync(path, source.mode);
  }

  private pathIn(side: Side, name: string): Buffer {
    return onDisk(this.mirror[side], name);
  }

  private namesIn(side: Side, folder: string): Set<string> {
    const names = entriesOf(this.pathIn(side, folder)).map(({ name }) => below(folder, name));
    return new Set(names.filter((name) => !this.rules.skipped.has(name)));
  }

  /** Undefined for what cannot be copied, such as a socket. */
  private sourceStats(name: string): fs.Stats | undefined {
    const statsOf = this.rules.followed.has(name) ? fs.statSync : fs.lstatSync;
    const stats = unlessUnreadable(() => statsOf(this.pathIn("source", name)));
    return stats?.isFile() || stats?.isDirectory() || stats?.isSymbolicLink() ? stats : undefined;
  }

  private copyStats(name: string): fs.Stats | undefined {
    return unlessUnreadable(() => fs.lstatSync(this.pathIn("copy", name)));
  }

  private async yieldIfDue(): Promise<void> {
    if (performance.now() < this.sliceEnd) return;
    await nextTick();
    this.rules.signal?.throwIfAborted();
    this.sliceEnd = performance.now() + SLICE_MS;
  }
}
