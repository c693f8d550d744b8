// Ties the engine to the life of one pi session, and loads it only when something needs it.
import { existsSync, readdirSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";
import {
  type ExtensionAPI,
  type ExtensionContext,
  hasTrustRequiringProjectResources,
  type SessionShutdownEvent,
} from "@earendil-works/pi-coding-agent";
import type { Parent } from "./config/parent.ts";
import { owedDir, sessionRunsDir } from "./config/paths.ts";
import type { Engine } from "./tools/engine.ts";

type Runtime = typeof import("./runtime.ts");

/** What crosses a `/reload`, which discards every module. */
interface Carried {
  parent: Parent;
  engine: Engine | undefined;
  arrived(): void;
}

const carriedKey = (ctx: ExtensionContext): symbol =>
  Symbol.for(`pi-delegate.reload.${ctx.sessionManager.getSessionId()}`);

let roleListModule: Promise<typeof import("./tools/role-list.ts")> | undefined;
let runtimeModule: Promise<Runtime> | undefined;

function loadRoleList(): Promise<typeof import("./tools/role-list.ts")> {
  roleListModule ??= import("./tools/role-list.ts");
  return roleListModule;
}

/** One after the other: pi's loader would hand a second import the half-loaded modules of the first. */
function loadRuntime(): Promise<Runtime> {
  runtimeModule ??= loadRoleList().then(() => import("./runtime.ts"));
  return runtimeModule;
}

function owesResults(ctx: ExtensionContext): boolean {
  const folder = owedDir(sessionRunsDir(ctx.sessionManager.getSessionId()));
  return existsSync(folder) && readdirSync(folder).length > 0;
}

export class Session {
  /** Unset until the first delegation, command or owed result. */
  engine: Engine | undefined;
  roleList = "";
  private known: Parent | undefined;
  private hideWidget: (() => void) | undefined;

  constructor(private readonly pi: ExtensionAPI) {}

  parent(ctx: ExtensionContext): Parent {
    this.known ??= {
      pi: this.pi,
      ctx,
      ready: Promise.resolve(),
      trustWasDecided: hasTrustRequiringProjectResources(ctx.cwd),
      lastRequest: [],
    };
    return this.known;
  }

  async start(ctx: ExtensionContext): Promise<void> {
    const carried: Carried | undefined = Reflect.get(globalThis, carriedKey(ctx));
    Reflect.deleteProperty(globalThis, carriedKey(ctx));
    this.known = carried && Object.assign(carried.parent, { pi: this.pi, ctx });
    this.engine = carried?.engine;
    carried?.arrived();
    this.engine?.courier.onReload();
    this.parent(ctx);
    if (!this.engine && !owesResults(ctx)) return;
    const { engine } = await this.load();
    for (const problem of carried ? [] : engine.supervisor.store.problems) {
      if (ctx.hasUI) ctx.ui.notify(problem, "warning");
      else process.stderr.write(`${problem}\n`);
    }
  }

  async load(ctx?: ExtensionContext): Promise<{ runtime: Runtime; engine: Engine }> {
    const parent = ctx ? this.parent(ctx) : this.known;
    if (!parent) throw new Error("The session has not started.");
    const runtime = await loadRuntime();
    this.engine ??= new runtime.Engine(parent);
    this.hideWidget ??= runtime.showBackgroundRuns(this.engine);
    return { runtime, engine: this.engine };
  }

  /** Acts on the engine if there is one, or if one is loading. */
  async whenLoaded(act: (engine: Engine) => void): Promise<void> {
    await runtimeModule;
    // Lets those who waited for the load go first.
    await nextTick();
    if (this.engine) act(this.engine);
  }

  async refreshRoleList(ctx: ExtensionContext): Promise<void> {
    this.roleList = (await loadRoleList()).roleList(this.parent(ctx));
  }

  async shutDown({ reason }: SessionShutdownEvent, ctx: ExtensionContext): Promise<void> {
    await this.whenLoaded(() => this.hideWidget?.());
    if (reason !== "reload") {
      await this.engine?.close(
        reason === "quit" ? "Stopped, because pi quit." : "Stopped, because the user left this session.",
      );
      return;
    }
    const parent = this.parent(ctx);
    const { promise, resolve: arrived } = Promise.withResolvers<void>();
    parent.ready = promise;
    Reflect.set(globalThis, carriedKey(ctx), { parent, engine: this.engine, arrived } satisfies Carried);
  }
}
