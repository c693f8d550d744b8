import { loadSettings } from "../config/settings.ts";
import type { Timings } from "../config/timings.ts";
import { ChildProcess, type Spawning } from "./child-process.ts";
import { Marker } from "./marks.ts";
import { Watchdog } from "./watchdog.ts";

/** All the processes that one session has started. */
export class Processes {
  private readonly marker: Marker;
  private readonly watchdog = new Watchdog();
  private readonly unreaped = new Set<ChildProcess>();

  constructor(
    /** The depth of the pi that starts them. */
    private readonly depth: number,
    private readonly timings: Timings,
  ) {
    this.marker = new Marker(depth);
  }

  spawn(
    command: readonly string[],
    { cwd, env }: Pick<Spawning, "cwd"> & Partial<Pick<Spawning, "env">>,
    channel: "ipc" | "stdin",
  ): ChildProcess {
    const marks = this.marker.next();
    const child = new ChildProcess({
      command: this.marker.withLimit(command, cwd, marks),
      cwd,
      // Other extensions look for the last one.
      env: { ...env, PIEX_SUBAGENT_DEPTH: String(this.depth + 1), PI_SUBAGENT_CHILD: "1" },
      channel,
      marks,
      timings: this.timings,
      onScopeChange: () => this.tellWatchdog(),
    });

    this.unreaped.add(child);
    // Until a run takes it, for what its extensions start as it boots.
    child.keep({ patterns: loadSettings().settings.keepProcesses, isConfined: true });
    void child.gone.then(() => {
      this.unreaped.delete(child);
      this.tellWatchdog();
    });
    return child;
  }

  async reapAll(): Promise<void> {
    await Promise.all([...this.unreaped].map((child) => child.reap()));
  }

  private tellWatchdog(): void {
    this.watchdog.guard([...this.unreaped].map(({ scope }) => scope));
  }
}
