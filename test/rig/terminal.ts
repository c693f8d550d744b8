// pi's real terminal interface, in a tmux server of its own.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { until } from "./until.ts";
import type { StartOptions, World } from "./world.ts";

export class Terminal {
  private constructor(private readonly world: World) {}

  static async open(
    world: World,
    columns: number,
    rows: number,
    options: StartOptions = {},
  ): Promise<Terminal> {
    const terminal = new Terminal(world);
    const config = world.write(
      join(world.root, "tmux.conf"),
      "set -g extended-keys on\nset -g status off\nset -s escape-time 0\n",
    );
    const size = ["-x", String(columns), "-y", String(rows)];
    const pi = ["env", "COLORTERM=truecolor", process.execPath, ...world.command(options)];
    terminal.tmux("-f", config, "new-session", "-d", ...size, "-c", world.project, ...pi);
    await terminal.shows(/\(auto\)/);
    return terminal;
  }

  tmux(...args: string[]): string {
    return execFileSync("tmux", ["-u", "-S", join(this.world.root, "tmux"), ...args], {
      env: this.world.env(),
      encoding: "utf8",
    });
  }

  screen(...flags: string[]): string {
    return this.tmux("capture-pane", "-p", ...flags);
  }

  async shows(pattern: RegExp): Promise<string> {
    const matching = (): string | false => {
      const screen = this.screen();
      return pattern.test(screen) && screen;
    };
    return until(matching, 30_000).catch(() => {
      throw new Error(`The screen never showed ${pattern}:\n${this.screen()}`);
    });
  }

  press(...keys: string[]): void {
    this.tmux("send-keys", ...keys);
  }

  type(text: string): void {
    this.tmux("send-keys", "-l", "--", text);
  }

  enter(text: string): void {
    this.type(text);
    this.press("Enter");
  }
}
