// Translates between the user's commits and the shadow repository's trees. A tree has files as they
// are on a disk, and a commit has them after the user's filters and line-ending rules. So the user's
// own git checks them out into a private folder, and commits them from there.

import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../util/errors.ts";
import { withoutHooks } from "./branches.ts";
import { type GitOptions, git, joinNames, rawName, shownName, withSettings } from "./git.ts";
import { coveredBy, type Repository } from "./repository.ts";
import type { ShadowRepository, Tracked, Tree } from "./shadow-repository.ts";
import { storeFiles } from "./snapshot.ts";
import { Survey } from "./spelling.ts";

const SUBMODULE_MODE = "160000";
/** The user's values describe their own disk and index, and not the private ones. */
const PRIVATE_SETTINGS = withSettings([
  "core.sparseCheckout=false",
  "core.splitIndex=false",
  "core.untrackedCache=false",
  "core.ignoreStat=false",
  "core.ignoreCase=false",
  "core.fileMode=true",
  "core.symlinks=true",
]);

export interface Tip {
  commit: string;
  tree: Tree;
}

/** Its calls must not overlap. */
export class BranchFiles {
  private readonly tracked: Tracked;
  /** What the folder holds, and the id that the user's repository has for those files. */
  private held: (Tip & { usersTree: string }) | undefined;
  /** Each ends in a slash. */
  private submodules: string[] = [];
  private options: string[] = [];

  constructor(
    private readonly repository: Repository,
    private readonly shadow: ShadowRepository,
    private readonly dir: string,
  ) {
    this.tracked = { folder: join(dir, "files"), index: join(dir, "index") };
  }

  /** The files of a commit. Further commits are made on top of it. */
  async read(commit: string): Promise<Tip> {
    if (this.held?.commit === commit) return this.held;
    return this.orStartOver(async () => {
      this.options = [...(await withoutHooks(this.repository.root)), ...PRIVATE_SETTINGS];
      const survey = new Survey(this.tracked.folder);
      for (const name of this.submodules.splice(0).filter((name) => survey.hasFolder(name)))
        rmSync(join(this.tracked.folder, shownName(name)), { recursive: true, force: true });

      const names = await this.checkOut(commit, "");
      const { tree } = await storeFiles(this.shadow, this.tracked, { files: async () => names });
      this.held = { commit, tree, usersTree: (await this.git(["write-tree"])).trim() };
      return this.held;
    });
  }

  /** Commits a tree on top of a tip, and moves no branch. Without a difference, the commit stays. */
  async commit(
    parent: Tip,
    tree: Tree,
    { message, isSigned, signal }: { message: string; isSigned: boolean; signal?: AbortSignal },
  ): Promise<Tip> {
    const changes = await this.shadow.compare(parent.tree, tree);
    await this.read(parent.commit);
    const inSubmodule = changes.map(({ name }) => name).find(coveredBy(this.submodules));
    if (inSubmodule) {
      throw new Failure(
        "ERR_DELEGATE_GIT",
        `${shownName(inSubmodule)} is in a submodule, so no commit on the branch can hold it`,
      );
    }

    return this.orStartOver(async () => {
      await this.shadow.show(this.tracked, tree);
      // Removals first, for a file that becomes a folder or changes only the case of its name.
      for (const option of ["--force-remove", "--add"]) {
        const names = changes.filter(({ after }) => Boolean(after) === (option === "--add"));
        const input = joinNames(names.map(({ name }) => name));
        if (input) await this.git(["update-index", "-z", option, "--stdin"], { input });
      }

      const usersTree = (await this.git(["write-tree"])).trim();
      const make = ["commit-tree", ...(isSigned ? ["-S"] : []), "-p", parent.commit, usersTree];
      const how = { cwd: this.repository.root, input: rawName(`${message}\n`), signal };
      const commit =
        usersTree === this.held?.usersTree
          ? parent.commit
          : (await git(["-c", "i18n.commitEncoding=UTF-8", ...make], how)).trim();
      this.held = { commit, tree, usersTree };
      return this.held;
    });
  }

  /** Resolves to the names of the files. Those of a submodule come from the user's clone of it. */
  private async checkOut(commit: string, prefix: string): Promise<string[]> {
    const { root, gitDir } = this.repository;
    const folder = join(this.tracked.folder, shownName(prefix));
    const index = join(this.dir, prefix ? "submodule-index" : "users-index");
    const env = {
      GIT_DIR: prefix ? join(root, shownName(prefix), ".git") : gitDir,
      GIT_WORK_TREE: folder,
      GIT_INDEX_FILE: index,
    };
    mkdirSync(folder, { recursive: true });
    if (prefix) rmSync(index, { force: true });
    await this.git(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit], { env });
    const listing = await this.git(["ls-files", "--stage", "-z"], { env });

    const names: string[][] = [];
    for (const [, mode, object = "", name] of listing.matchAll(/(\d+) (\w+) \d\t([^\0]+)\0/g)) {
      if (mode !== SUBMODULE_MODE) names.push([prefix + name]);
      else names.push(await this.checkOutSubmodule(object, `${prefix}${name}/`));
    }
    return names.flat();
  }

  /** One that the user has not initialised stays empty, as it is in their tree. */
  private async checkOutSubmodule(commit: string, prefix: string): Promise<string[]> {
    this.submodules.push(prefix);
    const isInitialised = existsSync(join(this.repository.root, shownName(prefix), ".git"));
    return isInitialised ? this.checkOut(commit, prefix) : [];
  }

  /** A step that fails leaves the folder in no known state. */
  private async orStartOver(work: () => Promise<Tip>): Promise<Tip> {
    try {
      return await work();
    } catch (error) {
      this.held = undefined;
      rmSync(this.dir, { recursive: true, force: true });
      throw error;
    }
  }

  private git(args: string[], options: Pick<GitOptions, "env" | "input"> = {}): Promise<string> {
    const env = options.env ?? {
      GIT_DIR: this.repository.gitDir,
      GIT_WORK_TREE: this.tracked.folder,
      GIT_INDEX_FILE: join(this.dir, "users-index"),
    };
    return git([...this.options, ...args], { ...options, env, cwd: env.GIT_WORK_TREE ?? "" });
  }
}
