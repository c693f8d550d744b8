// What the tests of remote checks share.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

export const linesOf = (file) =>
  existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];

/** A process that has ended and is not yet reaped counts as gone. */
export function isAlive(pid) {
  const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" });
  return /^\s*[^Z\s]/.test(stdout);
}
