// Reads one repository of a checkout. Its files are named from the checkout's folder, as in the shadow repository.

import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type GitOptions, joinNames, rawName, splitNames, withSettings } from "../../git/git.ts";
import {
  type Files,
  parseFiles,
  type ShadowRepository,
  type Version,
} from "../../git/shadow-repository.ts";
import { storeFiles } from "../../git/snapshot.ts";
import { removeFolder } from "../folders.ts";
import { type CheckoutPaths, gitInCopy, type RepositoryRecord, USERS_INDEX } from "./records.ts";
import {
  baseCommitOf,
  mayHaveWiped,
  openStashes,
  type Step,
  stepsOfHead,
  UNBORN,
} from "./reflog.ts";

export class RepositoryReader {
  readonly prefix: string;
  readonly started: string;
  private readonly gitDir: string;
  private readonly steps: Step[];
  private readonly stashes: string[];

  constructor(
    private readonly checkout: CheckoutPaths,
    readonly record: RepositoryRecord,
  ) {
    this.prefix = record.workTree && `${rawName(record.workTree)}/`;
    this.started = record.commit ?? UNBORN;
    this.gitDir = join(checkout.folder, record.gitDir);
    this.steps = stepsOfHead(this.gitDir);
    this.stashes = openStashes(this.gitDir);
  }

  get wasUsed(): boolean {
    const { branch, commit } = this.record;
    const head = readFileSync(join(this.gitDir, "HEAD"), "latin1");
    const firstHead = branch ? `ref: ${branch}\n` : `${commit}\n`;
    return this.steps.length > 0 || this.stashes.length > 0 || head !== firstHead;
  }

  get mayHaveWiped(): boolean {
    return this.stashes.length > 0 || this.steps.some(mayHaveWiped);
  }

  async baseCommit(): Promise<string> {
    const head = await this.git(["rev-parse", "--quiet", "--verify", "HEAD"], {
      mayDisagree: true,
    });
    return baseCommitOf(head.trim(), this.started, this.steps);
  }

  async filesOf(commit: string): Promise<Files> {
    if (commit === UNBORN) return new Map();
    return parseFiles(await this.git(["ls-tree", "-r", "-z", commit]), this.prefix);
  }

  async stashedFiles(): Promise<Set<string>> {
    const show = ["stash", "show", "--include-untracked", "--name-only", "--no-renames", "-z"];
    const lists = await Promise.all(this.stashes.map((stash) => this.git([...show, stash])));
    return new Set(lists.flatMap(splitNames).map((name) => this.prefix + name));
  }

  /** For each file in an index, its object and the time at which git last saw the file hold that. */
  async indexed(whose: "user" | "child"): Promise<Map<string, { version: Version; time: string }>> {
    const env = { GIT_INDEX_FILE: join(this.gitDir, whose === "user" ? USERS_INDEX : "index") };
    const listing = await this.git(["ls-files", "--stage", "--debug", "-z"], { env });
    const entries = listing.matchAll(/^(\d+ \w+) \d\t([^\0]+)\0.*\n +mtime: (\S+)/gm);
    return new Map(
      [...entries].map(([, version, name, time = ""]) => [
        this.prefix + name,
        { version: version as Version, time },
      ]),
    );
  }

  /** These files of a commit as git writes them to disk, after filters and line-ending rules. */
  async checkedOut(shadow: ShadowRepository, commit: string, names: string[]): Promise<Files> {
    if (names.length === 0) return new Map();
    const scratch = mkdtempSync(join(this.checkout.dir, "commit-"));
    const folder = join(scratch, "files");
    const inside = names.map((name) => name.slice(this.prefix.length));
    const options = { env: { GIT_INDEX_FILE: join(scratch, "index") }, input: joinNames(inside) };
    const whole = withSettings(["core.sparseCheckout=false", "core.splitIndex=false"]);
    const write = ["checkout-index", "--force", `--prefix=${folder}/`, "-z", "--stdin"];

    try {
      await this.git([...whole, "read-tree", "--no-recurse-submodules", commit], options);
      await this.git([...whole, ...write], options).catch(() => {
        // A filter fails, as git-lfs does without its server. The stored bytes are the nearest.
        const env = { GIT_DIR: shadow.dir, GIT_OBJECT_DIRECTORY: join(this.gitDir, "objects") };
        return this.git(write, { ...options, env: { ...options.env, ...env } });
      });
      const tracked = { folder, index: join(scratch, "stored") };
      const { tree } = await storeFiles(shadow, tracked, { files: async () => inside });
      return await shadow.filesOf(tree, this.prefix);
    } finally {
      await removeFolder(scratch);
    }
  }

  private git(args: string[], options?: Omit<GitOptions, "cwd">): Promise<string> {
    return gitInCopy(this.checkout, this.record, args, options);
  }
}
