// Changes the user's tree, all or nothing. A journal says how far it got, by its name:
// `preparing` has not touched the tree, `swapping` is taken back, and `landed` is finished.

import {
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { shownName } from "../git/git.ts";
import { foldersAbove, type Repository } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { respellingsFor } from "../git/spelling.ts";
import { listSome } from "../text/format.ts";
import { Failure } from "../util/errors.ts";
import { type Draft, prepareFolder, storeWritten, writeChangeSet } from "./change-store.ts";
import { newStage, removeStage, type Swap, swapBack, swapIn } from "./swap.ts";

export interface LandedSet {
  name: string;
  /** The set as it really lands, which after a merge differs from how it was made. */
  draft: Draft;
  /** The tree once this set is in, or out. */
  tree: Tree;
}

export interface Landing {
  /** What the tree is now, and what it is to become. */
  from: Tree;
  to: Tree;
  steps: LandedSet[];
  state: "applied" | "undone";
  signal?: AbortSignal;
  /** Called in the same tick as the last look at `signal`, so that no stop can come between. */
  onLanded?(): void;
}

interface Journal extends Swap {
  /** Inside an isolated run, the same path is another folder. */
  rootInode: number;
  names: string[];
  /** The state that its sets go to. Journals that earlier releases left have it under this name. */
  place: Landing["state"];
}

const PHASES = ["preparing", "swapping", "landed"] as const;

const landingDir = (shadow: ShadowRepository): string => join(shadow.dir, "landing");

/** The caller holds the tree's lock. */
export async function land(
  shadow: ShadowRepository,
  repository: Repository,
  landing: Landing,
): Promise<void> {
  const { from, to, steps, state, signal, onLanded } = landing;
  const { root } = repository;
  const dir = landingDir(shadow);
  const files = await shadow.compare(from, to);
  const names = steps.map(({ name }) => name);
  const folders = files.flatMap(({ name, before }) => (before ? [] : foldersAbove(name)));
  const journal: Journal = {
    root,
    rootInode: statSync(root).ino,
    stage: newStage(repository),
    files,
    respellings: respellingsFor(root, folders),
    names,
    place: state,
  };

  try {
    // All that needs room on a disk comes before the first file is touched.
    mkdirSync(dir, { recursive: true });
    writeFileSync(join(dir, "journal"), JSON.stringify(journal));
    renameSync(join(dir, "journal"), join(dir, "preparing"));
    prepareFolder(state);
    mkdirSync(journal.stage, { mode: 0o700 });
    writeFileSync(join(journal.stage, ".gitignore"), "*\n");
    await shadow.extract(files, join(journal.stage, "new"));
    for (const { name, draft } of steps) await writeChangeSet(shadow, draft, name, join(dir, name));

    signal?.throwIfAborted();
    renameSync(join(dir, "preparing"), join(dir, "swapping"));
    swapIn(journal);
    renameSync(join(dir, "swapping"), join(dir, "landed"));
    onLanded?.();
  } finally {
    await finishLanding(shadow);
  }
}

/** Brings a landing to its end from any point. Returns what to say if that point was a crash. */
export async function finishLanding(shadow: ShadowRepository): Promise<string | undefined> {
  const dir = landingDir(shadow);
  const phase = PHASES.find((name) => existsSync(join(dir, name)));
  const journal: Journal | undefined = phase && JSON.parse(readFileSync(join(dir, phase), "utf8"));
  const isSameTree =
    journal && statSync(journal.root, { throwIfNoEntry: false })?.ino === journal.rootInode;
  // Only this journal can take the swap back, so it waits for the tree to return.
  if (journal && !isSameTree && phase === "swapping") {
    throw new Failure(
      "ERR_DELEGATE_STORE",
      `${journal.root} holds half a landing, and is not where it was`,
    );
  }

  const news = journal && isSameTree ? await settle(journal, phase, dir) : undefined;

  rmSync(dir, { recursive: true, force: true });
  return news;
}

async function settle(
  journal: Journal,
  phase: (typeof PHASES)[number] | undefined,
  dir: string,
): Promise<string> {
  const { names, place: state, stage, root } = journal;
  const what = `pi ended while it ${state === "applied" ? "applied" : "undid"} the changes of ${names.join(", ")} in ${root}.`;

  if (phase === "landed") for (const name of names) storeWritten(join(dir, name), name, state);
  const changedSince = phase === "swapping" ? swapBack(journal) : [];
  if (changedSince.length > 0) {
    const files = listSome(changedSince.map(shownName), 20);
    return `${what} That was taken back, except in ${files}, which changed since. What they were before is in ${join(stage, "old")}.`;
  }

  // The journal is set back first, because a half-removed stage would look like a swap that got further.
  if (phase === "swapping") renameSync(join(dir, "swapping"), join(dir, "preparing"));
  await removeStage(stage);
  return phase === "landed"
    ? `${what} That is now complete.`
    : `${what} The tree is as it was before, and the changes are kept.`;
}
