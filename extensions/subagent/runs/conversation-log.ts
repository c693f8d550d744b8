import { getCurrentSystemMessage, type Message, type SystemMessage } from "@earendil-works/pi-ai";
import { asHistory } from "../briefing/fork-history.ts";
import type { ChildEvent } from "../drivers/driver.ts";
import type { Plan } from "../planning/plan.ts";
import type { Transcript } from "../store/transcript.ts";
import type { Run } from "./run.ts";

/** A run's conversation: what a child starts from, and where its messages are written. */
export class ConversationLog {
  /** A fork's share of the parent's conversation, until it is in the transcript. */
  private inherited: Message[];
  private parentPrompt: SystemMessage | undefined;
  /** No child has begun on this run yet. */
  isFresh: boolean;

  constructor(
    private readonly run: Run,
    private readonly plan: Plan,
    private readonly transcript: Transcript,
  ) {
    this.isFresh = run.record.round === 1;
    this.inherited = this.isFresh ? (plan.fork ?? []) : [];
  }

  /** At first nothing, or the parent's conversation for a fork. Later, the run's own. */
  soFar(): Message[] {
    const messages = this.isFresh ? this.inherited : asHistory(this.transcript.resume());
    this.parentPrompt = getCurrentSystemMessage(messages);
    return messages;
  }

  write(event: ChildEvent): void {
    this.add(event);
    const hasGaps = this.transcript.isBehind || undefined;
    if (hasGaps !== this.run.record.hasGaps) this.run.amend({ hasGaps });
  }

  private add(event: ChildEvent): void {
    const { run, plan, transcript, inherited } = this;
    switch (event.type) {
      case "started":
        // A fork's history is written only now. Had it been written before the child began, a
        // follow-up would take it for the run's own, and go on without the task.
        this.inherited = [];
        this.isFresh = false;
        if (inherited.length > 0) run.onDisk(() => transcript.addMessages(inherited));
        break;
      case "message":
        // A fork never sends its own system messages, so they are no part of its conversation.
        if (plan.fork && event.message.role === "system") break;
        run.onDisk(() => transcript.addMessages([event.message]));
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
