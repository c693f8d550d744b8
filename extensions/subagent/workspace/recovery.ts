// What a pi that crashed left in its workspaces: half a landing, and work that is not stored yet.

import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn, workspacesDir } from "../config/paths.ts";
import { isAbandonedWorkspace, ownName } from "../store/owner.ts";
import { messageOf } from "../text/format.ts";
import { Checkout, type Unsaved, unsavedWorkIn } from "./checkout.ts";
import { removeFolder } from "./folders.ts";
import { saveSideWork } from "./history.ts";
import { finishLanding } from "./landing.ts";
import { removeAbandonedLocks } from "./lock.ts";
import { fold, saveChangeSet, unmergedName } from "./shelf.ts";
import { Vault } from "./vault.ts";

/** It is short, because a checkout's path ends up in shebangs and socket paths, which have limits. */
export function newWorkspaceName(): string {
  const name = `${ownName()}_${randomBytes(2).toString("hex")}`;
  return existsSync(join(workspacesDir(), name)) ? newWorkspaceName() : name;
}

function unsavedCheckoutsIn(vault: Vault): [Checkout, Unsaved][] {
  return namesIn(vault.dir)
    .filter((name) => name.startsWith("checkout-"))
    .flatMap((name) => {
      const dir = join(vault.dir, name);
      const unsaved = unsavedWorkIn(dir);
      return unsaved ? [[new Checkout(vault, dir, unsaved), unsaved]] : [];
    });
}

/** Whether removing this vault would lose something. */
export function holdsUnsavedWork(vault: Vault): boolean {
  return existsSync(join(vault.dir, "landing")) || unsavedCheckoutsIn(vault).length > 0;
}

async function saveWork(
  vault: Vault,
  checkout: Checkout,
  unsaved: Unsaved,
): Promise<string | undefined> {
  rmSync(join(checkout.dir, "index.lock"), { force: true });
  const { name, root, base, builtOn, earlier, hasMarkers } = unsaved;
  const { tree: result } = await checkout.captureWork(unsaved);
  // With markers, the set that was stored before they were put in is the one to apply.
  const [shelvedAs, place] = hasMarkers
    ? [unmergedName(name), "folded" as const]
    : [name, "kept" as const];
  await saveChangeSet(vault, { root, base, result, builtOn }, shelvedAs, place);
  if (earlier && !hasMarkers) fold(earlier, name);
  const sideWork = await saveSideWork(checkout, name);
  checkout.unsaved = undefined;

  const news = [
    base !== result && `Its changes are kept: /subagents diff ${name}`,
    sideWork,
  ].filter(Boolean);
  if (news.length === 0) return undefined;
  return [`pi ended while ${name} was at work in ${root}.`, ...news].join("\n");
}

async function mend(dir: string): Promise<string[]> {
  const vault = new Vault(dir);
  const news = [await finishLanding(vault)];
  for (const [checkout, unsaved] of unsavedCheckoutsIn(vault))
    news.push(await saveWork(vault, checkout, unsaved));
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
