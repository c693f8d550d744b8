import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
  type ExtensionAPI,
  type ExtensionContext,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import type { RoleScope } from "../config/catalog.ts";
import type { Detour, Inheritance } from "../protocol/child-config.ts";
import { type Permissions, UNRESTRICTED } from "../protocol/permissions.ts";
import type { World } from "../protocol/world.ts";
import { Conversation } from "./conversation.ts";
import { Coordinator } from "./coordinator.ts";
import type { Facets } from "./facets.ts";
import { Link } from "./link.ts";

import { Trust } from "./trust.ts";
import { Turn } from "./turn.ts";
import { User } from "./user.ts";

/** The pi session that delegates. All other code reaches pi through this. */
export class Host {
  readonly conversation: Conversation;
  readonly coordinator: Coordinator;

  readonly trust: Trust;
  readonly turn: Turn;
  readonly user: User;
  /** 0 in the main agent, 1 in its children, and so on. */
  readonly depth = Math.max(0, Number.parseInt(process.env.PIEX_SUBAGENT_DEPTH ?? "", 10) || 0);
  /** The flags that pi was started with. */
  readonly flags = parseArgs(process.argv.slice(2));
  private readonly link: Link;
  private loadedFacets: Facets | undefined;

  constructor(pi: ExtensionAPI) {
    this.link = new Link(pi);
    this.conversation = new Conversation(this.link);
    this.coordinator = new Coordinator(this.link);
    this.turn = new Turn(this.link);
    this.user = new User(this.link);
    this.trust = new Trust(this.link, this.flags.projectTrustOverride);
  }

  /** Adds the parts that load with the engine, and not when pi starts. */
  complete(Kind: typeof Facets): void {
    this.loadedFacets ??= new Kind(this.link, this.coordinator);
  }

  private get facets(): Facets {
    if (!this.loadedFacets) throw new Error("The engine has not been loaded.");
    return this.loadedFacets;
  }

  get dialogs(): Facets["dialogs"] {
    return this.facets.dialogs;
  }

  get gates(): Facets["gates"] {
    return this.facets.gates;
  }

  get models(): Facets["models"] {
    return this.facets.models;
  }

  get shell(): Facets["shell"] {
    return this.facets.shell;
  }

  get tools(): Facets["tools"] {
    return this.facets.tools;
  }

  noteScreenTaken(isTaken: boolean): void {
    this.link.isScreenTaken = isTaken;
  }

  /** Takes the first context that pi hands out. An embedded pi may never say that it has started. */
  attach(ctx: ExtensionContext): void {
    if (this.link.isAttached) return;
    this.link.attach(this.link.pi, ctx);
    this.trust.noteStart();
  }

  inherit(inheritance: Inheritance): void {
    this.link.inherited = inheritance;
  }

  get inherited(): Inheritance | undefined {
    return this.link.inherited;
  }

  /** What this pi may do, and so the most that any run it starts may do. */
  get permissions(): Permissions {
    return this.inherited?.permissions ?? UNRESTRICTED;
  }

  /** The checkouts that this pi works in, outermost first. */
  get detours(): Detour[] {
    return this.inherited?.detours ?? [];
  }

  get projectDir(): string {
    return this.link.ctx.cwd;
  }

  /** Where a `cwd` starts from. In a child, that is its own working folder. */
  get workingDir(): string {
    return this.inherited?.cwd ?? this.projectDir;
  }

  /** What a child can ask of this pi. Its model requests pass `Providers` first. */
  get world(): Omit<World, "callModel"> {
    return {
      judgeCall: (call, exchange) => this.gates.judgeCall(call, exchange),
      judgeResult: (call, exchange) => this.gates.judgeResult(call, exchange),
      runTool: (call, exchange) => this.tools.run(call, exchange),
      routeModel: (call, { signal }) => this.models.route(call, signal),
    };
  }

  /** Tells other extensions. They get a copy, as they may change it. */
  async announce(channel: string, news: unknown): Promise<void> {
    const copy = structuredClone(news);
    await this.ready;
    try {
      this.link.pi.events.emit(channel, copy);
    } catch {
      // The session has ended, and its extensions with it.
    }
  }

  noteRequest(messages: AgentMessage[]): void {
    this.conversation.lastRequest = messages;
    this.link.hasPrompted = true;
  }

  /** Await this before using the host from a timer or a callback: pi may be reloading. */
  get ready(): Promise<void> {
    return this.link.ready;
  }

  /** Makes `ready` wait until `resume`. */
  suspend(): void {
    this.link.suspend();
  }

  resume(): void {
    this.link.resume();
  }

  /** Gives pi's handles to the engine of an older version, which needs them in order to close. */
  lendHandles(borrower: object): void {
    Object.assign(borrower, { pi: this.link.pi, ctx: this.link.ctx });
  }

  /** After a reload, goes on with the handles that a newer host was given. */
  takeHandlesOf({ link }: Host): void {
    this.link.attach(link.pi, link.ctx);
    // A reload closes every dialog without sending an event.
    this.noteScreenTaken(false);
  }

  /** The file of each skill that pi has loaded, by name. */
  skills(): Map<string, string> {
    const commands = this.link.pi.getCommands().filter(({ source }) => source === "skill");
    return new Map(
      commands.map(({ name, sourceInfo }) => [name.replace(/^skill:/, ""), sourceInfo.path]),
    );
  }

  roleScope(): RoleScope {
    return {
      projectDir: this.projectDir,
      isTrusted: () => this.trust.isExplicit(),
      allowAgents: this.inherited?.allowAgents,
    };
  }
}
