// Puts prepared files into the user's tree, by moving them alone, so that it can always be taken back.

import { createHash, randomUUID } from "node:crypto";
import {
  chmodSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  unlinkSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { isFolder, isWithin } from "../config/paths.ts";
import { onDisk, shownName } from "../git/git.ts";
import { foldersAbove, type Repository } from "../git/repository.ts";
import { type FileChange, objectOf, type Version } from "../git/shadow-repository.ts";
import { type Respelling, respellFolders, Survey, statsOf } from "../git/spelling.ts";
import { listSome } from "../text/format.ts";
import { chunksOf } from "../util/chunks.ts";
import { Failure } from "../util/errors.ts";

const LINK = "120000";
const EXECUTABLE = "100755";

export interface Swap {
  root: string;
  /** On the tree's own disk. `new/` has the files to put in, and `old/` gets those that they replace. */
  stage: string;
  files: FileChange[];
  /** Folders that the disk spells otherwise than the new files do. Older journals have none. */
  respellings?: Respelling[];
}

export class Conflict extends Failure {
  constructor(readonly files: string[]) {
    super("ERR_DELEGATE_CONFLICT", `conflict in ${listSome(files.map(shownName), 20)}`);
  }
}

function isSameFile(one: Buffer, other: Buffer): boolean {
  const inode = statsOf(one)?.ino;
  return inode !== undefined && inode === statsOf(other)?.ino;
}

function holds(path: Buffer, version: Version): boolean {
  const stats = statsOf(path);
  if (!stats || !version) return !stats && !version;
  if (version.startsWith(LINK) ? !stats.isSymbolicLink() : !stats.isFile()) return false;

  const link = stats.isFile() ? undefined : readlinkSync(path, "buffer");
  const object = objectOf(version);
  const hash = createHash(object.length === 40 ? "sha1" : "sha256");
  hash.update(`blob ${link?.length ?? stats.size}\0`);
  for (const chunk of link ? [link] : chunksOf(path)) hash.update(chunk);
  return hash.digest("hex") === object;
}

/** Never through a link or over a file, which git would not have seen if it is ignored. */
function makeFoldersFor(root: string, name: string): void {
  for (const folder of foldersAbove(name)) {
    const path = onDisk(root, folder.slice(0, -1));
    const stats = statsOf(path);
    if (!stats) mkdirSync(path);
    else if (!stats.isDirectory()) throw new Conflict([name]);
  }
}

function removeEmptyFoldersAbove(root: string, name: string): void {
  try {
    for (const folder of foldersAbove(name).reverse()) {
      // pi could not go on without its own folder.
      if (isWithin(join(root, shownName(folder)), process.cwd())) return;
      rmdirSync(onDisk(root, folder));
    }
  } catch {
    // The first folder that is not empty ends the climb.
  }
}

/** git knows only whether a file is executable. A private one must stay private. */
function keepPermissions(old: Buffer, fresh: Buffer, { before, after }: FileChange): void {
  if (!before || !after || before.startsWith(LINK) || after.startsWith(LINK)) return;
  const mode = Number(lstatSync(old).mode) & 0o777;
  const staysAsItIs = before.startsWith(EXECUTABLE) === after.startsWith(EXECUTABLE);
  const flipped = after.startsWith(EXECUTABLE) ? mode | ((mode & 0o444) >> 2) : mode & ~0o111;
  chmodSync(fresh, staysAsItIs ? mode : flipped);
}

const oldCopy = ({ stage }: Swap, index: number): Buffer => onDisk(stage, `old/${index}`);

/** Unlike a rename, a hard link never replaces a file that somebody has just made. */
function putIn(fresh: Buffer, target: Buffer, name: string): void {
  try {
    // Some systems would link to what a symbolic link leads to.
    if (lstatSync(fresh).isFile()) linkSync(fresh, target);
  } catch {
    // The name is taken, or this disk has no hard links.
  }

  if (isSameFile(fresh, target)) unlinkSync(fresh);
  else if (statsOf(target)) throw new Conflict([name]);
  else renameSync(fresh, target);
}

/** Throws at the first file that is not as expected, with the swap half done. */
export function swapIn(swap: Swap): void {
  const { root, stage, files, respellings = [] } = swap;
  // Somebody may have changed the case of a name since the snapshot.
  const survey = new Survey(root);
  const renamed = files.find(({ name, before }) => before && survey.spell(name) !== name);
  if (renamed) throw new Conflict([renamed.name]);

  mkdirSync(join(stage, "old"), { recursive: true });
  respellFolders(
    root,
    respellings.map(({ to }) => to),
  );
  const removalsFirst = [...files.entries()].sort(
    ([, a], [, b]) => Number(Boolean(a.after)) - Number(Boolean(b.after)),
  );

  for (const [index, change] of removalsFirst) {
    const { name, before, after } = change;
    const target = onDisk(root, name);
    if (after) makeFoldersFor(root, name);
    // Somebody may have saved it since the snapshot.
    if (!holds(target, before)) throw new Conflict([name]);

    const fresh = onDisk(stage, `new/${name}`);
    keepPermissions(target, fresh, change);
    if (before) renameSync(target, oldCopy(swap, index));
    if (after) putIn(fresh, target, name);
    else removeEmptyFoldersAbove(root, name);
  }

  // An editor may have had one open, and written to it on its way out.
  for (const [index, { name, before }] of files.entries()) {
    if (before && !holds(oldCopy(swap, index), before)) throw new Conflict([name]);
  }
}

/** Takes back a swap from any point. Returns the files that somebody has changed since, which stay. */
export function swapBack(swap: Swap): string[] {
  const { root, stage, files, respellings = [] } = swap;
  const changedSince: string[] = [];

  for (const [index, { name, before, after }] of files.entries()) {
    const [fresh, target] = [onDisk(stage, `new/${name}`), onDisk(root, name)];
    if (isSameFile(fresh, target)) unlinkSync(fresh);
    const wasPutIn = after && !statsOf(fresh) && (!before || statsOf(oldCopy(swap, index)));

    if (wasPutIn && holds(target, after)) renameSync(target, fresh);
    else if (wasPutIn && statsOf(target)) changedSince.push(name);
    if (!before) removeEmptyFoldersAbove(root, name);
  }

  for (const [index, { name }] of files.entries()) {
    if (!statsOf(oldCopy(swap, index))) continue;
    if (statsOf(onDisk(root, name))) {
      changedSince.push(name);
      continue;
    }
    makeFoldersFor(root, name);
    renameSync(oldCopy(swap, index), onDisk(root, name));
  }

  respellFolders(
    root,
    respellings.map(({ from }) => from),
  );
  return [...new Set(changedSince)];
}

/** A folder on the tree's own disk that git does not list. */
export function newStage({ root }: Repository): string {
  const parent = isFolder(join(root, ".git")) ? join(root, ".git") : root;
  return join(parent, `.pi-delegate-${randomUUID()}`);
}

export async function removeStage(stage: string): Promise<void> {
  if (/^\.pi-delegate-[\da-f-]{36}$/.test(basename(stage)))
    await rm(stage, { recursive: true, force: true });
}
