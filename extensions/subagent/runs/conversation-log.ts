import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
  contentText,
  getCurrentSystemMessage,
  type Message,
  type SystemMessage,
} from "@earendil-works/pi-ai";
import type { VirtualModelStateData } from "@earendil-works/pi-coding-agent";
import { asHistory } from "../briefing/fork-history.ts";
import { paragraphs, tagged } from "../briefing/prompt.ts";
import type { ChildEvent } from "../drivers/driver.ts";
import type { Plan } from "../planning/plan.ts";
import { STEER_TYPE } from "../protocol/requests.ts";
import type { InstructionMark, Transcript } from "../store/transcript.ts";
import type { Run } from "./run.ts";

/** A run's conversation: what a child starts from, and where its messages are written. */
export class ConversationLog {
  /** A fork's share of the parent's conversation, until it is in the transcript. */
  private inherited: Message[];
  private parentPrompt: SystemMessage | undefined;
  /** The part of the next child's prompt that comes from the run's caller. */
  private comingInstruction = "";
  /** No child has begun on this conversation yet. */
  isFresh: boolean;

  constructor(
    private readonly run: Run,
    private readonly plan: Plan,
    private readonly transcript: Transcript,
    /** The run's earlier rounds, oldest first. */
    private readonly earlier: Run[],
  ) {
    // A fork that was skipped, or stopped in the queue, begins in a later round.
    const isUnbegunFork = (): boolean => Boolean(plan.fork) && transcript.resume().length === 0;
    this.isFresh = run.record.round === 1 || isUnbegunFork();
    this.inherited = this.isFresh ? (plan.fork ?? []) : [];
  }

  /** At first nothing, or the parent's conversation for a fork. Later, the run's own. */
  soFar(): Message[] {
    const messages = this.isFresh ? this.inherited : asHistory(this.transcript.resume());
    this.parentPrompt = getCurrentSystemMessage(messages);
    return messages;
  }

  /** The next child begins a new conversation. The transcript keeps the old one. */
  startOver(): void {
    this.isFresh = true;
    this.inherited = this.plan.fork ?? [];
    this.transcript.startOver();
  }

  expectInstruction(text: string): void {
    this.comingInstruction = text;
  }

  /** The task and all that its caller has added since. Of the child's own words, only its questions. */
  instructions(): string {
    const marked = this.transcript.instructions();
    const [task, ...later] = [...this.earlier, this.run].flatMap(({ record }) => {
      const told = marked.filter(({ round }) => round === record.round).map(({ text }) => text);
      // A round has no marks if it never began, or if an older version wrote it.
      const texts = told.length > 0 ? told : [record.task];
      return [
        ...texts.map((text) => ({ tag: "later_message", text })),
        ...(record.question ? [{ tag: "subagent_asked", text: record.question }] : []),
      ];
    });
    return paragraphs(task?.text, ...later.map(({ tag, text }) => tagged(tag, text)));
  }

  /** What routers stored in the conversation that `soFar` gave. */
  routerStates(): VirtualModelStateData[] {
    return this.isFresh ? [...this.plan.routerStates] : this.transcript.routerStates;
  }

  write(event: ChildEvent): void {
    this.add(event);
    const hasGaps = this.transcript.isBehind || undefined;
    if (hasGaps !== this.run.record.hasGaps) this.run.amend({ hasGaps });
  }

  private markFor(message: AgentMessage): InstructionMark | undefined {
    const { round } = this.run.record;
    if (message.role === "custom" && message.customType === STEER_TYPE)
      return (message.details as { ids: number[] }).ids.length > 0 ? { round } : undefined;

    const text = this.comingInstruction;
    if (message.role !== "user" || !text) return undefined;
    this.comingInstruction = "";
    return text === contentText(message.content) ? { round } : { round, text };
  }

  private add(event: ChildEvent): void {
    const { run, plan, transcript, inherited } = this;
    switch (event.type) {
      case "started":
        // A fork's history is written only now. Had it been written before the child began, a
        // follow-up would take it for the run's own, and go on without the task.
        for (const state of this.isFresh ? plan.routerStates : [])
          run.onDisk(() => transcript.addRouterState(state));
        this.inherited = [];
        this.isFresh = false;
        if (inherited.length > 0) run.onDisk(() => transcript.addMessages(inherited));
        break;
      case "message":
        // A fork never sends its own system messages, so they are no part of its conversation.
        if (plan.fork && event.message.role === "system") break;
        run.onDisk(() => transcript.addMessages([event.message], this.markFor(event.message)));
        break;
      case "routerState":
        run.onDisk(() => transcript.addRouterState(event.data));
        break;
      case "compacted": {
        const systemMessage = plan.fork ? this.parentPrompt : event.entry.systemMessage;
        run.onDisk(() =>
          transcript.addCompaction({ ...event.entry, systemMessage }, event.keptMessages),
        );
      }
    }
  }
}
