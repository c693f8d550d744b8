// A private copy of the working tree, and how to read back what was done to it.

import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onDisk, shownName, splitNames } from "../git/git.ts";
import { coveredBy, listFiles } from "../git/repository.ts";
import type { FileChange, ShadowRepository, Tracked, Tree } from "../git/shadow-repository.ts";
import { storeFiles } from "../git/snapshot.ts";
import type { Conditions } from "../protocol/conditions.ts";
import { Failure } from "../util/errors.ts";
import { removeLargeFolder, unlessUnreadable } from "./folders.ts";
import { type Drift, findDrift } from "./git/drift.ts";
import { CLOCK_TICK_MS } from "./mirror.ts";
import { Relocation, readText } from "./relocation.ts";

const SECOND_MS = 1000;

/** Written before a child may work in the checkout, and removed once its work is in the change store. */
export interface Unsaved {
  name: string;
  root: string;
  /** Where the child saw the checkout. Recovery moves it. */
  folder?: string;
  base: Tree;
  /** What the checkout held when the child was handed it. */
  start?: Tree;
  builtOn: string[];
  conditions?: Conditions;
  /** Set if its changes are to land on a branch. */
  commit?: { branch: string; message: string };
  /** The kept set of its last round, which these changes include. */
  earlier?: string;
  /** Files and folders that are no part of its changes: the user's ignored ones, and what `setup` made. */
  excluded: string[];
  /** It was handed conflict markers. */
  hasMarkers: boolean;
}

const unsavedFileIn = (dir: string): string => join(dir, "unsaved.json");
/** The same once its files are stored. Its side work is saved only when the run ends. */
const savedFileIn = (dir: string): string => join(dir, "saved.json");

export const unsavedWorkIn = (dir: string): Unsaved | undefined => workIn(unsavedFileIn(dir));
export const savedWorkIn = (dir: string): Unsaved | undefined => workIn(savedFileIn(dir));

export function forgetSavedWork(dir: string): void {
  fs.rmSync(savedFileIn(dir), { force: true });
}

function workIn(file: string): Unsaved | undefined {
  if (!fs.existsSync(file)) return undefined;
  // An earlier release stored `excluded` under the key `lent`.
  const { lent, ...work } = JSON.parse(fs.readFileSync(file, "utf8"));
  return { excluded: lent, ...work };
}

export class Checkout {
  readonly folder: string;
  /** What git would take in here at the last capture. */
  files: string[] = [];
  /** What git ignored in here at the last capture. */
  ignored: string[] = [];
  /** What the user may not read in here, and the last capture left as it was. */
  unreadable: string[] = [];
  private readonly tracked: Tracked;
  private readonly wayBack: Relocation;
  /** The files as they are here, and as they would be in the project. */
  private held: { here: Tree; inProject: Tree } | undefined;
  private builtAt = 0;

  constructor(
    protected readonly shadow: ShadowRepository,
    readonly dir: string,
    { root, folder: seenAt }: Pick<Unsaved, "root" | "folder">,
  ) {
    // A crashed pi of an earlier release has left its files in `tree`.
    this.folder = fs.existsSync(join(dir, "tree")) ? join(dir, "tree") : join(dir, "fs", root);
    this.tracked = { folder: this.folder, index: join(dir, "index") };
    this.wayBack = new Relocation([seenAt ?? this.folder], root);
  }

  set unsaved(work: Unsaved | undefined) {
    const file = unsavedFileIn(this.dir);
    if (!work) {
      if (fs.existsSync(file)) fs.renameSync(file, savedFileIn(this.dir));
      return;
    }
    fs.writeFileSync(`${file}.new`, JSON.stringify(work));
    fs.renameSync(`${file}.new`, file);
  }

  /** A command may have built something from the files at this time. */
  noteBuild(time = Date.now()): void {
    this.builtAt = Math.max(this.builtAt, time);
  }

  /** Changes the files of the tree, and leaves all others. Call it after a capture. */
  async show(tree: Tree, signal?: AbortSignal): Promise<void> {
    const { shadow, held } = this;
    if (tree === held?.inProject) return;
    const here =
      !held || held.here === held.inProject
        ? tree
        : await shadow.withChanges(held.here, await shadow.compare(held.inProject, tree));
    await this.leaveSecondOfBuild();
    await shadow.show(this.tracked, here, signal);
    this.held = { here, inProject: tree };
  }

  /** The files as they would land. `base` is any earlier capture. */
  async capture({ excluded, base }: Pick<Unsaved, "excluded" | "base">): Promise<Tree> {
    const isExcluded = coveredBy(excluded);
    this.files = (await this.listFiles()).filter((name) => !isExcluded(name));
    const files = async (known: string[]): Promise<string[]> => [...known, ...this.files];
    const { tree, unreadable } = await storeFiles(this.shadow, this.tracked, { files });
    this.unreadable = unreadable;
    const changed = (await this.shadow.compare(base, tree)).map(({ name }) => name);
    return this.hold(tree, changed);
  }

  /** What a child has left, without what git did to the files if the child left its commit. */
  async captureWork(work: Unsaved): Promise<{ tree: Tree; drift?: Drift }> {
    const result = await this.capture(work);
    const { base, start } = work;
    const drift = start ? await findDrift(this.shadow, this, { base, start, result }) : undefined;
    return { tree: drift?.result ?? result, drift };
  }

  /** The files that git would take, and that no capture has. */
  async newFiles(): Promise<string[]> {
    const known = new Set(splitNames(await this.shadow.git(["ls-files", "-z"], this.tracked)));
    return (await this.listFiles()).filter((name) => !known.has(name));
  }

  /** A text file's content, or where a link leads. For `sought`, see `readText`. */
  textOf(name: string, sought?: readonly string[]): string | undefined {
    const path = onDisk(this.folder, name);
    return unlessUnreadable(() => {
      const stats = fs.lstatSync(path);
      if (stats.isSymbolicLink()) return fs.readlinkSync(path, "latin1");
      return stats.isFile() ? readText(path, sought) : undefined;
    });
  }

  remove(): Promise<void> {
    return removeLargeFolder(this.dir);
  }

  protected get isCaptured(): boolean {
    return this.held !== undefined;
  }

  /** Captures these files and no others. Only the `relocated` ones can hold the checkout's path. */
  protected async captureOnly(names: string[], relocated: string[]): Promise<Tree> {
    const { tree } = await storeFiles(this.shadow, this.tracked, { files: async () => names });
    return this.hold(tree, relocated);
  }

  /** A Mac's make and Python's bytecode know only whole seconds, and would miss a change in that one. */
  private async leaveSecondOfBuild(): Promise<void> {
    const nextSecond = (Math.floor(this.builtAt / SECOND_MS) + 1) * SECOND_MS;
    // The clock may have been set back since.
    const waitMs = Math.min(nextSecond - Date.now(), SECOND_MS) + CLOCK_TICK_MS;
    if (waitMs > 0) await sleep(waitMs);
  }

  /** The checkout's path means nothing once it is gone, so what lands names the project's instead. */
  private async hold(here: Tree, suspects: string[]): Promise<Tree> {
    const { shadow, wayBack } = this;
    const restored: FileChange[] = [];
    for (const name of suspects) {
      const text = this.textOf(name, wayBack.from);
      if (text === undefined || !wayBack.isNamedIn(text)) continue;

      const input = wayBack.apply(text);
      const object = (await shadow.git(["hash-object", "-w", "--stdin"], { input })).trim();
      restored.push({ name, after: `${modeOf(onDisk(this.folder, name))} ${object}` });
    }
    this.held = { here, inProject: await shadow.withChanges(here, restored) };
    return this.held.inProject;
  }

  /** Its own repository knows the user's ignore rules and what the child added by force, if it still works. */
  private async listFiles(): Promise<string[]> {
    if (!fs.existsSync(this.folder))
      throw new Failure("ERR_DELEGATE_DISK", `its checkout ${this.folder} is gone`);
    const hasRepository = fs.existsSync(join(this.folder, ".git/HEAD"));
    const listing = hasRepository ? await listFiles(this.folder).catch(() => undefined) : undefined;
    if (!listing) return this.newFilesIn([]);

    const { files, ignored, emptySubmodules } = listing;
    this.ignored = ignored;
    // git does not look into a submodule that is not initialised.
    return emptySubmodules.length > 0
      ? [...files, ...(await this.newFilesIn(emptySubmodules))]
      : files;
  }

  private async newFilesIn(folders: string[]): Promise<string[]> {
    const list = ["ls-files", "-z", "--others", "--exclude-standard", "--"];
    return splitNames(await this.shadow.git([...list, ...folders.map(shownName)], this.tracked));
  }
}

function modeOf(path: Buffer): string {
  const stats = fs.lstatSync(path);
  if (stats.isSymbolicLink()) return "120000";
  return stats.mode & 0o100 ? "100755" : "100644";
}
