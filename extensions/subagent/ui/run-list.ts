// The overlay with the session's runs and the project's jobs, or with the tasks of one job, and
// what can be done with each.

import type { Theme } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  type Focusable,
  matchesKey,
  type TUI,
  wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import { applyChanges, undoChanges } from "../actions/changes.ts";
import { killAsUser } from "../actions/control.ts";
import { listedRuns } from "../actions/list.ts";
import type { Engine } from "../engine/engine.ts";
import { outlookOf } from "../jobs/forecast.ts";
import type { Job } from "../jobs/job.ts";
import { describeTally, type JobSummary, tallyOf, totalOf } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { onProgress } from "../scheduling/progress.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { closes, contentHeight, contentWidth, framed, padded, scrollBy } from "./frame.ts";
import { drawJob } from "./job-line.ts";
import { type Row, rowsOfSession } from "./list-rows.ts";
import { StatusRow } from "./status-row.ts";
import type { Subject } from "./subject.ts";
import { rowsOfJob } from "./task-rows.ts";
import { sendHint } from "./watch.ts";

/** Another pi's job is read from disk, whole. */
const REREAD_MS = 5000;
const MOST_REASON_LINES = 3;

/** The view to open next. Afterwards the list comes back. */
export type Opening = { view: "watch"; subject: Subject } | { view: "diff"; id: string };

/** Where the user is in the list. It outlasts the views that are opened from there. */
export interface ListPlace {
  /** The job that is open. */
  jobId?: string;
  /** By key, so that the mark stays on its row when the order changes. */
  chosenKey?: string;
  unfolded: Map<string, boolean>;
}

export interface ListActions {
  send(run: Run, text: string): Promise<string>;
  resume(jobId: string, message: string): Promise<string>;
  close(next?: Opening): void;
}

function keysForRun({ run, trail }: Subject): string[] {
  if (trail.length > 0) return ["⏎ watch", `only ${run.record.id} controls it`];
  const { status, changes } = run.record;
  const mayStop = run.live || status === "needs_input";
  const onChanges = changes ? ["d diff", changes.state === "applied" ? "u undo" : "a apply"] : [];
  return ["⏎ watch", sendHint(run), ...(mayStop ? ["x stop"] : []), ...onChanges];
}

function keysForJob({ state, counts }: JobSummary): string[] {
  if (state === "running") return ["⏎ tasks", "x stop"];
  const mayResume = counts.completed < totalOf(counts);
  return [
    "⏎ tasks",
    ...(mayResume ? ["r resume"] : []),
    ...(state === "paused" ? ["x stop"] : []),
    "d diff",
  ];
}

function keysFor({ subject, job, group }: Partial<Row> = {}): string[] {
  if (subject) return keysForRun(subject);
  if (job) return keysForJob(job);
  return group ? [group.isOpen ? "⏎ fold" : "⏎ unfold"] : [];
}

export class RunList implements Component, Focusable {
  focused = false;
  private readonly status: StatusRow;
  /** As last drawn, so that a key acts on what the user sees. */
  private rows: Row[] = [];
  private top = 0;
  private lastRead: { job: Job; at: number } | undefined;
  readonly dispose: () => void;

  constructor(
    private readonly tui: TUI,
    private readonly theme: Theme,
    private readonly engine: Engine,
    private readonly actions: ListActions,
    private readonly place: ListPlace,
  ) {
    this.status = new StatusRow(tui, theme);
    this.dispose = onProgress(engine.supervisor, () => tui.requestRender());
  }

  private get index(): number {
    return Math.max(
      0,
      this.rows.findIndex(({ key }) => key === this.place.chosenKey),
    );
  }

  invalidate(): void {}

  handleInput(key: string): void {
    const down = scrollBy(key, contentHeight(this.tui));
    const row = this.rows[this.index];
    if (this.status.isTyping) this.status.handleInput(key);
    else if (closes(key)) this.goBack();
    else if (down) this.move(down);
    else if (row && matchesKey(key, "enter")) this.open(row);
    else if (row?.job) this.actOnJob(key, row.job);
    else if (row?.subject?.trail.length === 0) this.actOnRun(key, row.subject.run);
    this.tui.requestRender();
  }

  render(width: number): string[] {
    const inner = contentWidth(width);
    const job = this.openJob();
    const heading = job ? this.listTasks(job, inner) : this.listSession();
    const height = Math.max(1, contentHeight(this.tui) - heading.length + 1);
    const chosen = this.rows[this.index];
    this.place.chosenKey = chosen?.key;

    const keys = [...keysFor(chosen), job ? "esc back" : chosen ? "esc" : "esc close"];
    const lines = [
      ...heading,
      ...padded(this.visibleRows(inner, height), height),
      ...this.status.render(keys.join(" · "), inner, this.focused),
    ];
    return framed(lines, this.theme, width);
  }

  /** Returns the heading. */
  private listSession(): string[] {
    const { theme, engine } = this;
    const runs = listedRuns(engine);
    this.rows = rowsOfSession(engine, runs);
    const tally = describeTally(tallyOf(runs.map(({ record }) => record)));
    return [
      `${theme.bold("Subagents")} ${theme.fg("muted", tally || "No runs in this session yet.")}`,
    ];
  }

  /** Returns the heading. */
  private listTasks(job: Job, width: number): string[] {
    const { theme } = this;
    this.rows = rowsOfJob(this.engine, job, this.place.unfolded);
    const summary = job.summary();
    const remark = job.holder ? `It is being run by ${job.holder}.` : summary.reason;
    const remarks = remark ? wrapTextWithAnsi(oneLine(remark, 600), width) : [];
    return [
      drawJob({ ...summary, ...outlookOf(job) }, theme, width),
      ...remarks.slice(0, MOST_REASON_LINES).map((line) => theme.fg("warning", line)),
    ];
  }

  /** A job that is gone or cannot be read closes, and the status row says why. */
  private openJob(): Job | undefined {
    const { jobId } = this.place;
    if (jobId === undefined) return undefined;
    const { job, at = 0 } = this.lastRead ?? {};
    if (job?.id === jobId && job.holder && Date.now() - at < REREAD_MS) return job;
    try {
      this.lastRead = { job: this.engine.jobs.get(jobId), at: Date.now() };
      return this.lastRead.job;
    } catch (error) {
      this.goBack();
      void this.status.report("", () => messageOf(error));
      return undefined;
    }
  }

  private visibleRows(width: number, height: number): string[] {
    const { index, theme } = this;
    const lowest = Math.max(0, this.rows.length - height);
    this.top = Math.min(index, lowest, Math.max(this.top, index - height + 1));
    return this.rows.slice(this.top, this.top + height).map(({ depth, draw }, line) => {
      const mark = this.top + line === index ? theme.fg("accent", "→ ") : "  ";
      return mark + "  ".repeat(depth) + draw(theme, width - 2 - 2 * depth);
    });
  }

  private move(down: number): void {
    const next = this.rows[Math.min(this.rows.length - 1, Math.max(0, this.index + down))];
    this.place.chosenKey = next?.key;
  }

  private open({ key, subject, job, group }: Row): void {
    if (subject) this.actions.close({ view: "watch", subject });
    else if (group) this.place.unfolded.set(key, !group.isOpen);
    else if (job) Object.assign(this.place, { jobId: job.id, unfolded: new Map() });
  }

  private goBack(): void {
    const { jobId } = this.place;
    if (jobId === undefined) this.actions.close();
    else Object.assign(this.place, { jobId: undefined, chosenKey: jobId });
  }

  private stop(id: string): void {
    void this.status.report(`Stopping ${id}…`, () => killAsUser(this.engine, id));
  }

  private actOnJob(key: string, { id, state }: JobSummary): void {
    if (matchesKey(key, "x") && state !== "done") this.stop(id);
    else if (state === "running") return;
    else if (matchesKey(key, "d")) this.actions.close({ view: "diff", id });
    else if (matchesKey(key, "r"))
      this.status.askFor(
        (text) => this.actions.resume(id, text),
        "enter resume, with or without a message",
      );
  }

  private actOnRun(key: string, run: Run): void {
    const { engine, actions, status } = this;
    const { id, changes } = run.record;
    const latest = (): Run => engine.supervisor.registry.rounds(id).at(-1) ?? run;

    if (matchesKey(key, "s")) status.askFor((text) => actions.send(latest(), text));
    else if (matchesKey(key, "x")) this.stop(id);
    else if (matchesKey(key, "d") && changes) actions.close({ view: "diff", id });
    else if (matchesKey(key, "a"))
      void status.report("Applying…", () => applyChanges(engine, id, { isUser: true }));
    else if (matchesKey(key, "u")) void status.report("Undoing…", () => undoChanges(engine, id));
  }
}
