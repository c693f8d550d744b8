// Work on whole folders, done by the system's own programs: they are many times faster than Node's.

import { randomUUID } from "node:crypto";
import { lutimesSync, type PathLike, rmSync, type Stats, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { shownName, splitNames } from "../git/git.ts";
import { oneLine } from "../text/format.ts";
import { Failure } from "../util/errors.ts";

/** On macOS, only `-c` makes a clone. GNU cp makes one by itself where the disk can. */
const COPY_FLAGS = process.platform === "darwin" ? "-ac" : "-a";

/** A live folder always has files that vanish, and may have some that are closed to the user. */
const UNREADABLE = /Permission denied|Operation not permitted|No such file|Not a directory/;
const UNWRITABLE = /cannot create/;

async function runOnReadable(
  program: string,
  args: string[],
  options: { cwd: string; signal?: AbortSignal },
): Promise<{ output: string; isWhole: boolean }> {
  const result = await execa(program, args, {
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
  const serious = complaints.find((line) => !UNREADABLE.test(line) || UNWRITABLE.test(line));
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
  const args = [COPY_FLAGS, ...paths, into];
  return (await runOnReadable("cp", args, { cwd: "/", signal })).isWhole;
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
  filesOnly?: boolean;
  signal?: AbortSignal;
}

/** What was made, changed or renamed below a folder. It goes by ctime, which no program can set back. */
export async function findChanged(folder: string, search: ChangeSearch): Promise<string[]> {
  const { since, scratch, skipped, followed = [], filesOnly, signal } = search;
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
    ...(filesOnly ? ["!", "-type", "d"] : []),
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
