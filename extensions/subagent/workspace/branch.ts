// A branch as the place where changes land, one commit each. The user's files, index and current
// branch have no part in it.

import { createHash } from "node:crypto";
import { join } from "node:path";
import { BranchFiles, type Tip } from "../git/branch-files.ts";
import { commitOf, moveBranch, objectionToMoving, refOf, withoutHooks } from "../git/branches.ts";
import { git } from "../git/git.ts";
import type { Repository } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { landOnBranch } from "../landing/branch-landing.ts";
import type { CommitPlan } from "../landing/change-store.ts";
import type { LandedSet, Landing } from "../landing/landing.ts";
import { withTreeLock } from "../landing/lock.ts";
import { Conflict } from "../landing/swap.ts";
import { Failure } from "../util/errors.ts";
import { Mutex } from "../util/mutex.ts";
import type { Destination } from "./destination.ts";
import type { Sides } from "./merger.ts";

/** Somebody else has moved the branch or checked it out, so the merge queue has to look again. */
class Overtaken extends Conflict {
  constructor(reason: string) {
    super([]);
    this.message = reason;
  }
}

/** In the words of `git revert`. */
function revertMessage({ message, id }: CommitPlan): string {
  const subject = `Revert "${message.split("\n")[0]}"`;
  return id ? `${subject}\n\nThis reverts commit ${id}.` : subject;
}

export class Branch implements Destination {
  readonly isStrict = true;
  private readonly files: BranchFiles;
  /** Stands for its name in the names of files. */
  private readonly key: string;
  private readonly landings = new Mutex();
  private readonly filesInUse = new Mutex();
  /** Why nothing could land, at the last snapshot. */
  private objection: string | undefined;

  constructor(
    readonly repository: Repository,
    readonly shadow: ShadowRepository,
    readonly name: string,
    private readonly mendCrashes: () => Promise<unknown>,
  ) {
    this.key = createHash("sha256").update(name).digest("hex").slice(0, 12);
    this.files = new BranchFiles(repository, shadow, join(shadow.dir, `branch-${this.key}`));
  }

  /** A branch that does not exist yet is made at `HEAD`. */
  tipToStartFrom(): Promise<Tip> {
    return this.filesInUse.run(async () => {
      if (!(await this.tipCommit())) await this.create();
      return this.tip();
    });
  }

  async snapshot(): Promise<Tree> {
    const [{ tree }, objection] = await Promise.all([
      this.filesInUse.run(() => this.tip()),
      objectionToMoving(this.repository, this.name),
    ]);
    this.objection = objection;
    return tree;
  }

  refusal(): string | undefined {
    return this.objection;
  }

  sidesOf(commit: string): Promise<Sides> {
    return this.filesInUse.run(async () => ({
      base: (await this.files.read(`${commit}^`)).tree,
      result: (await this.files.read(commit)).tree,
    }));
  }

  exclusively<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const options = { suffix: `-${this.key}`, signal, afterCrash: this.mendCrashes };
    return this.landings.run(() => withTreeLock(this.repository.commonDir, options, work), signal);
  }

  land(landing: Landing): Promise<void> {
    const { repository, name: branch } = this;
    const { root, commonDir } = repository;
    const hasMoved = (): Error => new Overtaken(`the branch ${branch} has just been moved`);
    const beforeMove = async (): Promise<void> => {
      const objection = await objectionToMoving(repository, branch);
      if (objection) throw new Overtaken(objection);
    };

    return this.filesInUse.run(async () => {
      const [tip, options] = await Promise.all([this.tip(), withoutHooks(root)]);
      if (tip.tree !== landing.from) throw hasMoved();
      const { steps, to } = await this.commitEach(landing, tip);
      const move = { root, branch, from: tip.commit, to };

      try {
        await landOnBranch(this.shadow, {
          ...landing,
          steps,
          move,
          commonDir,
          options,
          beforeMove,
        });
      } catch (error) {
        const now = await this.tipCommit();
        throw now === move.from || now === move.to ? error : hasMoved();
      }
    });
  }

  /** Waits for this pi's landings. */
  close(): Promise<void> {
    return this.landings.run(() => this.filesInUse.run(async () => {}));
  }

  private async commitEach(
    { steps, state, signal }: Landing,
    start: Tip,
  ): Promise<{ steps: LandedSet[]; to: string }> {
    // `git commit` heeds this setting, and `git commit-tree` has to be told.
    const ask = ["config", "--type=bool", "--default=false", "commit.gpgSign"];
    const isSigned = (await git(ask, { cwd: this.repository.root })).trim() === "true";
    const committed: LandedSet[] = [];
    let tip = start;

    for (const step of steps) {
      const plan = step.draft.commit ?? { branch: this.name, message: step.name };
      const message = state === "applied" ? plan.message : revertMessage(plan);
      const parent = tip;
      tip = await this.files.commit(parent, step.tree, { message, isSigned, signal });
      const id = state === "applied" && tip.commit !== parent.commit ? tip.commit : plan.id;
      committed.push({ ...step, draft: { ...step.draft, commit: { ...plan, id } } });
    }
    return { steps: committed, to: tip.commit };
  }

  private tipCommit(): Promise<string | undefined> {
    return commitOf(this.repository.root, refOf(this.name));
  }

  private async tip(): Promise<Tip> {
    const commit = await this.tipCommit();
    if (commit) return this.files.read(commit);
    throw new Failure("ERR_DELEGATE_GIT", `the branch ${this.name} no longer exists`);
  }

  private async create(): Promise<void> {
    const { root } = this.repository;
    const move = { root, branch: this.name, from: "", to: "HEAD" };
    try {
      moveBranch(move, "created from HEAD", await withoutHooks(root));
    } catch (error) {
      // Another pi may have been quicker.
      if (!(await this.tipCommit())) throw error;
    }
  }
}
