// What passes between parent and child from one turn to the next.
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Notice, ToParent } from "../protocol/requests.ts";
import { notify } from "./notices.ts";

export function askBeforeEachTurn(pi: ExtensionAPI, parent: ToParent): void {
  let turns = 0;
  pi.on("turn_start", async (_event, ctx) => {
    const checkpoint = ++turns;
    notify(pi, { type: "checkpoint", id: checkpoint });
    await parent.request("proceed", { checkpoint }).catch(() => ctx.abort());
  });
}

/** The warning that a limit is near. It ends every request from then on, and is no part of the history. */
export class Warning {
  private text: string | undefined;
  private readonly given = Promise.withResolvers<void>();

  /** Resolves once a request has it. */
  set(text: string): Promise<void> {
    this.text = text;
    return this.given.promise;
  }

  addTo(messages: AgentMessage[]): AgentMessage[] {
    if (!this.text) return messages;
    this.given.resolve();
    return [...messages, { role: "user", content: this.text, timestamp: Date.now() }];
  }
}

/** Tells the parent how the round ends. No model is called after that. */
export async function endRound(
  pi: ExtensionAPI,
  notice: Notice,
  ctx: ExtensionContext,
): Promise<void> {
  notify(pi, notice);
  ctx.abort();
}

export function manageCompactions(pi: ExtensionAPI): void {
  let answered = false;
  pi.on("message_end", ({ message }) => {
    answered = message.role === "assistant" && message.stopReason === "stop";
  });
  // A summary after the answer would be paid for and thrown away, and a limit could strike meanwhile.
  pi.on("session_before_compact", () => ({ cancel: answered }));
  pi.on("session_compact", ({ compactionEntry: entry }, ctx) => {
    const branch = ctx.sessionManager.getBranch();
    const keptMessages = branch
      .slice(branch.findIndex(({ id }) => id === entry.firstKeptEntryId))
      .filter(
        (kept) =>
          kept.type === "custom_message" ||
          (kept.type === "message" && kept.message.role !== "system"),
      );
    notify(pi, { type: "compacted", entry, keptMessages: keptMessages.length });
  });
}
