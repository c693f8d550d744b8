import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { contentText } from "@earendil-works/pi-ai";
import { paragraphs } from "../briefing/prompt.ts";
import { MEMORY_TOOL } from "../protocol/tool-policy.ts";

/** Text this long is a report, and what is under a third of it only a closing remark. */
const REPORT_LENGTH = 300;
const REMARK_SHARE = 1 / 3;

/** Gathers all that a child reported, so that no closing remark hides a report. */
export class AnswerCollector {
  /** More than one if it was spoken to again after it had answered, as by a late steer. */
  private given: string[] = [];
  /** The last text that was not meant to stand: said along with a tool call, or sent back. */
  private aside = "";

  get exists(): boolean {
    return this.given.length > 0;
  }

  hear(message: AgentMessage): void {
    if (message.role !== "assistant") return;
    const text = contentText(message.content);
    if (!text.trim()) return;

    const calls = message.content.filter((block) => block.type === "toolCall");
    const onlyTakesNotes = calls.length > 0 && calls.every(({ name }) => name === MEMORY_TOOL);
    if (message.stopReason === "stop") this.give(text);
    else if (onlyTakesNotes && text.length >= REPORT_LENGTH) this.give(text);
    else if (message.stopReason === "toolUse" && !this.dwarfs(text)) this.aside = text;
  }

  /** There was an objection, and the child is asked for its whole answer again. */
  sendBack(): void {
    this.aside = paragraphs(...this.given);
    this.given = [];
  }

  /** In order. `last` is what the attempt ended with. */
  parts(last: string): string[] {
    return !last || this.given.at(-1) === last ? this.given : [...this.given, last];
  }

  private dwarfs(text: string): boolean {
    return this.aside.length >= REPORT_LENGTH && text.length < this.aside.length * REMARK_SHARE;
  }

  private give(text: string): void {
    if (this.dwarfs(text)) this.given.push(this.aside);
    if (this.given.at(-1) !== text) this.given.push(text);
    this.aside = "";
  }
}
