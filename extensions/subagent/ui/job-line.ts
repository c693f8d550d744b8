// Many runs in one line: a bar, counts, and for a job its cost and a forecast.

import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "@earendil-works/pi-tui";
import {
  describeTally,
  endedOf,
  type JobOutlook,
  type JobSummary,
  type Tally,
  totalOf,
} from "../protocol/result.ts";
import { formatCost, formatDuration, oneLine } from "../text/format.ts";
import { spread } from "./layout.ts";

export type JobPicture = JobSummary & JobOutlook;

/** From the fullest to the barest. The first that fits is drawn. */
const FORMS = [
  { label: 24, cells: 20, counts: "all", isTerse: false },
  { label: 24, cells: 10, counts: "all", isTerse: false },
  { label: 16, cells: 10, counts: "news", isTerse: false },
  { label: 12, cells: 10, counts: "trouble", isTerse: false },
  { label: 12, cells: 10, counts: "trouble", isTerse: true },
  { label: 0, cells: 10, counts: "trouble", isTerse: true },
  { label: 0, cells: 10, counts: "sign", isTerse: true },
  { label: 0, cells: 6, counts: "sign", isTerse: true },
] as const;

type Form = (typeof FORMS)[number];

const troubledOf = (tally: Tally): number => endedOf(tally) - (tally.completed ?? 0);

function bar(tally: Tally, cells: number, theme: Theme): string {
  const total = Math.max(1, totalOf(tally));
  const filled = Math.floor((cells * endedOf(tally)) / total);
  // Even one failure in a thousand gets a cell.
  const bad = Math.min(Math.ceil((cells * troubledOf(tally)) / total), Math.max(1, filled));
  const good = Math.max(0, filled - bad);
  const cellsDrawn =
    theme.fg("success", "█".repeat(good)) +
    theme.fg("error", "█".repeat(bad)) +
    theme.fg("dim", "░".repeat(cells - good - bad));
  return `${cellsDrawn} ${endedOf(tally)}/${totalOf(tally)}`;
}

/** Such as `██████░░░░ 24/40 · 22 completed, 2 failed, 4 running`. */
export function tallyLine(tally: Tally, theme: Theme, width: number): string {
  const counts = describeTally({ ...tally, queued: 0 });
  return `${bar(tally, width < 80 ? 10 : 20, theme)} ${theme.fg("muted", `· ${counts}`)}`;
}

function lookOf({ state, counts }: JobSummary): { sign: string; color: ThemeColor } {
  if (state === "running") return { sign: "●", color: "accent" };
  if (state === "paused") return { sign: "‖", color: "warning" };
  if (troubledOf(counts) === 0) return { sign: "✓", color: "success" };
  return counts.completed > 0 ? { sign: "◐", color: "warning" } : { sign: "✗", color: "error" };
}

function countsText({ state, counts }: JobSummary, form: Form): string {
  if (form.counts === "sign") {
    const asking = counts.needs_input;
    const failed = troubledOf(counts) - asking;
    return (asking > 0 ? ` ${asking}?` : "") + (failed > 0 ? ` ${failed}✗` : "");
  }

  const left = { all: {}, news: { completed: 0 }, trouble: { completed: 0, running: 0 } };
  const described = describeTally({ ...counts, queued: 0, ...left[form.counts] });
  const parts = [state === "paused" && "paused", described].filter(Boolean);
  return parts.length > 0 ? ` · ${parts.join(", ")}` : "";
}

/** Such as `$4.20 of ~$17.50 · ~52m left`. */
export function spendingText({ spentUsd, forecast }: JobOutlook, isTerse = false): string {
  if (spentUsd === undefined) return "";
  const spent = formatCost(spentUsd);
  if (!forecast) return spent;

  const total = forecast.usd === undefined ? "" : `~${formatCost(spentUsd + forecast.usd)}`;
  const cost = total ? `${spent}${isTerse ? "/" : " of "}${total}` : spent;
  // Seconds would only flicker beside minutes.
  const time = formatDuration(forecast.ms).replace(/m \d+s$/, "m");
  return isTerse ? `${cost} ~${time}` : `${cost} · ~${time} left`;
}

export function drawJob(job: JobPicture, theme: Theme, width: number): string {
  const { sign, color } = lookOf(job);
  const halvesIn = (form: Form): [string, string] => {
    const label = job.label && form.label > 0 ? ` ${oneLine(job.label, form.label)}` : "";
    const name = `${theme.fg(color, sign)} ${theme.bold(oneLine(job.id))}${label}`;
    return [
      `${name} ${bar(job.counts, form.cells, theme)}${theme.fg("muted", countsText(job, form))}`,
      theme.fg("muted", spendingText(job, form.isTerse)),
    ];
  };
  const [left, right] = FORMS.map(halvesIn).reduce((chosen, barer) =>
    visibleWidth(chosen.join("  ")) <= width ? chosen : barer,
  );
  return spread(left, right, width);
}
