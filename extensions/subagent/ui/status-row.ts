// The row at the foot of an overlay: a message being typed, or what became of the last action.
import type { Theme } from "@earendil-works/pi-coding-agent";
import { Input, type TUI } from "@earendil-works/pi-tui";
import { messageOf, oneLine } from "../text/format.ts";

export class StatusRow {
  private input: Input | undefined;
  private notice = "";
  private inputHint = "";

  constructor(
    private readonly tui: TUI,
    private readonly theme: Theme,
  ) {}

  get isTyping(): boolean {
    return this.input !== undefined;
  }

  handleInput(key: string): void {
    this.input?.handleInput(key);
  }

  askFor(send: (text: string) => Promise<string>, hint = "enter send"): void {
    this.inputHint = hint;
    this.input = new Input();
    this.input.onEscape = () => {
      this.input = undefined;
    };
    this.input.onSubmit = (text) => {
      this.input = undefined;
      void this.report("Sent. Waiting for it to be taken…", () => send(text));
    };
  }

  async report(meanwhile: string, act: () => Promise<string> | string): Promise<void> {
    this.notice = meanwhile;
    this.notice = await Promise.resolve().then(act).catch(messageOf);
    this.tui.requestRender();
  }

  /** The row, and below it the keys that work now. */
  render(keys: string, width: number, isFocused: boolean): string[] {
    const { input, theme } = this;
    if (input) input.focused = isFocused;
    return [
      input?.render(width)[0] ?? theme.fg("warning", oneLine(this.notice)),
      theme.fg("muted", input ? `${this.inputHint} · esc cancel` : keys),
    ];
  }
}
