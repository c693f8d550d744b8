// The overlay with all the runs of the session, and what can be done with each.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, type Focusable, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { applyChanges, undoChanges } from "../actions/changes.ts";
import { killAsUser } from "../actions/control.ts";
import { overallOf } from "../actions/inspection.ts";
import { loadSettings } from "../config/settings.ts";
import type { Engine } from "../engine/engine.ts";
import { describeTally, type RunResult, tallyOf } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { onProgress } from "../scheduling/progress.ts";
import { formatCost, oneLine } from "../text/format.ts";
import { callForAnswer, runName, spread } from "./card.ts";
import { closes, contentHeight, contentWidth, framed, padded, scrollBy } from "./frame.ts";
import { StatusRow } from "./status-row.ts";
import { nestedResult, type Subject, subjectKey, subjectsOf } from "./subject.ts";
import { sendHint } from "./watch.ts";

/** The view to open next. Afterwards the list comes back. */
export interface Opening {
  view: "watch" | "diff";
  subject: Subject;
}

export interface ListActions {
  send(run: Run, text: string): Promise<string>;
  close(next?: Opening): void;
}

function urgency({ record, waitsForUser }: Run): number {
  if (record.status === "needs_input" || waitsForUser) return 3;
  if (record.status === "running") return 2;
  return record.status === "queued" ? 0 : 1;
}

function keysFor(subject: Subject | undefined): string {
  if (!subject) return "esc close";
  const { run, trail } = subject;
  if (trail.length > 0) return `⏎ watch · only ${run.record.id} controls it · esc`;
  const { status, changes } = run.record;
  const mayStop = run.live || status === "needs_input";
  const onChanges = changes ? ["d diff", changes.state === "applied" ? "u undo" : "a apply"] : [];
  return ["⏎ watch", sendHint(run), ...(mayStop ? ["x stop"] : []), ...onChanges, "esc"].join(
    " · ",
  );
}

function rowOf(result: RunResult, lead: string, theme: Theme, width: number): string {
  const { status, waitsForUser, question, activity, error, title, changes, usage } = result;
  const asks = status === "needs_input" || waitsForUser;
  const topic = oneLine((asks ? question : undefined) ?? activity ?? error ?? title);
  const facts = [
    ...(changes ? [`+${changes.added} -${changes.removed} ${changes.state}`] : []),
    ...(usage.cost && status !== "queued" ? [formatCost(usage.cost.total)] : []),
  ];
  const left = `${lead}${runName(result, theme)} ${asks ? `${callForAnswer(theme)} ` : ""}${theme.fg("muted", topic)}`;
  return spread(left, theme.fg("muted", facts.join(" · ")), width);
}

export class RunList implements Component, Focusable {
  focused = false;
  private readonly status: StatusRow;
  /** As last drawn, so that a key acts on what the user sees. */
  private subjects: Subject[] = [];
  private top = 0;
  readonly dispose: () => void;

  constructor(
    private readonly tui: TUI,
    private readonly theme: Theme,
    private readonly engine: Engine,
    private readonly actions: ListActions,
    /** By key, so that the mark stays on its run when the order changes. */
    private chosenKey?: string,
  ) {
    this.status = new StatusRow(tui, theme);
    this.dispose = onProgress(engine.supervisor, () => tui.requestRender());
  }

  private get place(): number {
    return Math.max(
      0,
      this.subjects.findIndex((subject) => subjectKey(subject) === this.chosenKey),
    );
  }

  invalidate(): void {}

  handleInput(key: string): void {
    const down = scrollBy(key, contentHeight(this.tui));
    const subject = this.subjects[this.place];
    if (this.status.isTyping) this.status.handleInput(key);
    else if (closes(key)) this.actions.close();
    else if (down) this.move(down);
    else if (subject && matchesKey(key, "enter")) this.actions.close({ view: "watch", subject });
    else if (subject?.trail.length === 0) this.act(key, subject);
    this.tui.requestRender();
  }

  render(width: number): string[] {
    const { theme } = this;
    const inner = contentWidth(width);
    const height = contentHeight(this.tui);
    const runs = this.engine.supervisor.registry
      .listed(loadSettings().settings.archiveAfterMinutes)
      .map(({ run }) => run)
      .reverse()
      .sort((a, b) => urgency(b) - urgency(a));
    this.subjects = runs.flatMap(subjectsOf);
    const chosen = this.subjects[this.place];
    this.chosenKey = chosen && subjectKey(chosen);

    const tally = describeTally(tallyOf(runs.map(({ record }) => record)));
    const rows = [
      `${theme.bold("Subagents")} ${theme.fg("muted", tally || "No runs in this session yet.")}`,
      ...padded(this.visibleRows(inner, height), height),
      ...this.status.render(keysFor(chosen), inner, this.focused),
    ];
    return framed(rows, theme, width);
  }

  private visibleRows(width: number, height: number): string[] {
    const { place, theme } = this;
    const { registry } = this.engine.supervisor;
    this.top = Math.min(place, Math.max(this.top, place - height + 1));
    return this.subjects.slice(this.top, this.top + height).map((subject, row) => {
      const mark = this.top + row === place ? theme.fg("accent", "→ ") : "  ";
      const result = nestedResult(subject) ?? overallOf(registry, subject.run);
      return rowOf(result, mark + "  ".repeat(subject.trail.length), theme, width);
    });
  }

  private move(down: number): void {
    const next = this.subjects[Math.min(this.subjects.length - 1, Math.max(0, this.place + down))];
    this.chosenKey = next && subjectKey(next);
  }

  private act(key: string, subject: Subject): void {
    const { engine, actions, status } = this;
    const { run } = subject;
    const { id, changes } = run.record;
    const latest = (): Run => engine.supervisor.registry.rounds(id).at(-1) ?? run;

    if (matchesKey(key, "s")) status.askFor((text) => actions.send(latest(), text));
    else if (matchesKey(key, "x"))
      void status.report(`Stopping ${id}…`, () => killAsUser(engine, id));
    else if (matchesKey(key, "d") && changes) actions.close({ view: "diff", subject });
    else if (matchesKey(key, "a"))
      void status.report("Applying…", () => applyChanges(engine, id, { isUser: true }));
    else if (matchesKey(key, "u")) void status.report("Undoing…", () => undoChanges(engine, id));
  }
}
