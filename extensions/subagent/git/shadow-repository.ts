// A git repository of our own, in which working trees are stored, compared and merged. It borrows
// the user's objects and nothing else: no setting, hook, filter or line-ending rule has a say, so
// files come out byte for byte as they went in.

import { createHash, randomUUID } from "node:crypto";
import {
  appendFileSync,
  mkdirSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { Failure } from "../util/errors.ts";
import { type GitOptions, git, joinNames, shownName, splitNames } from "./git.ts";
import { foldersAbove, type Repository } from "./repository.ts";
import { ignoresCase, respellFolders } from "./spelling.ts";
import { firstTwins, partTwins } from "./twins.ts";

export type Tree = string;

/** As git writes it: mode and object id. Absent where there is no file. */
export type Version = `${string} ${string}` | undefined;

export type Files = Map<string, Version>;

export interface FileChange {
  name: string;
  before?: Version;
  after?: Version;
}

export interface Merge {
  /** With conflict markers, if there are conflicts. */
  tree: Tree;
  conflicts: string[];
}

const VERBATIM =
  "* -text -filter -ident -working-tree-encoding -export-ignore -export-subst !eol !diff\n";
const CONFIG = `[core]
  compression = 1
  fsync = none
  ignoreCase = false
  precomposeUnicode = false
  quotePath = false
  untrackedCache = false
[gc]
  auto = 0
[merge]
  directoryRenames = false
`;
const SIGNATURE = "pi-delegate <pi-delegate@localhost> 0 +0000";
/** A run asks several times what differs between the same two trees. */
const COMPARISONS_KEPT = 32;
export const OWN_SETTINGS = {
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_COUNT: undefined,
  GIT_CONFIG_PARAMETERS: undefined,
  GIT_LITERAL_PATHSPECS: "1",
};

export const objectOf = (version: NonNullable<Version>): string =>
  version.slice(version.indexOf(" ") + 1);

export const reversed = (changes: FileChange[]): FileChange[] =>
  changes.map(({ name, before, after }) => ({ name, before: after, after: before }));

/** A folder, and the index in which the shadow repository keeps track of it. */
export interface Tracked {
  folder: string;
  index: string;
}

/** Reads the output of `git ls-tree -r -z`. */
export function parseFiles(listing: string, prefix = ""): Files {
  return new Map(
    [...listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g)].map(([, mode, object, name]) => [
      prefix + name,
      `${mode} ${object}` as const,
    ]),
  );
}

export class ShadowRepository {
  private readonly comparisons = new Map<string, FileChange[]>();

  constructor(
    readonly dir: string,
    /** The project's disk takes names that differ only in case for one. */
    private readonly projectIgnoresCase = false,
  ) {}

  static async create(dir: string, repository: Repository): Promise<ShadowRepository> {
    const { root, commonDir, objectFormat } = repository;
    const init = ["init", "--quiet", "--bare", "--template=", `--object-format=${objectFormat}`];
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    try {
      await git(init, { cwd: dir, env: OWN_SETTINGS });
      appendFileSync(join(dir, "config"), CONFIG);
      mkdirSync(join(dir, "info"), { recursive: true });
      writeFileSync(join(dir, "info/attributes"), VERBATIM);
      writeFileSync(join(dir, "objects/info/alternates"), `${join(commonDir, "objects")}\n`);
    } catch (error) {
      rmSync(dir, { recursive: true, force: true });
      throw error;
    }
    // A child sees its checkout by the real path.
    return new ShadowRepository(realpathSync(dir), ignoresCase(root, ".git"));
  }

  git(
    args: string[],
    options: Omit<GitOptions, "cwd" | "env"> & Partial<Tracked> = {},
  ): Promise<string> {
    const { folder, index } = options;
    const env = {
      ...OWN_SETTINGS,
      GIT_DIR: this.dir,
      GIT_WORK_TREE: folder,
      GIT_INDEX_FILE: index,
    };
    return git(args, { ...options, env, cwd: folder ?? this.dir });
  }

  async compare(from: Tree, to: Tree): Promise<FileChange[]> {
    if (from === to) return [];
    const { comparisons } = this;
    const key = `${from} ${to}`;
    const changes = comparisons.get(key) ?? (await this.diff(from, to));
    comparisons.set(key, changes);
    for (const old of [...comparisons.keys()].slice(0, -COMPARISONS_KEPT)) comparisons.delete(old);
    return [...changes];
  }

  private async diff(from: Tree, to: Tree): Promise<FileChange[]> {
    const output = await this.git(["diff-tree", "-r", "-z", "--no-renames", from, to]);
    const version = (mode = "", object = ""): Version =>
      /^0+$/.test(mode) ? undefined : `${mode} ${object}`;

    return [...output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(
      ([, oldMode, newMode, oldObject, newObject, name = ""]) => ({
        name,
        before: version(oldMode, oldObject),
        after: version(newMode, newObject),
      }),
    );
  }

  /** For a model to read. git writes the file itself, as a patch can be huge. */
  async writePatch(from: Tree, to: Tree, file: string): Promise<void> {
    writeFileSync(file, "", { mode: 0o600 });
    await this.git(["diff-tree", "-r", "--patch", "--find-renames", `--output=${file}`, from, to]);
  }

  /** The tree with each of these files as it is after its change. */
  async withChanges(tree: Tree, changes: FileChange[]): Promise<Tree> {
    if (changes.length === 0) return tree;
    const none = `0 ${"0".repeat(tree.length)}`;
    // Removals first, for a file that becomes a folder.
    const inOrder = changes.toSorted((a, b) => Number(Boolean(a.after)) - Number(Boolean(b.after)));
    const input = joinNames(inOrder.map(({ name, after = none }) => `${after}\t${name}`));

    return this.withIndex(async (index) => {
      await this.git(["read-tree", tree], { index });
      await this.git(["update-index", "-z", "--replace", "--index-info"], { index, input });
      return (await this.git(["write-tree"], { index })).trim();
    });
  }

  /** `ours` is the side that the project's disk holds. The result fits that disk too. `options` are git's. */
  async merge(
    base: Tree,
    ours: Tree,
    theirs: Tree,
    options?: () => Promise<string[]>,
  ): Promise<Merge> {
    const merge = await this.mergeTrees(base, ours, theirs, options);
    return this.projectIgnoresCase ? this.withoutTwins(ours, merge) : merge;
  }

  private async withoutTwins(ours: Tree, merge: Merge): Promise<Merge> {
    if ((await this.compare(ours, merge.tree)).every(({ before }) => before)) return merge;

    const [present, merged] = await Promise.all([this.filesOf(ours), this.filesOf(merge.tree)]);
    const { moves, conflicts } = partTwins([...present.keys()], [...merged.keys()], merge.tree);
    const changes = [...moves].flatMap(([from, to]) => [
      { name: from },
      { name: to, after: merged.get(from) },
    ]);
    const earlier = merge.conflicts.map((name) => moves.get(name) ?? name);
    return {
      tree: await this.withChanges(merge.tree, changes),
      conflicts: [...new Set([...earlier, ...conflicts])],
    };
  }

  private async mergeTrees(
    base: Tree,
    ours: Tree,
    theirs: Tree,
    options?: () => Promise<string[]>,
  ): Promise<Merge> {
    if (base === ours || theirs === ours) return { tree: theirs, conflicts: [] };
    if (base === theirs) return { tree: ours, conflicts: [] };

    const root = this.commit(base);
    const sides = [this.commit(ours, root), this.commit(theirs, root)];
    const merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ...sides];
    const output = await this.git([...((await options?.()) ?? []), ...merge], {
      mayDisagree: true,
    });
    const [tree = "", ...conflicts] = splitNames(output);
    return { tree, conflicts };
  }

  /** Writes a loose object itself, as `git commit-tree` would make each merge start three more processes. */
  private commit(tree: Tree, parent?: string): string {
    const parents = parent ? `parent ${parent}\n` : "";
    const body = `tree ${tree}\n${parents}author ${SIGNATURE}\ncommitter ${SIGNATURE}\n\n`;
    const object = `commit ${body.length}\0${body}`;
    const id = createHash(tree.length === 40 ? "sha1" : "sha256")
      .update(object)
      .digest("hex");

    const folder = join(this.dir, "objects", id.slice(0, 2));
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "tmp_commit"), deflateSync(object));
    renameSync(join(folder, "tmp_commit"), join(folder, id.slice(2)));
    return id;
  }

  /** Throws if the shadow repository's disk would take two of these names for one. */
  refuseTwins(names: string[], exists = (_name: string) => true): void {
    if (!this.diskIgnoresCase || !firstTwins(names)) return;
    // git's index still has the old name after a plain `mv`.
    const twins = firstTwins(names.filter(exists))?.map(shownName);
    if (twins)
      throw new Failure(
        "ERR_DELEGATE_DISK",
        `the disk of ${this.dir} cannot hold both ${twins.join(" and ")}`,
      );
  }

  /** Makes a folder on the shadow repository's disk hold this tree. Files that its index does not know stay. */
  async show(tracked: Tracked, tree: Tree, signal?: AbortSignal): Promise<void> {
    const names = this.diskIgnoresCase ? [...(await this.filesOf(tree)).keys()] : [];
    this.refuseTwins(names);

    // As many workers as there are cores.
    const readTree = ["-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree];
    await this.git(readTree, { ...tracked, signal });
    // git leaves a folder as it is spelled if it holds other files too.
    respellFolders(tracked.folder, names.flatMap(foldersAbove));
  }

  /** Writes each changed file, as it is afterwards, below a folder. */
  async extract(changes: FileChange[], folder: string): Promise<void> {
    const input = joinNames(
      changes.flatMap(({ name, after }) => (after ? `${after}\t${name}` : [])),
    );
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    await this.withIndex(async (index) => {
      await this.git(["update-index", "-z", "--index-info"], { index, input });
      await this.git(["checkout-index", "--all"], { index, folder });
    });
  }

  async has(tree: Tree): Promise<boolean> {
    return (await this.git(["cat-file", "--batch-check"], { input: `${tree}\n` })).includes(
      " tree ",
    );
  }

  private get diskIgnoresCase(): boolean {
    return ignoresCase(this.dir, "config");
  }

  async filesOf(tree: Tree, prefix = ""): Promise<Files> {
    return parseFiles(await this.git(["ls-tree", "-r", "-z", tree]), prefix);
  }

  private async withIndex<Result>(work: (index: string) => Promise<Result>): Promise<Result> {
    const index = join(this.dir, `index-${randomUUID()}`);
    try {
      return await work(index);
    } finally {
      rmSync(index, { force: true });
    }
  }
}
