// Shows across the PID namespaces of one kernel whether a pi still runs. That pi holds a named pipe
// open, and the kernel closes it however the process ends.

import { spawnSync } from "node:child_process";
import { closeSync, constants, mkdirSync, openSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { configDir, namesIn } from "../config/paths.ts";
import { DAY_MS } from "../config/timings.ts";

/** A pipe outlasts its pi, as the proof that it has ended. Without one, the owner is only unseen. */
const KEPT_MS = 30 * DAY_MS;

const lifelinesDir = (): string => join(configDir(), "lifelines");

/** Two mounts of one folder, as over a network, do not share their pipes. So the name has the device. */
const lifelineOf = (owner: string): string =>
  join(lifelinesDir(), `${owner}@${statSync(lifelinesDir()).dev}`);

function removeOldLifelines(): void {
  for (const name of namesIn(lifelinesDir())) {
    const path = join(lifelinesDir(), name);
    if (Date.now() - statSync(path).mtimeMs > KEPT_MS) rmSync(path, { force: true });
  }
}

/** Call it before anything is stored under the owner's name. */
export function holdLifeline(owner: string): void {
  try {
    mkdirSync(lifelinesDir(), { recursive: true, mode: 0o700 });
    spawnSync("mkfifo", ["-m", "600", lifelineOf(owner)], { stdio: "ignore" });
    openSync(lifelineOf(owner), constants.O_RDONLY | constants.O_NONBLOCK);
    removeOldLifelines();
  } catch {
    // Where no pipe can be made, other namespaces count this pi as alive.
  }
}

export function probeLifeline(owner: string): "alive" | "gone" | "unseen" {
  try {
    closeSync(openSync(lifelineOf(owner), constants.O_WRONLY | constants.O_NONBLOCK));
    return "alive";
  } catch (error) {
    // ENXIO means that the pipe is there and nobody holds it.
    return (error as NodeJS.ErrnoException).code === "ENXIO" ? "gone" : "unseen";
  }
}
