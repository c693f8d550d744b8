import type { ToolCall } from "@earendil-works/pi-ai";
import { type Catalog, loadCatalog } from "../config/catalog.ts";
import { isFolder, resolveTyped } from "../config/paths.ts";
import { loadSettings } from "../config/settings.ts";
import type { Expected } from "../drivers/driver.ts";
import type { Drivers } from "../drivers/drivers.ts";
import { chooseBoot } from "../planning/boot.ts";
import { wantsIsolation } from "../planning/isolation.ts";
import type { PlanningContext } from "../planning/plan.ts";
import { bootIn } from "../runs/briefing.ts";
import type { Supervisor } from "../scheduling/supervisor.ts";
import { nameKey } from "../text/names.ts";
import { debugError } from "../util/debug.ts";
import type { Workspaces } from "../workspace/workspaces.ts";
import { type PredictedTask, predictTasks } from "./predict-tasks.ts";

/** Stands for a call that may come in this turn, and of which nothing is known. */
const UNANNOUNCED = "unannounced";

interface Wanted extends Expected {
  /** The folder of a run that will be isolated. Its child can boot only in its checkout. */
  isolatedIn?: string;
}

/** Boots children, and gets checkouts ready, while the model is still writing the call that will need them. */
export class Prestart {
  /** By the id of the call. */
  private readonly predictions = new Map<string, PredictedTask[]>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly context: PlanningContext & { drivers: Drivers; workspaces: Workspaces },
    private readonly supervisor: Supervisor,
  ) {
    supervisor.observe((_run, { type }) => {
      if (type === "started" || type === "end") this.reviewSoon();
    });
  }

  expect(call: ToolCall, isWhole: boolean): void {
    const predictions = predictTasks(
      call.arguments ?? {},
      isWhole,
      loadSettings().settings.maxParallel,
    );
    if (JSON.stringify(predictions) === JSON.stringify(this.predictions.get(call.id))) return;
    this.predictions.delete(UNANNOUNCED);
    this.predictions.set(call.id, predictions);
    this.reviewSoon();
  }

  /** For a model whose calls arrive whole, and so give no notice. */
  expectAny(): void {
    if (this.predictions.size > 0) return;
    this.predictions.set(UNANNOUNCED, predictTasks({}, true, 1));
    this.reviewSoon();
  }

  /** The call has its runs or was refused. Without an id: no expected call will be made. */
  forget(callId?: string): void {
    if (callId === undefined) this.predictions.clear();
    else this.predictions.delete(callId);
    this.reviewSoon();
  }

  private get expectsWork(): boolean {
    return this.predictions.size > 0 || this.supervisor.nextQueued() !== undefined;
  }

  /** The review waits for a timer, so that runs which are starting take their spares first. */
  reviewSoon(): void {
    const isIdle = !this.expectsWork && this.supervisor.liveCount === 0;
    if (isIdle && !this.context.drivers.hasSpares) return;
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      void this.review();
    });
  }

  private async review(): Promise<void> {
    const { host, drivers } = this.context;
    await host.ready;
    try {
      const ahead = await this.childrenAhead();
      const { prestart } = loadSettings().settings;
      const underWay = this.supervisor
        .expectedChildren()
        .filter((child) => prestart || child.isUnderWay);
      const isAtWork = !host.conversation.isIdle || this.supervisor.liveCount > 0;
      drivers.prestart([...underWay, ...ahead], isAtWork);
    } catch (error) {
      // A wrong prediction must cost only time: the call itself reports whatever is amiss.
      debugError("prestart", error);
      drivers.prestart([]);
    }
  }

  /** Leaves out those whose checkout is not ready yet. */
  private async childrenAhead(): Promise<Expected[]> {
    const { sandbox, workspaces } = this.context;
    const foldersOf = (all: Wanted[]): string[] =>
      all.flatMap(({ isolatedIn }) => isolatedIn ?? []);
    const atFirst = this.expectedChildren();
    if (foldersOf(atFirst).length === 0) return atFirst;

    const workingTrees = foldersOf(atFirst).map(async (folder) => workspaces.workingTreeOf(folder));
    await Promise.allSettled([sandbox.bindProblem(), ...workingTrees]);
    // Runs may have begun and taken their checkouts during that wait, and more would be a waste.
    const wanted = this.expectedChildren();
    const accesses = await workspaces.expect(foldersOf(wanted), () => this.reviewSoon());
    // The call may have been dropped meanwhile.
    if (!this.expectsWork) return [];
    return wanted.flatMap(({ role, boot, isolatedIn }) => {
      if (isolatedIn === undefined) return { role, boot };
      const access = accesses.shift();
      return access ? { role, boot: bootIn(access, boot) } : [];
    });
  }

  private expectedChildren(): Wanted[] {
    if (!this.expectsWork) return [];
    const { host, sandbox } = this.context;
    const catalog = loadCatalog(host.roleScope());
    const { prestart, maxDepth, maxConcurrent, maxChildren } = catalog.settings;
    if (!prestart || catalog.fatal || host.depth >= maxDepth) return [];

    // Probing the sandbox takes a process too, so the probes start early as well.
    void sandbox.problem();
    sandbox.throwawayPrefix([host.projectDir]).catch(() => {});

    const next = this.supervisor.nextQueued();
    const isolatedIn = next?.isIsolated ? next.cwd : undefined;
    const forQueue = next ? [{ role: next.role, boot: next.boot, isolatedIn }] : [];
    const forCalls = [...this.predictions.values()]
      .flat()
      .flatMap((predicted) => this.childFor(predicted, catalog));
    const freeSlots = Math.min(maxConcurrent, maxChildren) - this.supervisor.liveCount;
    return [...forQueue, ...forCalls.slice(0, Math.max(0, freeSlots))];
  }

  private childFor(
    { agent, cwd: typed, fork, isolation }: PredictedTask,
    { entries, settings }: Catalog,
  ): Wanted[] {
    const { host } = this.context;
    const cwd = resolveTyped(host.workingDir, typed);
    if (!isFolder(cwd)) return [];

    const role = entries.get(nameKey(agent))?.role;
    // A checkout costs too much to make one for a task that may never be written.
    if (!role && isolation) return [];
    const isIsolated = role && wantsIsolation(isolation, role, settings, this.context);
    const boot = chooseBoot({ role, cwd, fork }, settings, this.context);
    return [{ role, boot, isolatedIn: isIsolated ? cwd : undefined }];
  }
}
