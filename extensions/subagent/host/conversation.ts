import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { BoundaryResult, ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import { saveSessionNow } from "../pi-internals/session.ts";
import { ASKED_ENTRY, type RunResult } from "../protocol/result.ts";
import type { Link } from "./link.ts";

type CustomMessage = Parameters<ExtensionAPI["sendMessage"]>[0];
type UsageRecord = Parameters<ExtensionAPI["appendUsage"]>[0];

/** The parent's own session: what was said in it, and ways to add to it. */
export class Conversation {
  /** The messages of the latest model request, which a fork starts from. */
  lastRequest: AgentMessage[] = [];
  private branch: { leaf: string | undefined; entries: Set<string> } | undefined;

  constructor(private readonly link: Link) {}

  get id(): string {
    return this.link.ctx.sessionManager.getSessionId();
  }

  /** False under `--no-session`. */
  get isSaved(): boolean {
    return this.link.ctx.sessionManager.getSessionFile() !== undefined;
  }

  get isIdle(): boolean {
    return this.link.ctx.isIdle();
  }

  /** pi can also be busy outside a turn, as when it compacts. */
  get isInTurn(): boolean {
    return this.link.ctx.signal !== undefined;
  }

  entries(): SessionEntry[] {
    return this.link.ctx.sessionManager.getEntries();
  }

  /** Whether this session began as a copy of another, as by /clone or /fork. */
  get isCopy(): boolean {
    return this.link.ctx.sessionManager.getHeader()?.parentSession !== undefined;
  }

  get latestEntry(): string | undefined {
    return this.link.ctx.sessionManager.getLeafId() ?? undefined;
  }

  /** Whether the user has left this entry behind, with /tree. */
  isOnAnotherBranch(entry: string | undefined): boolean {
    const { sessionManager } = this.link.ctx;
    if (entry === undefined || !sessionManager.getEntry(entry)) return false;

    const leaf = this.latestEntry;
    if (!this.branch || this.branch.leaf !== leaf) {
      this.branch = { leaf, entries: new Set(sessionManager.getBranch().map(({ id }) => id)) };
    }
    return !this.branch.entries.has(entry);
  }

  /** Makes the session name runs that no tool call started, and sees to it that it can be resumed. */
  noteAsked(results: RunResult[]): void {
    this.link.pi.appendEntry(ASKED_ENTRY, { results });
    saveSessionNow(this.link.ctx);
  }

  systemPrompt(): string {
    return this.link.ctx.getSystemPrompt();
  }

  /** Adds a message, and starts a turn for it. */
  wake(message: CustomMessage): void {
    this.link.pi.sendMessage(message, { triggerTurn: true });
  }

  append(message: CustomMessage): void {
    this.link.pi.sendMessage(message, { triggerTurn: false });
  }

  /** For a turn that is about to ask the model again. An appended message would come only after that. */
  addToNextRequest(message: CustomMessage): void {
    this.link.pi.sendMessage(message, { deliverAs: "steer" });
  }

  addUsage(record: UsageRecord): void {
    this.link.pi.appendUsage(record);
  }

  interrupt(): void {
    this.link.ctx.abort();
  }

  /** Calls back once, between the end of a turn and the next model call. */
  afterNextTurn(atBoundary: () => BoundaryResult | undefined): void {
    // A turn_end handler makes pi copy the session after each turn, so it is set only while needed.
    const stopListening = this.link.pi.on("turn_end", ({ outcome }, ctx) => {
      if (outcome !== "completed" || ctx.signal?.aborted) return undefined;
      stopListening();
      return atBoundary();
    });
  }
}
