// A child's conversation, drawn with the components that pi draws its own with.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { contentText, type ToolCall } from "@earendil-works/pi-ai";
import * as pi from "@earendil-works/pi-coding-agent";
import { type Component, Markdown, Spacer, Text, type TUI } from "@earendil-works/pi-tui";
import type { RunResult } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { followTranscript } from "../store/transcript.ts";
import { isRecord } from "../text/calls.ts";
import { inert, KB } from "../text/format.ts";

const MOST_BLOCKS = 200;
const MOST_TEXT = 64 * KB;

const TOOLS = new Map<
  string,
  (cwd: string) => ConstructorParameters<typeof pi.ToolExecutionComponent>[4]
>([
  ["bash", pi.createBashToolDefinition],
  ["edit", pi.createEditToolDefinition],
  ["find", pi.createFindToolDefinition],
  ["grep", pi.createGrepToolDefinition],
  ["ls", pi.createLsToolDefinition],
  ["read", pi.createReadToolDefinition],
  ["write", pi.createWriteToolDefinition],
]);

const safeText = (text: string): string =>
  inert(text.length > MOST_TEXT ? `[…]\n${text.slice(-MOST_TEXT)}` : text);

/** pi's components trust their text, and a child's may hold terminal escapes, also in a key. */
function harmless<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value), (_key, part: unknown) => {
    if (typeof part === "string") return safeText(part);
    if (!isRecord(part) || Array.isArray(part)) return part;
    return Object.fromEntries(Object.entries(part).map(([key, inner]) => [inert(key), inner]));
  });
}

/** What the transcript does not hold yet. */
type Present = Partial<
  Pick<Run, "openCalls" | "streaming"> & Pick<RunResult, "error" | "question" | "activity">
>;

export class TranscriptView {
  private readonly readMore: () => AgentMessage[];
  private blocks: Component[] = [];
  private readonly open = new Map<string, { view: pi.ToolExecutionComponent; output?: string }>();
  private isExpanded = false;

  constructor(
    private readonly tui: TUI,
    private readonly theme: pi.Theme,
    private readonly cwd: string,
    file: string,
  ) {
    this.readMore = followTranscript(file);
  }

  toggleExpanded(): void {
    this.isExpanded = !this.isExpanded;
    for (const block of this.blocks) {
      if (block instanceof pi.ToolExecutionComponent) block.setExpanded(this.isExpanded);
    }
  }

  render(
    { openCalls = [], streaming = "", error = "", question = "", activity = "" }: Present,
    width: number,
  ): string[] {
    for (const message of this.readMore().slice(-2 * MOST_BLOCKS)) this.add(harmless(message));
    this.blocks = this.blocks.slice(-MOST_BLOCKS);
    for (const { id, output } of openCalls) this.showOutput(id, output);

    // A check is in no transcript.
    const checks = openCalls.filter(({ id, output }) => output && !this.open.has(id));
    const now = [
      ...checks.flatMap(({ summary, output }) =>
        this.remark("muted", "$ ", safeText(`${summary}\n${output}`)),
      ),
      ...this.prose(safeText(streaming)),
      // A wait, as for a review or the merge queue, would look like a run that hangs.
      ...this.remark("muted", "… ", openCalls.length > 0 || streaming ? "" : safeText(activity)),
      ...this.remark("error", "! ", safeText(error)),
      ...this.remark("warning", "? ", safeText(question)),
    ];
    return [...this.blocks, ...now].flatMap((block) => block.render(width));
  }

  private add(message: AgentMessage): void {
    if (message.role === "user" || message.role === "custom") {
      this.blocks.push(...this.remark("accent", "> ", contentText(message.content)));
    } else if (message.role === "assistant") {
      this.blocks.push(
        ...this.prose(contentText(message.content)),
        ...message.content.flatMap((block) => (block.type === "toolCall" ? this.call(block) : [])),
        ...this.remark("error", "! ", message.errorMessage ?? ""),
      );
    } else if (message.role === "toolResult") {
      this.open.get(message.toolCallId)?.view.updateResult(message);
      this.open.delete(message.toolCallId);
    }
  }

  private call({ id, name, arguments: input }: ToolCall): Component {
    const { cwd } = this;
    // pi decodes a file URL before it shows it, which would bring an escape back.
    const hasUrl = /file:/i.test(JSON.stringify([input.path, input.file_path]));
    const looks = (hasUrl ? undefined : TOOLS.get(name)?.(cwd)) ?? {};
    const view = new pi.ToolExecutionComponent(
      name,
      id,
      input,
      { showImages: false },
      looks,
      this.tui,
      cwd,
    );
    view.setExpanded(this.isExpanded);
    this.open.set(id, { view });
    return view;
  }

  private showOutput(id: string, output: string | undefined): void {
    const call = this.open.get(id);
    if (!call || !output || output === call.output) return;
    call.output = output;
    call.view.updateResult(
      { content: [{ type: "text", text: inert(output) }], isError: false },
      true,
    );
  }

  private prose(text: string): Component[] {
    return text.trim()
      ? [new Spacer(1), new Markdown(text.trim(), 0, 0, pi.getMarkdownTheme())]
      : [];
  }

  private remark(color: pi.ThemeColor, mark: string, text: string): Component[] {
    return text.trim()
      ? [new Spacer(1), new Text(this.theme.fg(color, mark + text.trim()), 0, 0)]
      : [];
  }
}
