import { loadSettings } from "../config/settings.ts";
import type { Timings } from "../config/timings.ts";
import { debug } from "../util/debug.ts";
import { ChildProcess, type Spawning } from "./child-process.ts";
import { Marker } from "./marks.ts";
import { Watchdog } from "./watchdog.ts";

interface Placement {
  cwd: string;
  env?: Spawning["env"];
  /** A wrapper such as bubblewrap, with its arguments, that is to run the command. */
  prefix?: readonly string[];
}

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
    { cwd, env, prefix = [] }: Placement,
    channel: "ipc" | "stdin",
  ): ChildProcess {
    const marks = this.marker.next();
    const child = new ChildProcess({
      command: this.marker.withLimit([...prefix, ...command], cwd, marks),
      isWrapped: prefix.length > 0,
      cwd,
      // Other extensions look for PI_SUBAGENT_CHILD.
      env: { ...env, PIEX_SUBAGENT_DEPTH: String(this.depth + 1), PI_SUBAGENT_CHILD: "1" },
      channel,
      marks,
      timings: this.timings,
      onScopeChange: () => this.tellWatchdog(),
    });

    // The arguments are left out, as they can hold a key.
    debug("process %s spawned: %s in %s", child.pid, command[0], cwd);
    this.unreaped.add(child);
    // This policy covers what its extensions start as it boots. A run then sets its own.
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
