// Stored changes. Each set stands alone, so it outlasts its run, its session and a `git gc`.
// Its state is the folder that it lies in, so that one rename changes it, also on a full disk.

import { createHash, randomUUID } from "node:crypto";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, join, relative } from "node:path";
import { z } from "zod";
import { changesDir, configDir, namesIn } from "../config/paths.ts";
import {
  type FileChange,
  objectOf,
  reversed,
  type ShadowRepository,
  type Tree,
} from "../git/shadow-repository.ts";
import { conditionsSchema } from "../protocol/conditions.ts";
import { type Changes, runKey } from "../protocol/result.ts";
import type { RunRecord } from "../store/record.ts";
import { Failure } from "../util/errors.ts";

/** `folded`: a later round took the set up into its own. */
const STATES = ["applied", "undone", "kept", "folded"] as const;
export type ChangeState = (typeof STATES)[number];

/** In a folded set, names the one that took it up. */
const SUCCESSOR_FILE = "folded-into";

const version = z.templateLiteral([z.string(), " ", z.string()]).optional();

/** For changes that land as a commit, and not in the working tree. */
const commitSchema = z.object({
  branch: z.string(),
  message: z.string(),
  /** The commit that put them on the branch. */
  id: z.string().optional(),
});

export type CommitPlan = z.infer<typeof commitSchema>;

const manifestSchema = z.object({
  version: z.literal(2),
  root: z.string(),
  /** The tree that the changes were made in. With it, a merge can follow a file that was moved. */
  base: z.string(),
  files: z.array(z.object({ name: z.string(), before: version, after: version })),
  added: z.int(),
  removed: z.int(),
  /** Sets of the tasks before it, which had not landed when these changes were made on top. */
  builtOn: z.array(z.string()),
  /** Files that another writer may have changed too. */
  contested: z.array(z.string()),
  conditions: conditionsSchema.optional(),
  commit: commitSchema.optional(),
  /** When it was kept, or last landed. An undo leaves this as it is. */
  storedAt: z.number().optional(),
  /** Set if the merge queue landed it: the answer that its run completed with at that moment. */
  answer: z.object({ text: z.string(), isData: z.boolean().optional() }).optional(),
  /** With `answer`: what has to be said beside its `Passed`. */
  caveats: z.array(z.string()).optional(),
});

type Manifest = z.infer<typeof manifestSchema>;

export interface ChangeSet extends Manifest {
  name: string;
  state: ChangeState;
}

export interface Draft
  extends Pick<Manifest, "root" | "base">,
    Partial<
      Pick<
        Manifest,
        "builtOn" | "contested" | "conditions" | "commit" | "storedAt" | "answer" | "caveats"
      >
    > {
  result: Tree;
}

const dirOf = (name: string, state: ChangeState): string => join(changesDir(), state, name);

export const patchPath = ({ name, state }: ChangeSet): string =>
  join(dirOf(name, state), "changes.patch");

/** Run ids repeat from session to session, and their folders do not. The config folder may move. */
export function changeSetName(run: Pick<RunRecord, "round" | "changeSet">, runDir: string): string {
  if (run.changeSet !== undefined) return run.changeSet;
  const folder = relative(configDir(), runDir);
  return `${runKey({ id: basename(runDir), round: run.round })}@${createHash("sha256").update(folder).digest("hex").slice(0, 8)}`;
}

/** Where the work on a conflict is put aside while it holds markers. */
export const unmergedName = (name: string): string => `${name}-unmerged`;

const partsDir = (name: string): string => join(changesDir(), "parts", name);

/** The names of the sets that were split off this one, when only some of its files were applied. */
const partsOf = (name: string): string[] =>
  namesIn(partsDir(name)).flatMap((part) => [...partsOf(part), part]);

/** The name of the round's own set, for that or for any part of it. */
export const wholeOf = (name: string): string => name.replace(/(-part-\d+)+$/, "");

export const runIdOf = (name: string): string => name.replace(/\.\d+@.*$/, "");

export function newPartOf(name: string): string {
  const part = `${name}-part-${partsOf(name).length + 1}`;
  mkdirSync(join(partsDir(name), part), { recursive: true, mode: 0o700 });
  return part;
}

export function findChangeSet(name: string): ChangeSet | undefined {
  const state =
    basename(name) === name && STATES.find((candidate) => existsSync(dirOf(name, candidate)));
  if (!state) return undefined;

  const file = join(dirOf(name, state), "manifest.json");
  try {
    return { ...manifestSchema.parse(JSON.parse(readFileSync(file, "utf8"))), name, state };
  } catch (cause) {
    throw new Failure(
      "ERR_DELEGATE_STORE",
      `${file} is damaged or from a newer pi-delegate, and was left alone.`,
      { cause },
    );
  }
}

/** All that a round has changed: its own set, after any parts that were split off it. */
export function setsOfRound(name: string): ChangeSet[] {
  return [...partsOf(name), name].flatMap((each) => findChangeSet(each) ?? []);
}

function latestFormOf(name: string): ChangeSet | undefined {
  const set = findChangeSet(name);
  if (set?.state !== "folded") return set;
  const file = join(dirOf(name, "folded"), SUCCESSOR_FILE);
  return existsSync(file) ? latestFormOf(readFileSync(file, "utf8")) : undefined;
}

/** The kept sets that hold these changes now, each once. A follow-up may have taken them up. */
export function keptSetsOf(names: string[]): ChangeSet[] {
  const kept = names
    .flatMap((name) => latestFormOf(name) ?? [])
    .filter(({ state }) => state === "kept");
  return [...new Map(kept.map((set) => [set.name, set])).values()];
}

export function keptNames(): string[] {
  return namesIn(join(changesDir(), "kept"));
}

/** Writes the pack and the patch of these changes, and counts their lines. */
async function writeContents(
  shadow: ShadowRepository,
  { base, result }: Draft,
  files: FileChange[],
  dir: string,
): Promise<Pick<Manifest, "added" | "removed">> {
  const objects = files.flatMap(({ before, after }) =>
    [before, after].flatMap((side) => (side ? `${objectOf(side)}\n` : [])),
  );
  const diff = ["diff-tree", "-r", "--find-renames", base, result];
  const [counts] = await Promise.all([
    shadow.git([...diff, "--shortstat"]),
    shadow.git([...diff, "--patch", "--binary"], { outputFile: join(dir, "changes.patch") }),
    shadow.git(["pack-objects", "--quiet", "--stdout"], {
      input: objects.join(""),
      outputFile: join(dir, "objects.pack"),
    }),
  ]);

  const lines = (kind: string): number =>
    Number(new RegExp(`(\\d+) ${kind}`).exec(counts)?.[1] ?? 0);
  return { added: lines("insertion"), removed: lines("deletion") };
}

function copyContents(set: ChangeSet, dir: string): ChangeSet {
  for (const file of ["objects.pack", "changes.patch"])
    copyFileSync(join(dirOf(set.name, set.state), file), join(dir, file));
  return set;
}

let lastStoredAt = 0;

/** Writes a set into a folder, from where `storeWritten` can take it. */
export async function writeChangeSet(
  shadow: ShadowRepository,
  draft: Draft,
  name: string,
  dir: string,
): Promise<void> {
  const { root, base, result, builtOn = [], contested = [], commit, answer, caveats } = draft;
  // The sets of one landing can be written in the same millisecond.
  lastStoredAt = Math.max(Date.now(), lastStoredAt + 1);
  const storedAt = draft.storedAt ?? lastStoredAt;
  const files = await shadow.compare(base, result);
  mkdirSync(dir, { recursive: true, mode: 0o700 });

  // Most changes land just as they were kept.
  const stored = findChangeSet(name);
  const { added, removed } =
    stored && JSON.stringify(stored.files) === JSON.stringify(files)
      ? copyContents(stored, dir)
      : await writeContents(shadow, draft, files, dir);

  // They stay with the set when it is applied or undone.
  const conditions = draft.conditions ?? stored?.conditions;
  const contents = { root, base, files, added, removed, builtOn, contested };
  const manifest: Manifest = {
    version: 2,
    ...contents,
    conditions,
    commit,
    storedAt,
    answer,
    caveats,
  };
  writeFileSync(join(dir, "manifest.json"), JSON.stringify(manifest), { mode: 0o600 });
}

export function prepareFolder(state: ChangeState): void {
  mkdirSync(join(changesDir(), state), { recursive: true, mode: 0o700 });
}

/** Puts a written set in its place, instead of any of that name. Safe to repeat after a crash. */
export function storeWritten(written: string, name: string, state: ChangeState): void {
  if (existsSync(written)) {
    prepareFolder(state);
    rmSync(dirOf(name, state), { recursive: true, force: true });
    renameSync(written, dirOf(name, state));
  }
  for (const other of STATES.filter((candidate) => candidate !== state)) {
    rmSync(dirOf(name, other), { recursive: true, force: true });
  }
}

/** Stores what differs between the two trees. If nothing does, there is no set. */
export async function saveChangeSet(
  shadow: ShadowRepository,
  draft: Draft,
  name: string,
  state: ChangeState,
): Promise<void> {
  if (draft.base === draft.result) {
    rmSync(dirOf(name, state), { recursive: true, force: true });
    return;
  }
  const written = join(shadow.dir, `set-${randomUUID()}`);
  await writeChangeSet(shadow, draft, name, written);
  storeWritten(written, name, state);
}

/** Safe to repeat, and a set that was applied meanwhile stays so. */
export function fold(name: string, into: string): void {
  if (!existsSync(dirOf(name, "kept"))) return;
  writeFileSync(join(dirOf(name, "kept"), SUCCESSOR_FILE), into, { mode: 0o600 });
  storeWritten(dirOf(name, "kept"), name, "folded");
}

export function deleteChangeSet({ name, state }: ChangeSet): void {
  for (const dir of [dirOf(name, state), dirOf(unmergedName(name), "folded")])
    rmSync(dir, { recursive: true, force: true });
}

/** Changes that are not in the tree are never deleted along with their run. */
export function forgetApplied(name: string): void {
  const parts = partsOf(name);
  for (const each of [name, ...parts])
    rmSync(dirOf(each, "applied"), { recursive: true, force: true });
  if (parts.length > 0 && !parts.some(findChangeSet))
    for (const each of [name, ...parts]) rmSync(partsDir(each), { recursive: true, force: true });
}

/** The two trees of a set, in this shadow repository. Where its own base is gone, `current` stands in. */
export async function unpack(
  shadow: ShadowRepository,
  set: ChangeSet,
  current: Tree,
  backwards: boolean,
): Promise<{ base: Tree; result: Tree }> {
  await shadow.git(["unpack-objects", "-q"], {
    inputFile: join(dirOf(set.name, set.state), "objects.pack"),
  });

  const changes = backwards ? reversed(set.files) : set.files;
  const hasBase = !backwards && (await shadow.has(set.base));
  const base = hasBase ? set.base : await shadow.withChanges(current, reversed(changes));
  return { base, result: await shadow.withChanges(base, changes) };
}

/** As results show them. The latest set gives the state. */
export function summaryOf(sets: ChangeSet[]): Changes | undefined {
  const { state, commit } = sets.at(-1) ?? {};
  if (!state) return undefined;
  return {
    state: state === "folded" ? "kept" : state,
    files: new Set(sets.flatMap(({ files }) => files.map(({ name }) => name))).size,
    added: sets.reduce((sum, { added }) => sum + added, 0),
    removed: sets.reduce((sum, { removed }) => sum + removed, 0),
    ...(commit && { branch: commit.branch }),
  };
}
