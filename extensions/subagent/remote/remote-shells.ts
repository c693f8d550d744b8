// Runs a check in the shell that `checkOn` starts, and tries again when that gives no verdict.

import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Timings } from "../config/timings.ts";
import type { Processes } from "../process/processes.ts";
import { messageOf } from "../text/format.ts";
import { Failure } from "../util/errors.ts";
import { launcherEnvironment } from "./script.ts";
import { type RemoteReport, RemoteSession, type RemoteWork } from "./session.ts";

const TRIES = 3;

export interface Launcher {
  /** The program and its arguments. */
  command: readonly string[];
  cwd: string;
}

export type RemoteOutcome =
  | ({ kind: "judged" } & RemoteReport)
  /** `unreachable`: no shell has answered, so nothing in the tree can be the cause. */
  | { kind: "lost" | "unreachable"; cause: string };

/** Messages leave out the arguments, as they can hold a key. */
export const programOf = (command: readonly string[]): string => basename(command[0] ?? "");

export class RemoteShells {
  constructor(
    private readonly processes: Processes,
    private readonly timings: Timings,
  ) {}

  /** Rejects if the work's signal aborts, or the tree cannot be read. */
  async run({ command, cwd }: Launcher, work: RemoteWork): Promise<RemoteOutcome> {
    const { signal } = work;
    // A shell drops that character, and would run other text than the gates saw.
    if ([...work.setup, ...work.verify].some((text) => text.includes("\0")))
      return { kind: "lost", cause: "a command holds a null character." };

    let wasReached = false;
    for (let tries = 1; ; tries++) {
      signal.throwIfAborted();
      const env = launcherEnvironment(work.slot);
      const launcher = this.processes.spawn(command, { cwd, env }, "stdin");
      const session = new RemoteSession(launcher, { ...work, command }, this.timings);
      try {
        return { kind: "judged", ...(await session.run()) };
      } catch (error) {
        if (!(error instanceof Failure && error.code === "ERR_DELEGATE_REMOTE")) throw error;
        wasReached ||= session.machine !== undefined;
        if (tries === TRIES)
          return givenUp(wasReached, `${programOf(command)} ${messageOf(error)}`);
      }
      await sleep(tries * this.timings.reconnectMs, undefined, { signal });
    }
  }
}

function givenUp(wasReached: boolean, ending: string): RemoteOutcome {
  const what = wasReached ? "gave no exit status of the check" : "could not be reached";
  return {
    kind: wasReached ? "lost" : "unreachable",
    cause: `the other side (checkOn) ${what} in ${TRIES} tries. In the last, ${ending}`,
  };
}
