// Runs `setup` and `verify` in a checkout so that they judge the files that would land, and keeps
// track of every reason to doubt that they did.

import { existsSync, lstatSync, readdirSync, unlinkSync } from "node:fs";
import { onDisk, rawName } from "../git/git.ts";
import { coveredBy, foldersAbove } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { folderOf, Survey, statsOf } from "../git/spelling.ts";
import { type Note, note } from "../protocol/notes.ts";
import type { RemoteReport } from "../remote/session.ts";
import { isCache, namesOf, notesOnIgnored, notesOnRealTree } from "./caveats.ts";
import type { PooledCheckout } from "./checkout-pool.ts";
import { setTimes, unlessUnreadable } from "./folders.ts";
import { isManifest } from "./manifests.ts";

/** Runs a command, and says whether it passed. */
export type Judge = () => Promise<boolean>;

/** Each runs the run's commands of that name, if it has any. */
export interface Commands {
  setup?: Judge;
  verify?: Judge;
}

/** A file's own write sets both of its times, but not in the same instant. */
const SAME_WRITE_MS = 50;
/** Any further ignored files that were written count as changed, as reading them holds pi up. */
const MOST_FILES_COMPARED = 2000;

export class Verifier {
  /** The ignored files that the checkout began with, and all that `setup` has made. None of it lands. */
  readonly excluded: string[];
  /** Whether a check has passed in a checkout, with all that this holds beside the tree. */
  private hasPassed = false;
  private remotePass: RemoteReport | undefined;
  /** The tree that `setup` last ran on. Unset if it failed or was stopped, and may have left half an install. */
  private setUpFor: Tree | undefined;
  /** The tree of the last check, and the ignored files that checks have made. */
  private checked: { tree: Tree; output: Set<string> } | undefined;
  private work: { began: number; excluded: string[] } | undefined;
  /** The ignored files and folders that the child, or `setup` for its sake, has changed. */
  private readonly leftBehind = new Set<string>();
  /** The tracked files that a command has changed, and that were put back. */
  private readonly reverted = { setup: new Set<string>(), check: new Set<string>() };
  private readonly newFolders = new Set<string>();
  /** The run in whose checkout the check passed, and the ignored files that had changed only there. */
  private host = { id: "", leftBehind: [] as string[] };
  private notRebuilt: string[] = [];
  /** What the last check saw otherwise than it was copied, by this run's doing or by anyone else's. */
  private changedSinceCopy: string[] = [];

  /** `start` is the user's tree, as the checkout was copied from it. */
  constructor(
    private readonly checkout: PooledCheckout,
    private readonly shadow: ShadowRepository,
    private readonly start: Tree,
  ) {
    this.excluded = [...checkout.copy.listing.ignored];
    this.setUpFor = start;
  }

  /** The checkout holds `tree`, before and after. */
  async setUp(tree: Tree, setup: Judge): Promise<boolean> {
    this.setUpFor = undefined;
    const isReady = await setup();
    this.checkout.noteBuild();
    // They stay for the child and the check, as installed packages that git does not ignore must.
    for (const name of await this.checkout.newFiles()) this.excluded.push(name);
    await this.putBack(tree, this.reverted.setup);
    if (isReady) this.setUpFor = tree;
    return isReady;
  }

  /** Call before anything works in the checkout whose changes the user would expect to get. */
  beginWork(): void {
    this.work = { began: Date.now(), excluded: this.excluded.filter((name) => this.exists(name)) };
  }

  /** Call after that work, and after a capture. */
  async endWork(): Promise<void> {
    const { checkout, work } = this;
    if (!work) return;
    this.work = undefined;

    const ignored = new Set([...checkout.ignored, ...this.excluded]);
    const removed = work.excluded.filter((name) => !this.exists(name));
    const ignoredHolderOf = (name: string): string | undefined =>
      [...foldersAbove(name), name].find((part) => ignored.has(part));
    const { files, newFolders } = await checkout.copy.changedSince(work.began);
    let compared = 0;
    // Tools often write a file again as it was.
    const differs = (name: string): boolean =>
      ++compared > MOST_FILES_COMPARED || !checkout.copy.equalsOriginal(name);
    for (const name of [...files, ...removed]) {
      const holder = ignoredHolderOf(name);
      if (holder === undefined) this.stampAsChanged(name);
      else if (!this.leftBehind.has(holder) && !isCache(checkout, name) && differs(name))
        this.leftBehind.add(holder);
    }

    // The files of a folder that was moved into place keep both of their times.
    const folders = newFolders.filter((name) => !ignoredHolderOf(name));
    const now = { atimeMs: Date.now(), mtimeMs: Date.now() };
    for (const name of checkout.files.filter(coveredBy(folders)))
      unlessUnreadable(() => setTimes(onDisk(checkout.folder, name), now));
    for (const name of folders) this.newFolders.add(name);
  }

  /**
   * Shows another tree after a check. Build tools leave the output of a source that is gone, so that
   * of a rejected change in the same batch would otherwise pass or fail the next check.
   */
  async show(tree: Tree): Promise<void> {
    const { checkout, checked, shadow } = this;
    const changes = checked ? await shadow.compare(checked.tree, tree) : [];
    if (checked && changes.some(({ after }) => !after)) {
      const survey = new Survey(checkout.folder);
      for (const name of checked.output) {
        const path = onDisk(checkout.folder, name);
        if (survey.hasFolder(folderOf(name)) && !statsOf(path)?.isDirectory())
          unlessUnreadable(() => unlinkSync(path));
      }
      this.checked = undefined;
    }
    await checkout.show(tree);
  }

  /** The checkout holds `tree` afterwards. */
  async passes(tree: Tree, { setup, verify }: Commands & { verify: Judge }): Promise<boolean> {
    this.hasPassed = false;
    await this.show(tree);
    const { setUpFor } = this;
    if (setup && (!setUpFor || (await this.changedBetween(setUpFor, tree)).some(isManifest))) {
      this.beginWork();
      const isReady = await this.setUp(tree, setup);
      await this.endWork();
      if (!isReady) return false;
    }

    this.changedSinceCopy = await this.changedBetween(this.start, tree);
    const restore = this.checkout.copy.hardcodedPaths.setAside(this.changedSinceCopy);
    this.reverted.check.clear();
    this.notRebuilt = [];
    const began = Date.now();
    this.hasPassed = await verify();
    const missed = restore();
    await this.putBack(tree, this.reverted.check);

    // The check may need a program that it does not build.
    if (!this.hasPassed && missed.length > 0) {
      this.notRebuilt = missed;
      this.hasPassed = await verify();
      await this.putBack(tree, this.reverted.check);
    }
    await this.noteOutput(tree, began);
    return this.hasPassed;
  }

  /** The checkout had no part in this check. `report` is unset unless it passed. */
  async ranRemotely(tree: Tree, report: RemoteReport | undefined): Promise<void> {
    this.remotePass = report;
    this.changedSinceCopy = await this.changedBetween(this.start, tree);
  }

  /** The checkout holds `tree`, before and after. */
  async lend<Result>(tree: Tree, work: () => Promise<Result>): Promise<Result> {
    await this.show(tree);
    this.beginWork();
    const result = await work();
    await this.putBack(tree, new Set());
    await this.endWork();
    return result;
  }

  /** Its changes have passed as part of a batch, in the checkout of the run `id`. */
  passedIn(host: Verifier, id: string): void {
    this.remotePass = host.remotePass;
    if (this.remotePass) return;
    this.hasPassed = true;
    this.notRebuilt = host.notRebuilt;
    this.reverted.check = new Set(host.reverted.check);
    this.host = {
      id,
      leftBehind: [...host.leftBehind].filter((name) => !this.leftBehind.has(name)),
    };
  }

  /** `changed` are the run's files, and `told` the ignored ones that another note names. */
  notes(commands: readonly string[], changed: string[], told: string[]): Note[] {
    const { checkout, hasPassed, host, notRebuilt, reverted } = this;
    const isTold = coveredBy(told);
    // What `setup` installed for this run's manifest is this run's to mention, wherever it ran.
    const [installed, foreign] = changed.some(isManifest)
      ? [host.leftBehind, []]
      : [[], host.leftBehind];
    const left = [...this.leftBehind, ...installed].filter((name) => !isTold(name));
    const ifAny = (names: Iterable<string>, text: (list: string) => string): Note[] =>
      namesOf(names) ? [note("loss", text(namesOf(names)))] : [];

    const onRealTree = (isInReach: boolean): Note[] =>
      isInReach ? notesOnRealTree(checkout, commands, [...changed, ...this.changedSinceCopy]) : [];
    const onRemotePass = ({ seesProject, written }: RemoteReport): Note[] => [
      ...onRealTree(seesProject),
      ...ifAny(
        written.map(rawName),
        (list) => `The check itself wrote to ${list}. That was thrown away, and does not land.`,
      ),
    ];
    const onPass = (): Note[] => [
      ...onRealTree(!checkout.copy.original.isCovered),
      ...ifAny(
        [...this.newFolders].filter((name) => this.isEmptyHereOnly(name)),
        (list) => `The check passed with the empty ${list}, and an empty folder does not land.`,
      ),
      ...ifAny(
        foreign,
        (list) =>
          `The check ran in the checkout of ${host.id}, with its changes to ${list}, which git ignores and which do not land.`,
      ),
      ...ifAny(
        notRebuilt,
        (list) =>
          `The check may have judged your real tree and not these changes: it does not build ${list}, which has the project's own path compiled in.`,
      ),
      ...ifAny(
        reverted.check,
        (list) => `The check itself changed ${list}. That was thrown away, and does not land.`,
      ),
    ];
    return [
      ...(hasPassed ? onPass() : []),
      ...(this.remotePass ? onRemotePass(this.remotePass) : []),
      ...notesOnIgnored(changed, left, hasPassed),
      ...ifAny(
        reverted.setup,
        (list) => `setup changed ${list}. That was thrown away, and does not land.`,
      ),
    ];
  }

  /** A file that the check only changed, such as a database, may be none that it can make again. */
  private async noteOutput(tree: Tree, began: number): Promise<void> {
    const { checkout } = this;
    const isIgnored = coveredBy(checkout.ignored);
    const { files } = await checkout.copy.changedSince(began);

    const output = this.checked?.output ?? new Set<string>();
    for (const name of files.filter(isIgnored)) {
      const stats = statsOf(onDisk(checkout.folder, name));
      if (!stats || stats.isDirectory()) continue;
      checkout.noteBuild(stats.ctimeMs);
      if (stats.birthtimeMs >= began || isCache(checkout, name)) output.add(name);
    }
    this.checked = { tree, output };
  }

  /** What a command writes is no part of the run's changes. */
  private async putBack(tree: Tree, reverted: Set<string>): Promise<void> {
    const { checkout, shadow, excluded } = this;
    const changes = await shadow.compare(tree, await checkout.capture({ excluded, base: tree }));
    const edits = changes.filter(({ before }) => before);
    for (const { name } of edits) reverted.add(name);
    if (edits.length > 0) checkout.noteBuild();
    await checkout.show(tree);
  }

  /** A file that was moved into place keeps its old time, so a build would pass it over. */
  private stampAsChanged(name: string): void {
    const path = onDisk(this.checkout.folder, name);
    unlessUnreadable(() => {
      const { atimeMs, mtimeMs, ctimeMs } = lstatSync(path);
      if (mtimeMs < ctimeMs - SAME_WRITE_MS) setTimes(path, { atimeMs, mtimeMs: ctimeMs });
    });
  }

  private isEmptyHereOnly(name: string): boolean {
    const { folder, copy } = this.checkout;
    const entries = unlessUnreadable(() => readdirSync(onDisk(folder, name)));
    return entries?.length === 0 && !existsSync(onDisk(copy.original.root, name));
  }

  private exists(name: string): boolean {
    return statsOf(onDisk(this.checkout.folder, name)) !== undefined;
  }

  private async changedBetween(from: Tree, to: Tree): Promise<string[]> {
    return (await this.shadow.compare(from, to)).map(({ name }) => name);
  }
}
