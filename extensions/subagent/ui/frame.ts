// What the overlays share: a box that fills the screen, and scrolling in it.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { matchesKey, type TUI } from "@earendil-works/pi-tui";
import { spread } from "./layout.ts";

/** Rows of the screen that are not content: the frame, its heading and hints, and a margin. */
const FRAME_ROWS = 9;

export const contentHeight = (tui: TUI): number => Math.max(3, tui.terminal.rows - FRAME_ROWS);
export const contentWidth = (width: number): number => width - 4;

export function framed(rows: string[], theme: Theme, width: number): string[] {
  const edge = (text: string): string => theme.fg("border", text);
  const rule = "─".repeat(width - 2);
  return [
    edge(`╭${rule}╮`),
    ...rows.map((row) => spread(`${edge("│")} ${row}`, edge("│"), width, 1)),
    edge(`╰${rule}╯`),
  ];
}

export function padded(lines: string[], height: number): string[] {
  return [...lines, ...Array<string>(Math.max(0, height - lines.length)).fill("")];
}

/** How many lines down a key scrolls, if it scrolls. */
export function scrollBy(key: string, page: number): number | undefined {
  const far = Number.MAX_SAFE_INTEGER;
  const distances = {
    up: -1,
    down: 1,
    pageUp: -page,
    pageDown: page,
    space: page,
    home: -far,
    end: far,
  } as const;
  const name = (Object.keys(distances) as (keyof typeof distances)[]).find((candidate) =>
    matchesKey(key, candidate),
  );
  return name && distances[name];
}

export function closes(key: string): boolean {
  return matchesKey(key, "escape") || matchesKey(key, "q") || matchesKey(key, "ctrl+c");
}

export const OVERLAY = { overlay: true, overlayOptions: { width: "100%" } } as const;
