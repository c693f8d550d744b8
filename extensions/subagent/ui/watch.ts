// The overlay that follows one run's transcript.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, type Focusable, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { isWithin } from "../config/paths.ts";
import type { Run } from "../runs/run.ts";
import { onProgress } from "../scheduling/progress.ts";
import type { Supervisor } from "../scheduling/supervisor.ts";
import { statusLine } from "./card.ts";
import { closes, contentHeight, contentWidth, framed, padded, scrollBy } from "./frame.ts";
import { StatusRow } from "./status-row.ts";
import { nestedResult, type Subject } from "./subject.ts";
import { TranscriptView } from "./transcript-view.ts";

export interface WatchActions {
  /** Resolves to what became of the message. */
  send(run: Run, text: string): Promise<string>;
  close(): void;
}

export function sendHint({ live, record }: Run): string {
  if (live) return "s steer";
  return record.status === "needs_input" ? "s answer" : "s continue";
}

function transcriptOf(subject: Subject): string {
  const { run } = subject;
  const file = (nestedResult(subject) ?? run.summary()).transcriptPath;
  // A nested run's path is a child's word.
  return isWithin(run.dir, file) ? file : "";
}

export class WatchView implements Component, Focusable {
  focused = false;
  private readonly transcript: TranscriptView;
  private readonly status: StatusRow;
  private linesBack = 0;
  readonly dispose: () => void;

  constructor(
    private readonly tui: TUI,
    private readonly theme: Theme,
    private readonly supervisor: Supervisor,
    private readonly subject: Subject,
    private readonly actions: WatchActions,
  ) {
    this.transcript = new TranscriptView(
      tui,
      theme,
      subject.run.record.setup.cwd,
      transcriptOf(subject),
    );
    this.status = new StatusRow(tui, theme);
    this.dispose = onProgress(supervisor, () => tui.requestRender());
  }

  /** A message to an ended run starts its next round, and the view moves on with it. */
  private get run(): Run {
    const { run } = this.subject;
    return this.supervisor.registry.rounds(run.record.id).at(-1) ?? run;
  }

  invalidate(): void {}

  handleInput(key: string): void {
    const down = scrollBy(key, contentHeight(this.tui));
    if (this.status.isTyping) this.status.handleInput(key);
    else if (down) this.linesBack = Math.max(0, this.linesBack - down);
    else if (matchesKey(key, "ctrl+o")) this.transcript.toggleExpanded();
    else if (closes(key)) this.actions.close();
    else if (this.subject.trail.length === 0) this.act(key);
    this.tui.requestRender();
  }

  render(width: number): string[] {
    const { theme, run } = this;
    const inner = contentWidth(width);
    const height = contentHeight(this.tui);
    const nested = nestedResult(this.subject);
    const result = nested ?? run.summary();
    const present = nested ?? { ...result, openCalls: run.openCalls, streaming: run.streaming };
    const transcript = this.transcript.render(present, inner);
    this.linesBack = Math.min(this.linesBack, Math.max(0, transcript.length - height));
    const visible = transcript.slice(0, transcript.length - this.linesBack).slice(-height);
    const controls = nested ? [] : [sendHint(run), ...(run.live ? ["x stop"] : [])];
    const keys = [...controls, "↑↓ scroll", "ctrl+o expand", "esc close"];

    const rows = [
      statusLine(result, theme),
      ...padded(visible, height),
      ...this.status.render(keys.join(" · "), inner, this.focused),
    ];
    return framed(rows, theme, width);
  }

  private act(key: string): void {
    if (matchesKey(key, "s")) this.status.askFor((text) => this.actions.send(this.run, text));
    else if (matchesKey(key, "x")) void this.supervisor.stop(this.run, "Killed by the user.");
  }
}
