import type { AssistantMessageEvent } from "@earendil-works/pi-ai";

/** A model that streams its calls sends shorter arguments in one piece too. */
const LONG_ARGUMENTS = 60;

/** Learns which models send a tool call in one piece, which leaves a child no time to boot. */
export class CallPace {
  private readonly abrupt = new Set<string>();
  private pieces = 0;

  hear(update: AssistantMessageEvent, model: string): void {
    if (update.type === "toolcall_start") this.pieces = 0;
    if (update.type === "toolcall_delta" && update.delta) this.pieces++;
    if (update.type !== "toolcall_end" || this.pieces > 1) return;

    const { name, arguments: input } = update.toolCall;
    if (name === "subagent" || JSON.stringify(input).length >= LONG_ARGUMENTS)
      this.abrupt.add(model);
  }

  isAbrupt(model: string): boolean {
    return this.abrupt.has(model);
  }
}
