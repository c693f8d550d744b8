// Moves a branch and stores the sets that land with it, both or neither. A journal says how far it
// got, by its name: after `moving` only the branch knows, and `landed` is finished.

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../config/paths.ts";
import { type BranchMove, isOnBranch, moveBranch, refOf } from "../git/branches.ts";
import type { ShadowRepository } from "../git/shadow-repository.ts";
import { listSome } from "../text/format.ts";
import { prepareFolder, storeWritten, writeChangeSet } from "./change-store.ts";
import type { Landing } from "./landing.ts";

const FOLDER_PREFIX = "landing-";

interface Journal extends BranchMove {
  commonDir: string;
  names: string[];
  state: Landing["state"];
}

export interface BranchLanding extends Omit<Landing, "from" | "to"> {
  /** Its commits exist already. */
  move: BranchMove;
  commonDir: string;
  /** For the git that moves the branch. */
  options: string[];
  /** The last look at the branch before it moves. It throws to call the landing off. */
  beforeMove(): Promise<void>;
}

/** The caller holds the branch's lock. */
export async function landOnBranch(
  shadow: ShadowRepository,
  landing: BranchLanding,
): Promise<void> {
  const { move, commonDir, steps, state, signal } = landing;
  const dir = join(shadow.dir, FOLDER_PREFIX + randomUUID());
  const names = steps.map(({ name }) => name);
  const journal: Journal = { ...move, commonDir, names, state };

  try {
    mkdirSync(dir, { recursive: true });
    prepareFolder(state);
    for (const { name, draft } of steps) await writeChangeSet(shadow, draft, name, join(dir, name));
    writeFileSync(join(dir, "journal"), JSON.stringify(journal));
    await landing.beforeMove();

    signal?.throwIfAborted();
    renameSync(join(dir, "journal"), join(dir, "moving"));
    moveBranch(move, `${state} ${listSome(names, 3)}`, landing.options);
  } catch (error) {
    rmSync(dir, { recursive: true, force: true });
    throw error;
  }

  landing.onLanded?.();
  renameSync(join(dir, "moving"), join(dir, "landed"));
  storeSets(journal, dir);
  rmSync(dir, { recursive: true, force: true });
}

function storeSets({ names, state }: Journal, dir: string): void {
  for (const name of names) storeWritten(join(dir, name), name, state);
}

/** A git that was killed along with pi leaves its lock, which would block the branch for good. */
function removeOwnLock({ commonDir, branch, to }: Journal): void {
  const lock = join(commonDir, `${refOf(branch)}.lock`);
  if (existsSync(lock) && to.startsWith(readFileSync(lock, "latin1").trim()))
    rmSync(lock, { force: true });
}

async function finish(dir: string): Promise<string | undefined> {
  const phase = ["moving", "landed"].find((name) => existsSync(join(dir, name)));
  if (!phase) return undefined;
  const journal: Journal = JSON.parse(readFileSync(join(dir, phase), "utf8"));
  const { root, branch, to, names, state } = journal;

  if (phase === "moving") removeOwnLock(journal);
  // git fails if the commit has been collected, as one that is on no branch may be.
  const hasLanded = phase === "landed" || (await isOnBranch(root, branch, to).catch(() => false));
  if (hasLanded) storeSets(journal, dir);
  rmSync(join(dir, phase));

  const what = `pi ended while it ${state === "applied" ? "applied" : "undid"} the changes of ${listSome(names, 20)} on the branch ${branch} in ${root}.`;
  return hasLanded
    ? `${what} That is now complete.`
    : `${what} The branch is as it was before, and nothing is lost.`;
}

/** Brings the landings that a crash cut short to their end. Returns what to say. */
export async function finishBranchLandings(shadow: ShadowRepository): Promise<string[]> {
  const folders = namesIn(shadow.dir).filter((name) => name.startsWith(FOLDER_PREFIX));
  const news = await Promise.all(folders.map((name) => finish(join(shadow.dir, name))));
  return news.filter((text) => text !== undefined);
}
