// The overlay that shows a patch, and applies all or some of its files.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, matchesKey, type TUI, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { messageOf, oneLine } from "../text/format.ts";
import { closes, contentHeight, contentWidth, framed, padded, scrollBy } from "./frame.ts";
import { legible, type PatchedFile, type Row, rowsOf } from "./patch-rows.ts";

const MOST_NOTICE_LINES = 8;

export interface DiffActions {
  /** Applies these files, or all if there are none. Resolves to what happened, and the new heading. */
  apply(names: string[]): Promise<{ text: string; heading: string }>;
  close(): void;
}

export class DiffView implements Component {
  private readonly rows: Row[];
  private readonly files: PatchedFile[];
  private readonly fileAtRow: Map<number, PatchedFile>;
  /** By name, as a file is there once for each round or run that changed it. */
  private readonly marks = new Map<string, "marked" | "applied">();
  private heading: string;
  private notice = "";
  private isApplying = false;
  /** The place of the file that a mark would go to. The last ones cannot be scrolled to the top. */
  private chosen = 0;
  private top = 0;
  private width = 80;

  constructor(
    private readonly tui: TUI,
    private readonly theme: Theme,
    diff: { heading: string; patch: string },
    private readonly actions: DiffActions,
  ) {
    ({ rows: this.rows, files: this.files } = rowsOf(diff.patch));
    this.fileAtRow = new Map(this.files.map((file) => [file.row, file]));
    this.heading = diff.heading;
  }

  invalidate(): void {}

  handleInput(key: string): void {
    // What became of an apply must not go unsaid, so the view stays until it is known.
    if (this.isApplying) return;

    if (closes(key)) this.actions.close();
    else if (matchesKey(key, "n") || matchesKey(key, "right")) this.goToFile(this.chosen + 1);
    else if (matchesKey(key, "p") || matchesKey(key, "left")) this.goToFile(this.chosen - 1);
    else if (matchesKey(key, "m")) this.toggleMark();
    else if (matchesKey(key, "a")) void this.apply();
    else this.scroll(key);
    this.tui.requestRender();
  }

  render(width: number): string[] {
    const { theme } = this;
    this.width = width;
    this.top = Math.min(this.top, this.lastTop);
    const { top, height } = this;

    // Only what is on the screen is wrapped, so a patch of any size scrolls alike.
    const lines = this.rows.slice(top, top + height).flatMap((_row, at) => this.wrapped(top + at));
    return framed(
      [
        theme.bold(oneLine(this.heading)),
        ...padded(lines.slice(0, height), height),
        ...this.noticeLines.map((line) => theme.fg("warning", line)),
        theme.fg("accent", this.position()),
        theme.fg("muted", this.hints()),
      ],
      theme,
      width,
    );
  }

  private get noticeLines(): string[] {
    const lines = this.notice ? wrapTextWithAnsi(this.notice, contentWidth(this.width)) : [];
    return lines.slice(0, MOST_NOTICE_LINES);
  }

  private get height(): number {
    return Math.max(1, contentHeight(this.tui) - this.noticeLines.length);
  }

  private get lastTop(): number {
    return Math.max(0, this.rows.length - this.rowsThatFit(this.rows.length - 1, -1));
  }

  private get marked(): PatchedFile[] {
    return this.files.filter(({ name }) => this.marks.get(name) === "marked");
  }

  private position(): string {
    const file = this.files[this.chosen];
    const line = `line ${this.top + 1} of ${this.rows.length}`;
    if (!file) return line;
    const mark = this.marks.get(file.name);
    const place = `file ${this.chosen + 1} of ${this.files.length}${mark ? `, ${mark}` : ""}`;
    return `${line} · ${place} · ${legible(file.name)}`;
  }

  private hints(): string {
    const marked = new Set(this.marked.map(({ name }) => name)).size;
    const keys = `n p file · m mark · a apply ${marked > 0 ? `${marked} marked` : "all"} · esc close`;
    const all = `↑↓ pgup pgdn scroll · ${keys}`;
    return all.length <= contentWidth(this.width) ? all : keys;
  }

  private scroll(key: string): void {
    // A page is as many rows as fit once they are wrapped, so that paging skips none.
    const direction = (scrollBy(key, 1) ?? 0) < 0 ? -1 : 1;
    const page = this.rowsThatFit(direction < 0 ? this.top - 1 : this.top, direction);
    const top = Math.min(Math.max(0, this.top + (scrollBy(key, page) ?? 0)), this.lastTop);
    if (top === this.top) return;
    this.top = top;
    // The empty row above a name goes with that name.
    this.chosen = this.files.findLastIndex(({ row }) => row <= top + 1);
  }

  private goToFile(place: number): void {
    const file = this.files[place];
    if (!file) return;
    this.chosen = place;
    this.top = file.row;
  }

  private toggleMark(): void {
    const name = this.files[this.chosen]?.name;
    if (name === undefined) return;
    if (this.marks.get(name) === "marked") this.marks.delete(name);
    else this.marks.set(name, "marked");
  }

  private async apply(): Promise<void> {
    const { marked } = this;
    const names = marked.flatMap(({ name, oldName }) => (oldName ? [oldName, name] : name));
    this.isApplying = true;
    this.notice = "Applying…";
    try {
      const { text, heading } = await this.actions.apply(names);
      this.notice = oneLine(text, 1000);
      this.heading = heading;
      for (const { name } of marked.length > 0 ? marked : this.files)
        this.marks.set(name, "applied");
    } catch (error) {
      this.notice = oneLine(messageOf(error), 1000);
    }
    this.isApplying = false;
    this.tui.requestRender();
  }

  /** The sign has a column of its own, so the rest of a wrapped line cannot be taken for one. */
  private wrapped(place: number): string[] {
    const file = this.fileAtRow.get(place);
    if (file) return wrapTextWithAnsi(this.titleOf(file), contentWidth(this.width));

    const { sign = "", text = "", color = "text" } = this.rows[place] ?? {};
    return wrapTextWithAnsi(text, contentWidth(this.width) - sign.length).map((line, index) =>
      this.theme.fg(color, (index === 0 ? sign : " ".repeat(sign.length)) + line),
    );
  }

  private titleOf(file: PatchedFile): string {
    const { theme } = this;
    const name = theme.fg("accent", legible(file.name));
    const mark = this.marks.get(file.name);
    return [
      file === this.files[this.chosen] ? `${theme.bold(name)} ←` : name,
      ...(mark ? [theme.fg("success", `[${mark}]`)] : []),
    ].join(" ");
  }

  /** Counted from this row, up or down. At least one. */
  private rowsThatFit(from: number, direction: 1 | -1): number {
    let room = this.height;
    for (let fitting = 0; ; fitting++) {
      const place = from + fitting * direction;
      if (this.rows[place]) room -= this.wrapped(place).length;
      if (!this.rows[place] || room < 0) return Math.max(1, fitting);
    }
  }
}
