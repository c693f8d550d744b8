// One pi at a time changes a working tree or a branch. The lock is a link that names its owner, so it is made
// in one step, and one that a crash left is known for what it is.

import { lstatSync, lutimesSync, readlinkSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { namesIn, workspacesDir } from "../config/paths.ts";
import { isGone, ownName, stateOf } from "../store/owner.ts";
import { formatDuration } from "../text/format.ts";
import { Failure } from "../util/errors.ts";

const POLL_MS = 50;
/** The holder touches its lock this often, as a sign of life for those who cannot see its process. */
const HEARTBEAT_MS = 2000;
/** Longer than the minute for which NFS may cache a file's times. */
const MAX_SILENCE_MS = 90_000;

function ownerOf(lock: string): string | undefined {
  try {
    return readlinkSync(lock);
  } catch {
    return undefined;
  }
}

function tryToTake(lock: string): boolean {
  try {
    symlinkSync(ownName(), lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}

const isAbandoned = (owner: string | undefined): boolean => owner !== undefined && isGone(owner);

function touch(lock: string): void {
  try {
    lutimesSync(lock, new Date(), new Date());
  } catch {
    // A waiter that misses the heartbeat gives up, which harms nothing.
  }
}

/** Returns a function that tells how long the lock has been untouched. Only our own clock is trusted. */
function silenceTimer(lock: string): () => number {
  let lastTouch: number | undefined;
  let noticedAt = performance.now();
  return () => {
    const touchedAt = lstatSync(lock, { throwIfNoEntry: false })?.mtimeMs;
    if (touchedAt !== lastTouch) {
      lastTouch = touchedAt;
      noticedAt = performance.now();
    }
    return performance.now() - noticedAt;
  };
}

/** The lock is not broken, because its owner may only be suspended, in the middle of a landing. */
function silentOwnerError(root: string, lock: string): Error {
  return new Failure(
    "ERR_DELEGATE_STORE",
    `${root} is locked by a pi on another machine or in another container, which has shown no sign of life for ${formatDuration(MAX_SILENCE_MS)}. If that pi has ended, check the tree for a half-applied change, delete ${lock}, and apply again`,
  );
}

/** Call only once what their owners left half done is mended. */
export function removeAbandonedLocks(): void {
  for (const name of namesIn(workspacesDir()).filter((entry) => entry.startsWith("lock-"))) {
    const lock = join(workspacesDir(), name);
    if (isAbandoned(ownerOf(lock))) rmSync(lock, { force: true });
  }
}

interface LockOptions {
  /** Tells apart several locks on one folder, as each branch of a repository has its own. */
  suffix?: string;
  signal?: AbortSignal;
  /** Must mend the landing of a dead pi that holds the lock, and remove that lock. */
  afterCrash(): Promise<unknown>;
}

export async function withTreeLock<Result>(
  root: string,
  { suffix = "", signal, afterCrash }: LockOptions,
  work: () => Promise<Result>,
): Promise<Result> {
  const { dev, ino } = statSync(root);
  const lock = join(workspacesDir(), `lock-${dev}-${ino}${suffix}`);

  const silenceMs = silenceTimer(lock);
  while (!tryToTake(lock)) {
    const owner = ownerOf(lock);
    const state = owner && stateOf(owner);
    if (state === "unseen" && silenceMs() > MAX_SILENCE_MS) throw silentOwnerError(root, lock);
    if (state === "gone") await afterCrash();
    else await sleep(POLL_MS, undefined, { signal });
  }

  const heartbeat = setInterval(touch, HEARTBEAT_MS, lock).unref();
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    // The user may have deleted the lock while this pi was suspended, and another may hold it now.
    if (ownerOf(lock) === ownName()) rmSync(lock, { force: true });
  }
}
