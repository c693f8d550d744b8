// Ties the engine to the life of one pi session, and loads it only when something needs it.

import { setImmediate as nextTick } from "node:timers/promises";
import type { SessionShutdownEvent } from "@earendil-works/pi-coding-agent";
import { cachedRoleList } from "../config/role-list-cache.ts";
import { TIMINGS } from "../config/timings.ts";
import type { Engine, EngineOptions } from "../engine/engine.ts";
import type { Host } from "../host/host.ts";
import { Refusal } from "../util/errors.ts";
import { type Factory, Handover, type SessionState } from "./reload.ts";
import { hasUnfinishedBusiness } from "./startup.ts";

type Runtime = typeof import("../runtime.ts");
type RolesModule = typeof import("../tools/role-list.ts");

const LOADED_AT = Date.now();

// Code is loaded once, and serves each session of this pi.
let rolesModule: Promise<RolesModule> | undefined;
let runtimeModule: Promise<Runtime> | undefined;

function importRoles(): Promise<RolesModule> {
  rolesModule ??= import("../tools/role-list.ts");
  return rolesModule;
}

async function importRuntime(): Promise<Runtime> {
  // The imports take turns, or pi's loader would hand the second the first one's half-loaded modules.
  await importRoles();
  const runtime = await import("../runtime.ts");
  if (runtime.sourceChangedSince(LOADED_AT)) {
    throw new Refusal(
      "pi-delegate was updated after pi started. The user has to run /reload first.",
    );
  }
  return runtime;
}

export class Session {
  roleList = "";
  private state: SessionState;
  private handover: Handover | undefined;

  constructor(
    host: Host,
    private readonly options: EngineOptions = {},
  ) {
    this.state = { host };
  }

  get host(): Host {
    return this.state.host;
  }

  get engine(): Engine | undefined {
    return this.state.engine;
  }

  async start(isReload: boolean): Promise<void> {
    this.handover = new Handover(this.host.conversation.id);
    if (isReload) this.state = await this.handover.take(this.state);
    this.hideWidget();

    const isCarried = this.engine !== undefined;
    if (!isCarried && !hasUnfinishedBusiness(this.host)) return;

    const { runtime, engine } = await this.load();
    if (isCarried) return;
    runtime.nameUnfinishedJobs(engine);
    for (const problem of engine.store.problems) void this.host.user.tell(problem, "warning");
  }

  async load(): Promise<{ runtime: Runtime; engine: Engine }> {
    runtimeModule ??= importRuntime();
    const runtime = await runtimeModule;

    const { state } = this;
    state.engine ??= new runtime.Engine(state.host, this.options);
    const { engine } = state;
    state.hideWidget ??= runtime.showBackgroundRuns(engine);
    await engine.recovered();
    return { runtime, engine };
  }

  /** Acts on the engine if there is one, or if one is loading. */
  async whenLoaded(act: (engine: Engine) => void): Promise<void> {
    await runtimeModule?.catch(() => {});
    // Lets those who waited for the load go first.
    await nextTick();
    if (this.engine) act(this.engine);
  }

  async refreshRoleList(): Promise<void> {
    const scope = this.host.roleScope();
    this.roleList = await cachedRoleList(scope, async () => (await importRoles()).roleList(scope));
  }

  /** `factory` registers this very version again. */
  async shutDown(reason: SessionShutdownEvent["reason"], factory: Factory): Promise<void> {
    this.handover ??= new Handover(this.host.conversation.id);
    await this.whenLoaded(() => this.hideWidget());

    if (reason === "reload" && !(await this.makesWayForUpdate())) {
      this.handover.leave(
        this.state,
        factory,
        this.options.timings?.reloadWaitMs ?? TIMINGS.reloadWaitMs,
      );
      return;
    }
    this.handover.end();
    await this.tellOfLiveRuns(reason);
    await this.engine?.close(
      `Stopped, because ${reason === "quit" ? "pi quit" : "the user left this session"}.`,
    );
  }

  /** Asks only at a terminal: a program that drives pi may answer no dialog, and is told instead. */
  async mayLeave(): Promise<boolean> {
    const { user } = this.host;
    const work = user.hasTerminal ? await this.workAtStake() : undefined;
    if (!work) return true;
    return user.ui.confirm(`Leave this session, and stop ${work.what}?`, work.advice);
  }

  async remindAfterCompaction(willRetry: boolean): Promise<void> {
    if (this.engine) (await runtimeModule)?.remindAfterCompaction(this.engine, willRetry);
  }

  private async workAtStake(): Promise<ReturnType<Runtime["workAtStake"]>> {
    return this.engine && (await runtimeModule)?.workAtStake(this.engine);
  }

  private async tellOfLiveRuns(reason: SessionShutdownEvent["reason"]): Promise<void> {
    const { user } = this.host;
    const work = await this.workAtStake();
    if (!work) return;

    const text = `Stopped ${work.what}. ${work.advice}`.trim();
    // pi cannot ask before it quits, and its screen is gone by now.
    if (reason === "quit" && user.hasTerminal) process.stderr.write(`${text}\n`);
    if (reason !== "quit" && user.isPresent && !user.hasTerminal) user.ui.notify(text, "warning");
  }

  private async makesWayForUpdate(): Promise<boolean> {
    const runtime = await runtimeModule?.catch(() => undefined);
    const isOutdated = runtimeModule !== undefined && (runtime?.SOURCE.isOutdated ?? true);
    return isOutdated && (this.engine?.isAtRest ?? true);
  }

  private hideWidget(): void {
    this.state.hideWidget?.();
    this.state.hideWidget = undefined;
  }
}
