// Work on whole folders, done by the system's own programs: they are many times faster than Node's.

import { randomUUID } from "node:crypto";
import {
  type Dirent,
  lstatSync,
  lutimesSync,
  type PathLike,
  readdirSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { onDisk, shownName, splitNames } from "../git/git.ts";
import { system, systemProgram } from "../process/system.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { debug } from "../util/debug.ts";
import { Failure } from "../util/errors.ts";

/** BSD's `find` may compare only whole seconds. */
const BSD_FIND_PRECISION_MS = 1000;
/** To look at this many entries takes less time than to start `find`. */
const SMALL_FOLDER_ENTRIES = 500;

const ON_A_MAC = { cp: "/bin/cp", find: "/usr/bin/find" };

/** A live folder always has files that vanish, and may have some that are closed to the user. */
const UNREADABLE =
  /Permission denied|Operation not permitted|No such file|Not a directory|is a socket/;

async function runOnReadable(
  program: keyof typeof ON_A_MAC,
  args: string[],
  options: { cwd: string; writesTo?: string; signal?: AbortSignal },
): Promise<{ output: string; isWhole: boolean }> {
  debug("%s in %s", program, options.cwd);
  // Homebrew can put GNU's programs first in PATH, and their flags differ.
  const path = system().hasApplePrograms ? systemProgram(ON_A_MAC[program]) : program;
  const result = await execa(path, args, {
    cwd: options.cwd,
    cancelSignal: options.signal,
    env: { LC_ALL: "C" },
    stdin: "ignore",
    encoding: "latin1",
    stripFinalNewline: false,
    maxBuffer: Number.POSITIVE_INFINITY,
    reject: false,
  });
  options.signal?.throwIfAborted();
  const { stdout, stderr, failed, shortMessage } = result;
  if (!failed) return { output: stdout, isWhole: true };

  const complaints = (stderr || (shortMessage ?? "")).trim().split("\n");
  // GNU's cp says that it cannot create a file, and BSD's only names it.
  const isAboutWriting = (line: string): boolean =>
    line.includes("cannot create") || shownName(line).startsWith(`cp: ${options.writesTo}/`);
  const serious = complaints.find((line) => !UNREADABLE.test(line) || isAboutWriting(line));
  if (serious === undefined) return { output: stdout, isWhole: false };
  const message = `${program} failed: ${oneLine(shownName(serious), 400)}`;
  throw new Failure("ERR_DELEGATE_DISK", message, { cause: result });
}

/** Copies files and folders into a folder, with their times, modes and links. False if some could not be read. */
export async function copyAll(
  paths: string[],
  into: string,
  signal?: AbortSignal,
): Promise<boolean> {
  const options = { cwd: "/", writesTo: into, signal };
  const copy = async (flags: string): Promise<boolean> =>
    (await runOnReadable("cp", [flags, ...paths, into], options)).isWhole;
  // GNU's cp clones wherever the disk can. A Mac's needs `-c`, which older ones refuse between two disks.
  return system().hasApplePrograms ? copy("-ac").catch(() => copy("-af")) : copy("-a");
}

export function unlessUnreadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (["ENOENT", "ENOTDIR", "EACCES", "EPERM", "ELOOP"].includes(code)) return undefined;
    throw error;
  }
}

/** Numbers keep the fraction of a millisecond that a `Date` would lose. */
export function setTimes(
  path: PathLike,
  { atimeMs, mtimeMs }: Pick<Stats, "atimeMs" | "mtimeMs">,
): void {
  lutimesSync(path, atimeMs / 1000, mtimeMs / 1000);
}

export interface ChangeSearch {
  since: number;
  /** A folder of our own, for the file that carries the time to `find`. */
  scratch: string;
  /** Raw names, like the result. */
  skipped: Iterable<string>;
  /** Links that are searched as their targets. */
  followed?: Iterable<string>;
  signal?: AbortSignal;
}

export const below = (folder: string, entry: string): string =>
  folder ? `${folder}/${entry}` : entry;

export function entriesOf(folder: Buffer): Dirent[] {
  const options = { encoding: "latin1", withFileTypes: true } as const;
  return unlessUnreadable(() => readdirSync(folder, options)) ?? [];
}

/** What was made, changed or renamed below a folder. It goes by ctime, which no program can set back. */
export async function findChanged(folder: string, search: ChangeSearch): Promise<string[]> {
  const candidates = await candidatesIn(folder, search);
  const followed = new Set(search.followed);
  return candidates.filter((name) => {
    const statsOf = followed.has(name) ? statSync : lstatSync;
    const stats = unlessUnreadable(() => statsOf(onDisk(folder, name)));
    return !stats || stats.ctimeMs > search.since;
  });
}

async function candidatesIn(folder: string, search: ChangeSearch): Promise<string[]> {
  const first = namesBelow(folder, search, SMALL_FOLDER_ENTRIES);
  if (first.length < SMALL_FOLDER_ENTRIES) return first;
  return runFind(folder, search).catch((error) => {
    // busybox's `find`, as on Alpine, cannot search by ctime.
    if (!messageOf(error).includes("unrecognized: -cnewer")) throw error;
    return namesBelow(folder, search, Number.POSITIVE_INFINITY);
  });
}

function namesBelow(folder: string, search: ChangeSearch, most: number): string[] {
  const [skipped, followed] = [new Set(search.skipped), new Set(search.followed)];
  const [names, folders] = [[""], [""]];
  for (const holder of folders) {
    for (const entry of entriesOf(onDisk(folder, holder))) {
      const name = below(holder, entry.name);
      if (skipped.has(name)) continue;
      if (names.push(name) === most) return names;
      if (entry.isDirectory() || followed.has(name)) folders.push(name);
    }
  }
  return names;
}

async function runFind(folder: string, search: ChangeSearch): Promise<string[]> {
  const { scratch, skipped, followed = [], signal } = search;
  const since = search.since - (system().hasApplePrograms ? BSD_FIND_PRECISION_MS : 0);
  const marker = join(scratch, `since-${randomUUID()}`);
  writeFileSync(marker, "");
  setTimes(marker, { atimeMs: since, mtimeMs: since });

  const pathOf = (name: string): string => `./${shownName(name)}`;
  const pruned = [...skipped].flatMap((name) => [
    ...["-path", pathOf(name).replace(/[*?[\\]/g, "\\$&")],
    ...["-prune", "-o"],
  ]);
  const args = [
    ...["-H", ".", ...[...followed].map(pathOf)],
    ...pruned,
    ...["-cnewer", marker, "-print0"],
  ];
  try {
    const { output } = await runOnReadable("find", args, { cwd: folder, signal });
    return splitNames(output).map((path) => path.slice("./".length));
  } finally {
    rmSync(marker, { force: true });
  }
}

/** Only for folders of our own. It removes links, and never follows one. */
export async function removeFolder(folder: string | Buffer): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
  // Some build tools make folders that are closed even to their owner.
  await remove().catch(() =>
    execa("chmod", ["-R", "u+rwX", String(folder)], { reject: false }).then(remove),
  );
}

/** The same for a folder with many files. */
export async function removeLargeFolder(folder: string): Promise<void> {
  await execa("rm", ["-rf", "--", folder], { reject: false });
  await removeFolder(folder);
}
