// Commits that a child left on another branch or in the stash, which its files do not reflect.

import { randomUUID } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { changesDir, namesIn } from "../../config/paths.ts";
import {
  type CheckoutPaths,
  gitInCopy,
  type RepositoryRecord,
  readRecords,
  writeRecords,
} from "./records.ts";
import { openStashes } from "./reflog.ts";

/** A bundle holds only what has a ref, and of the stashes only the newest has one. */
const OLDER_STASHES = "refs/stashes";
const TIPS = ["--branches", "--glob=refs/stas[h]", `--glob=${OLDER_STASHES}`, "--stdin"];

const bundlesIn = ({ dir }: CheckoutPaths): string => join(dir, "side-work");

/** A checkout that an older version left has only a list of commits. */
function recordsOf(checkout: CheckoutPaths): RepositoryRecord[] {
  const list = join(checkout.dir, "known-commits");
  if (!existsSync(list)) return readRecords(checkout);
  const known = readFileSync(list, "latin1").match(/^\w+/gm) ?? [];
  return [{ workTree: "", gitDir: ".git", known }];
}

async function bundle(checkout: CheckoutPaths, record: RepositoryRecord): Promise<void> {
  const gitDir = join(checkout.folder, record.gitDir);
  if (!existsSync(join(gitDir, "logs"))) return;

  const run = (...args: string[]): Promise<string> =>
    gitInCopy(checkout, record, args, {
      input: [...record.known, "HEAD"].map((commit) => `^${commit}\n`).join(""),
    });
  if (!(await run("rev-list", "--max-count=1", ...TIPS).catch(() => ""))) return;

  for (const [index, stash] of openStashes(gitDir).reverse().entries())
    if (index > 0) await run("update-ref", `${OLDER_STASHES}/${index}`, stash);
  mkdirSync(bundlesIn(checkout), { recursive: true });
  const file = join(bundlesIn(checkout), `${Date.now()}-${randomUUID()}`);
  await run("bundle", "create", "--quiet", file, ...TIPS);
}

/** Keeps it beside the checkout, so that it outlives the repositories that hold it now. */
export async function setSideWorkAside(checkout: CheckoutPaths): Promise<void> {
  for (const record of recordsOf(checkout)) await bundle(checkout, record);
}

/** Keeps the next run in this checkout from being handed it. */
export function dropSideWork(checkout: CheckoutPaths): void {
  writeRecords(checkout, []);
  rmSync(bundlesIn(checkout), { recursive: true, force: true });
}

/** For the end of a run. Returns what to say, if there is any. */
export async function saveSideWork(
  checkout: CheckoutPaths,
  name: string,
): Promise<string | undefined> {
  await setSideWorkAside(checkout);
  const folder = join(changesDir(), "bundles");
  const saved = namesIn(bundlesIn(checkout))
    .sort()
    .map((file, index) => {
      const target = join(folder, `${name}${index > 0 ? `-${index + 1}` : ""}.bundle`);
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      copyFileSync(join(bundlesIn(checkout), file), target);
      return target;
    });
  dropSideWork(checkout);

  if (saved.length === 0) return undefined;
  return `It left commits on another branch or in the stash, which are no part of its changes. git can fetch them from ${saved.join(" and ")}`;
}
