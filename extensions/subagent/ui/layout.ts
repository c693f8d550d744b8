// Fits lines to the width of the screen.

import { type Component, truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";

/** Draws again only when the width changes. */
export function drawn(draw: (width: number) => string[]): Component {
  let last: { width: number; lines: string[] } | undefined;
  return {
    invalidate: () => {
      last = undefined;
    },
    render: (width) => {
      if (last?.width !== width)
        last = { width, lines: draw(width).map((line) => fit(line, width)) };
      return last.lines;
    },
  };
}

/** pi's own cut ends in a full reset, which would also end the card's background. */
function fit(line: string, width: number): string {
  return visibleWidth(line) <= width
    ? line
    : truncateToWidth(line, width, "…").replaceAll("\x1b[0m", "\x1b[22;23;39m");
}

/** `left` gives way so that `right` stays whole at the edge. */
export function spread(left: string, right: string, width: number, gap = 2): string {
  const shown = fit(left, Math.max(1, width - visibleWidth(right) - gap));
  return (
    shown + " ".repeat(Math.max(gap, width - visibleWidth(shown) - visibleWidth(right))) + right
  );
}
