// What a pi that crashed left in its workspaces: half a landing, and work that is not stored yet.

import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Checkout, savedWorkIn, type Unsaved, unsavedWorkIn } from "../checkout/checkout.ts";
import { removeFolder } from "../checkout/folders.ts";
import { saveSideWork } from "../checkout/git/copy-repositories.ts";
import { namesIn, workspacesDir } from "../config/paths.ts";
import { ShadowRepository } from "../git/shadow-repository.ts";
import { finishBranchLandings } from "../landing/branch-landing.ts";
import { fold, saveChangeSet, unmergedName } from "../landing/change-store.ts";
import { finishLanding } from "../landing/landing.ts";
import { removeAbandonedLocks } from "../landing/lock.ts";
import { isAbandonedWorkspace, ownName } from "../store/owner.ts";
import { messageOf } from "../text/format.ts";

/** It is short, because a checkout's path ends up in shebangs and socket paths, which have limits. */
export function newWorkspaceName(): string {
  const name = `${ownName()}_${randomBytes(2).toString("hex")}`;
  return existsSync(join(workspacesDir(), name)) ? newWorkspaceName() : name;
}

function checkoutsIn(shadow: ShadowRepository): string[] {
  return namesIn(shadow.dir)
    .filter((name) => name.startsWith("checkout-"))
    .map((name) => join(shadow.dir, name));
}

/** Whether removing this shadow repository would lose something. */
export function holdsUnsavedWork(shadow: ShadowRepository): boolean {
  const isLanding = namesIn(shadow.dir).some((name) => name.startsWith("landing"));
  return isLanding || checkoutsIn(shadow).some(unsavedWorkIn);
}

/** Resolves to whether there were any. */
async function saveChanges(
  shadow: ShadowRepository,
  checkout: Checkout,
  unsaved: Unsaved,
): Promise<boolean> {
  rmSync(join(checkout.dir, "index.lock"), { force: true });
  const { name, root, base, builtOn, conditions, commit, earlier, hasMarkers } = unsaved;
  const { tree: result } = await checkout.captureWork(unsaved);
  // With markers, the set that was stored before they were put in is the one to apply.
  const [storedAs, state] = hasMarkers
    ? [unmergedName(name), "folded" as const]
    : [name, "kept" as const];
  await saveChangeSet(shadow, { root, base, result, builtOn, conditions, commit }, storedAs, state);
  if (earlier && !hasMarkers) fold(earlier, name);
  return base !== result;
}

async function saveWork(shadow: ShadowRepository, dir: string): Promise<string | undefined> {
  const unsaved = unsavedWorkIn(dir);
  const work = unsaved ?? savedWorkIn(dir);
  if (!work) return undefined;

  const { name, root } = work;
  const checkout = new Checkout(shadow, dir, work);
  const hasChanges = unsaved && (await saveChanges(shadow, checkout, unsaved));
  const sideWork = await saveSideWork(checkout, name);
  checkout.unsaved = undefined;

  const news = [hasChanges && `Its changes are kept: /subagents diff ${name}`, sideWork].filter(
    Boolean,
  );
  if (news.length === 0) return undefined;
  return [`pi ended while ${name} was at work in ${root}.`, ...news].join("\n");
}

async function mend(dir: string): Promise<string[]> {
  const shadow = new ShadowRepository(dir);
  const news = [await finishLanding(shadow), ...(await finishBranchLandings(shadow))];
  for (const checkout of checkoutsIn(shadow)) news.push(await saveWork(shadow, checkout));
  await removeFolder(dir);
  return news.filter((text) => text !== undefined);
}

/** Returns what to tell the user. */
export async function mendCrashes(): Promise<string[]> {
  const news: string[] = [];
  for (const name of namesIn(workspacesDir())) {
    if (!isAbandonedWorkspace(name)) continue;

    const dir = join(workspacesDir(), newWorkspaceName());
    try {
      // Only one of two rivals can win the rename.
      renameSync(join(workspacesDir(), name), dir);
      news.push(...(await mend(dir)));
    } catch (error) {
      if (existsSync(dir))
        news.push(
          `What an earlier pi left in ${dir} could not be put in order, and was left alone: ${messageOf(error)}`,
        );
    }
  }
  removeAbandonedLocks();
  return news;
}
