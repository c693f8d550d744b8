// Above the editor: questions that wait for an answer, and the runs that no card shows.
// In the footer: results that wait for a prompt.

import type { Theme } from "@earendil-works/pi-coding-agent";
import type { Component, TUI } from "@earendil-works/pi-tui";
import type { Engine } from "../engine/engine.ts";
import type { User } from "../host/user.ts";
import { outlookOf } from "../jobs/forecast.ts";
import type { Job } from "../jobs/job.ts";
import { MOST_SHOWN_SINGLY, type RunResult, type Tally, tallyOf } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import type { RunEvent } from "../runs/state.ts";
import { onProgress } from "../scheduling/progress.ts";
import { count, formatCost, formatDuration, inert, oneLine } from "../text/format.ts";
import { callForAnswer, runName } from "./card.ts";
import { drawJob, type JobPicture, tallyLine } from "./job-line.ts";
import { drawn, spread } from "./layout.ts";

import { RUNS_KEY } from "./renderers.ts";

const KEY = "subagents";
const MOST_SHOWN = 5;
const MOMENTS: RunEvent["type"][] = ["begin", "detach", "unseen", "end", "settle", "dismiss"];

interface Picture {
  /** Questions first. */
  results: RunResult[];
  more: number;
  /** Each is one line in place of its runs. */
  jobs: JobPicture[];
  /** Set for a fan-out of single runs, which is one line too. */
  tally?: Tally;
}

function runLineOf(result: RunResult, theme: Theme, width: number): string {
  const { activity, durationMs, usage, question } = result;
  if (question) return ` ${runName(result, theme)} ${callForAnswer(theme)} ${oneLine(question)}`;

  const spending = `${formatDuration(durationMs)} · ${usage.cost ? formatCost(usage.cost.total) : "cost unknown"}`;
  return spread(
    ` ${runName(result, theme)} ${oneLine(activity ?? "queued")}`,
    theme.fg("muted", spending),
    width - 1,
  );
}

function widgetLines(
  { results, more, jobs, tally }: Picture,
  theme: Theme,
  width: number,
): string[] {
  const asking = results.find(({ question }) => question);
  const hint = asking
    ? `/subagents send ${asking.id} <answer>`
    : `${RUNS_KEY} to watch, steer or stop`;
  return [
    ...results.map((result) => runLineOf(result, theme, width)),
    ...jobs.map((job) => ` ${drawJob(job, theme, width - 2)}`),
    ...(tally ? [` ${tallyLine(tally, theme, width)}`] : []),
    theme.fg("dim", `   ${more > 0 ? `${more} more · ` : ""}${hint}`),
  ];
}

/** Returns the function that shows a picture. With none, the widget goes. */
function widgetIn({ ui, hasTerminal }: User): (picture: Picture | undefined) => void {
  let shown: Picture | undefined;
  let redraw = (): void => {};

  const mount = (tui: TUI, theme: Theme): Component => {
    const widget = drawn((width) => (shown ? widgetLines(shown, theme, width) : []));
    redraw = () => {
      widget.invalidate();
      tui.requestRender();
    };
    return widget;
  };

  return (picture) => {
    const isUp = shown !== undefined;
    shown = picture;
    if (!picture) {
      if (isUp) ui.setWidget(KEY, undefined);
    } else if (!hasTerminal) {
      ui.setWidget(KEY, widgetLines(picture, ui.theme, 80).map(inert));
    } else if (isUp) {
      // Setting it again would move it between a dialog and the line that says whose that is.
      redraw();
    } else {
      ui.setWidget(KEY, mount);
    }
  };
}

/** `wave` has the runs since the widget was last empty, so that a bar can count the ended ones too. */
function pictureOf(wave: Run[], asking: Run[], jobs: Job[]): Picture | undefined {
  const live = wave.filter((run) => run.live);
  if (live.length + asking.length === 0) return undefined;

  const byJob = Map.groupBy(wave, ({ record }) => record.job);
  const large = jobs.filter(({ id }) => (byJob.get(id)?.length ?? 0) > MOST_SHOWN_SINGLY);
  const others = wave.filter(({ record }) => !large.some(({ id }) => id === record.job));
  const liveOthers = others.filter((run) => run.live);
  const isFanOut = liveOthers.length > 0 && others.length > MOST_SHOWN_SINGLY;
  const singly = [
    ...new Set([
      ...asking,
      ...live.filter(({ waitsForUser }) => waitsForUser),
      ...(isFanOut ? [] : liveOthers),
    ]),
  ];
  return {
    results: singly.slice(0, MOST_SHOWN).map((run) => run.summary()),
    more: Math.max(0, singly.length - MOST_SHOWN),
    jobs: large
      .filter(({ isRunning }) => isRunning)
      .map((job) => ({ ...job.summary(), ...outlookOf(job) })),
    tally: isFanOut ? tallyOf(others.map(({ record }) => record)) : undefined,
  };
}

/** Keeps both current. Returns the function that takes them down. */
export function showBackgroundRuns({ host, supervisor, ledger, pusher, jobs }: Engine): () => void {
  const { ui, isPresent } = host.user;
  if (!isPresent) return () => {};
  const showWidget = widgetIn(host.user);
  const wave = new Set(supervisor.live().filter(({ hasNoCard }) => hasNoCard));
  let stopTicking: (() => void) | undefined;
  let status: string | undefined;
  let isRefreshDue = false;

  const showStatus = (waiting: number): void => {
    const text =
      waiting > 0 ? `${count(waiting, "subagent result")} kept for your next prompt` : undefined;
    if (text !== status) ui.setStatus(KEY, text);
    status = text;
  };

  const refresh = (): void => {
    isRefreshDue = false;
    const runs = [...wave];
    const due = ledger.due().length;
    showWidget(pictureOf(runs, supervisor.registry.asking(), jobs.loaded()));
    showStatus(pusher.waitsForPrompt ? due : 0);

    if (runs.some((run) => run.live)) return;
    wave.clear();
    if (due > 0) return;
    stopTicking?.();
    stopTicking = undefined;
  };

  const unobserve = supervisor.observe((run, { type }) => {
    const { question, round } = run.record;
    // A later round may be the answer to a question.
    const matters = run.hasNoCard || question !== undefined || round > 1;
    if (!matters || !MOMENTS.includes(type)) return;

    if (run.hasNoCard && run.live) wave.add(run);
    stopTicking ??= onProgress(supervisor, refresh);
    // A thousand runs can start or stop in one tick.
    if (!isRefreshDue) queueMicrotask(() => isRefreshDue && refresh());
    isRefreshDue = true;
  });
  stopTicking = onProgress(supervisor, refresh);

  return () => {
    unobserve();
    stopTicking?.();
    isRefreshDue = false;
    showWidget(undefined);
    showStatus(0);
  };
}
