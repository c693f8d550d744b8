import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { Access } from "../checkout/access.ts";
import type { CheckoutPool } from "../checkout/checkout-pool.ts";
import { removeFolder } from "../checkout/folders.ts";
import { pathsOfProject } from "../checkout/relocation.ts";
import { repositoryAbove, workspacesDir } from "../config/paths.ts";
import { loadSettings } from "../config/settings.ts";
import { findRepository } from "../git/repository.ts";
import { ShadowRepository } from "../git/shadow-repository.ts";
import type { Host } from "../host/host.ts";
import { CheckSlots } from "../landing/check-slots.ts";
import { MergeQueue } from "../landing/merge-queue.ts";
import type { Sandbox } from "../process/sandbox.ts";
import { note } from "../protocol/notes.ts";
import { formatDuration, messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import type { Destination } from "./destination.ts";
import { InPlace } from "./in-place.ts";
import { Isolated } from "./isolated.ts";
import type { Isolation } from "./isolation.ts";
import { holdsUnsavedWork, mendCrashes, newWorkspaceName } from "./recovery.ts";
import { type RunChange, TreeTarget } from "./tree-target.ts";
import { WorkingTree } from "./working-tree.ts";
import { untracked, type Workspace } from "./workspace.ts";
import { ParentCalls } from "./writers.ts";

/** A tree that takes longer than this to look at is not followed, unless the run is isolated. */
const FIRST_LOOK_MS = 15_000;

export interface WorkspaceRequest extends Isolation {
  isIsolated: boolean;
  canWrite: boolean;
}

/** Gives each run its workspace. Nothing is set up before a run needs it. */
export class Workspaces {
  readonly parentCalls = new ParentCalls();
  private readonly workingTrees = new Map<string, Promise<WorkingTree>>();
  private readonly queues = new WeakMap<Destination, MergeQueue<RunChange>>();
  private readonly checkSlots = new CheckSlots(() => loadSettings().settings.maxChecks);
  private readonly tooLarge = new Set<string>();

  constructor(
    private readonly host: Host,
    private readonly sandbox: Sandbox,
    private readonly gatherMs: number,
    private readonly tell: (news: string) => void,
  ) {}

  async open(request: WorkspaceRequest): Promise<Workspace> {
    if (request.isIsolated) {
      const workingTree = await this.workingTreeOf(request.cwd);
      const pool = await this.checkoutsOf(workingTree, request.cwd);
      const { checkSlots } = this;
      const branch = request.commit && workingTree.branch(request.commit.branch);
      const destination = branch ?? workingTree;
      const queue =
        this.queues.get(destination) ??
        new MergeQueue(new TreeTarget(destination), checkSlots, this.gatherMs);
      this.queues.set(destination, queue);
      return Isolated.open({ workingTree, branch, pool, queue, checkSlots }, request);
    }

    const root = request.canWrite ? repositoryAbove(realpathSync(request.cwd)) : undefined;
    return root ? this.inPlace(root, request.name) : untracked();
  }

  /**
   * Gets a checkout ready for each of these folders, in the order in which their runs will start.
   * Resolves to the way into each that a child can boot in already. `onReady` tells of the others.
   */
  async expect(folders: string[], onReady: () => void): Promise<(Access | undefined)[]> {
    const pools = await Promise.all(
      folders.map(async (folder) => {
        try {
          return await this.checkoutsOf(await this.workingTreeOf(folder), folder);
        } catch {
          // The call will be refused, with the cause.
          return undefined;
        }
      }),
    );
    const placeOf = (index: number): number =>
      pools.slice(0, index).filter((pool) => pool === pools[index]).length;
    return pools.map((pool, index) => pool?.expect(placeOf(index), onReady));
  }

  /** Throws, with the cause, outside a repository or without git. */
  workingTreeOf(folder: string): Promise<WorkingTree> {
    const root = repositoryAbove(realpathSync(folder));
    if (!root) throw new Refusal(`${folder} is not in a git repository`);

    const workingTree = this.workingTrees.get(root) ?? this.createWorkingTree(root);
    this.workingTrees.set(root, workingTree);
    workingTree.catch(() => this.workingTrees.delete(root));
    return workingTree;
  }

  async mendCrashes(): Promise<void> {
    for (const news of await mendCrashes()) this.tell(news);
  }

  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.workingTrees.values())) {
      if (opened.status === "rejected") continue;
      const workingTree = opened.value;
      await workingTree.close().catch(() => {});
      if (!holdsUnsavedWork(workingTree.shadow)) await removeFolder(workingTree.shadow.dir);
    }
    this.workingTrees.clear();
  }

  private async createWorkingTree(root: string): Promise<WorkingTree> {
    const repository = await findRepository(root);
    const shadow = await ShadowRepository.create(
      join(workspacesDir(), newWorkspaceName()),
      repository,
    );
    const workingTree = new WorkingTree(repository, shadow, () => this.mendCrashes());
    this.parentCalls.reportTo(workingTree.timeline, repository.root);
    return workingTree;
  }

  /** The run goes ahead even if its changes cannot be followed. */
  private async inPlace(root: string, name: string): Promise<Workspace> {
    const unfollowed = (cause: string): Workspace =>
      untracked([
        note(
          "unenforced",
          `No diff or undo, and files changed through bash are not listed: ${cause}.`,
        ),
      ]);
    const isTooLarge = `the repository takes over ${formatDuration(FIRST_LOOK_MS)} to read`;
    if (this.tooLarge.has(root)) return unfollowed(isTooLarge);

    const deadline = AbortSignal.timeout(FIRST_LOOK_MS);
    try {
      return await InPlace.open(await this.workingTreeOf(root), name, deadline);
    } catch (error) {
      if (deadline.aborted) this.tooLarge.add(root);
      return unfollowed(deadline.aborted ? isTooLarge : messageOf(error));
    }
  }

  private async checkoutsOf(workingTree: WorkingTree, cwd: string): Promise<CheckoutPool> {
    const { root } = workingTree.repository;
    const { detours = [] } = this.host.inherited ?? {};
    return workingTree.checkouts({
      root,
      paths: pathsOfProject(root, [cwd, process.env.PWD]),
      outerRoots: detours.at(-1)?.copy === root ? detours.map(({ real }) => real) : [],
      isCovered: !(await this.sandbox.bindProblem()),
    });
  }
}
