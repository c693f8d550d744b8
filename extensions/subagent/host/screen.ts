// Finds the moment for a dialog that the user does not expect, and says whose it is.

import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { Text, type TUI } from "@earendil-works/pi-tui";
import { isFocusAwayFromEditor } from "../pi-internals/screen.ts";
import { untilAborted } from "../util/abort.ts";
import { TypingGuard } from "./typing.ts";

const KEY = "subagents-dialog";
const POLL_MS = 50;

interface Occasion {
  ui: ExtensionUIContext;
  asker: string;
  signal: AbortSignal;
  /** For a pi that does not tell where the focus is. */
  isTaken(): boolean;
}

/** The line above the editor that names the run. */
class Notice {
  /** pi hands this out only to what it draws. */
  tui: TUI | undefined;
  private line = "";

  constructor(
    private readonly ui: ExtensionUIContext,
    private readonly asker: string,
  ) {}

  /** An overlay can hide the widget, and leave only the footer. */
  show(text: string, inFooterToo = false): void {
    const { ui } = this;
    const line = ui.theme.fg("warning", `? ${this.asker} ${text}`);
    if (line === this.line) return;
    this.line = line;

    ui.setStatus(KEY, inFooterToo ? line : undefined);
    ui.setWidget(KEY, (tui) => {
      this.tui = tui;
      return new Text(line, 1, 0);
    });
  }

  hide(): void {
    this.ui.setStatus(KEY, undefined);
    this.ui.setWidget(KEY, undefined);
  }
}

export async function showBetweenKeys<Result>(
  { ui, asker, signal, isTaken }: Occasion,
  show: () => Promise<Result>,
): Promise<Result> {
  const notice = new Notice(ui, asker);
  const typing = new TypingGuard(ui);

  try {
    notice.show("needs your answer.");
    for (;;) {
      // A dialog would throw away pi's own pickers, and be lost under its box for a reload.
      const isBusy = isFocusAwayFromEditor(notice.tui) ?? isTaken();
      if (isBusy) notice.show("needs your answer. Close this to see it.", true);
      else if (typing.hasDraft) notice.show("needs your answer. Send or clear your text.");
      else if (typing.hasPaused) break;
      await sleep(POLL_MS, undefined, { signal });
    }

    notice.show("asks:");
    typing.holdBackStrayKeys();
    return await untilAborted(show(), signal);
  } finally {
    typing.release();
    notice.hide();
  }
}
