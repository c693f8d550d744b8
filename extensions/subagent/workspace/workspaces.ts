import { realpathSync } from "node:fs";
import { join } from "node:path";
import { repositoryAbove, workspacesDir } from "../config/paths.ts";
import type { Sandbox } from "../process/sandbox.ts";
import { note } from "../protocol/notes.ts";
import { formatDuration, messageOf } from "../text/format.ts";
import { removeFolder } from "./checkout.ts";
import { InPlace } from "./in-place.ts";
import { Isolated, type Isolation } from "./isolated.ts";
import { holdsUnsavedWork, mendCrashes, newWorkspaceName } from "./recovery.ts";
import { findRepository } from "./repository.ts";
import { Site } from "./site.ts";
import { Vault } from "./vault.ts";
import type { Means } from "./view.ts";
import { untracked, type Workspace } from "./workspace.ts";
import { ParentCalls } from "./writers.ts";

/** A tree that takes longer than this to look at is not followed, unless the run is isolated. */
const FIRST_LOOK_MS = 15_000;

export interface WorkspaceWish extends Isolation {
  isIsolated: boolean;
  canWrite: boolean;
}

/** Gives each run its workspace. Nothing is set up before a run needs it. */
export class Workspaces {
  readonly parentCalls = new ParentCalls();
  private readonly sites = new Map<string, Promise<Site>>();
  private readonly tooLarge = new Set<string>();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly tell: (news: string) => void,
  ) {}

  async open(wish: WorkspaceWish): Promise<Workspace> {
    if (wish.isIsolated) {
      const site = await this.siteOf(wish.cwd);
      return Isolated.open(site, wish, await this.means(site));
    }

    const root = wish.canWrite ? repositoryAbove(realpathSync(wish.cwd)) : undefined;
    return root ? this.inPlace(root, wish.name) : untracked();
  }

  /** Throws, with the cause, outside a repository or without git. */
  siteOf(folder: string): Promise<Site> {
    const root = repositoryAbove(realpathSync(folder));
    if (!root) throw new Error(`${folder} is not in a git repository`);

    const site = this.sites.get(root) ?? this.createSite(root);
    this.sites.set(root, site);
    site.catch(() => this.sites.delete(root));
    return site;
  }

  async mendCrashes(): Promise<void> {
    for (const news of await mendCrashes()) this.tell(news);
  }

  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.sites.values())) {
      if (opened.status === "rejected") continue;
      const site = opened.value;
      await site.rest().catch(() => {});
      if (!holdsUnsavedWork(site.vault)) await removeFolder(site.vault.dir);
    }
    this.sites.clear();
  }

  private async createSite(root: string): Promise<Site> {
    const repository = await findRepository(root);
    const vault = await Vault.create(join(workspacesDir(), newWorkspaceName()), repository);
    const site = new Site(repository, vault, () => this.mendCrashes());
    this.parentCalls.reportTo(site.timeline, repository.root);
    return site;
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
      return await InPlace.open(await this.siteOf(root), name, deadline);
    } catch (error) {
      if (deadline.aborted) this.tooLarge.add(root);
      return unfollowed(deadline.aborted ? isTooLarge : messageOf(error));
    }
  }

  private async means({ vault, repository }: Site): Promise<Means> {
    if (await this.sandbox.bindProblem()) return "none";
    return (await this.sandbox.keepsOverlays(repository.root, vault.dir)) ? "overlays" : "binds";
  }
}
