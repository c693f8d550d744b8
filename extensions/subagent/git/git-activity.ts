// Tells whether the user's git is changing the working tree, as when it switches branch. It holds
// the lock on the index while it writes the files, then replaces the index, and then HEAD.

import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { git, shownName } from "./git.ts";

/** An older lock is more likely that of a commit that waits for its message, or of a git that crashed. */
const LOCK_PATIENCE_MS = 5000;
const POLL_MS = 20;

export interface GitState {
  head: string;
  index: string;
  isLocked: boolean;
}

export class GitActivity {
  constructor(private readonly gitDir: string) {}

  static async in(root: string): Promise<GitActivity> {
    const output = await git(["rev-parse", "--absolute-git-dir"], { cwd: root });
    return new GitActivity(shownName(output).slice(0, -1));
  }

  state(): GitState {
    // The lock comes first, as it turns into the index.
    const isLocked = this.statsOf("index.lock") !== undefined;
    return { isLocked, index: this.stampOf("index"), head: this.stampOf("HEAD") };
  }

  /** Waits a while for a git that is at work. */
  async pause(signal?: AbortSignal): Promise<void> {
    const began = Date.now();
    for (let lock = this.statsOf("index.lock"); lock; lock = this.statsOf("index.lock")) {
      if (Date.now() - Math.min(began, lock.mtimeMs) > LOCK_PATIENCE_MS) return;
      await sleep(POLL_MS);
      signal?.throwIfAborted();
    }
  }

  private statsOf(name: string) {
    return statSync(join(this.gitDir, name), { throwIfNoEntry: false });
  }

  private stampOf(name: string): string {
    const stats = this.statsOf(name);
    return `${stats?.ino} ${stats?.mtimeMs}`;
  }
}
