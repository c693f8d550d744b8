// Which pi runs a job. Pis take turns, and each turn is a link in the job's folder that names its
// owner. Only one of two rivals can make the link for the next turn.

import { readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../config/paths.ts";
import { NOBODY } from "./owner.ts";

export interface JobTurn {
  /** While this stays the same, no other pi has changed the job. */
  number: number;
  owner: string;
}

const linkOf = (dir: string, number: number): string => join(dir, `turn-${number}`);
const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

function latestNumber(dir: string): number {
  return Math.max(0, ...namesIn(dir).map((name) => Number(/^turn-(\d+)$/.exec(name)?.[1] ?? 0)));
}

export function latestTurn(dir: string): JobTurn {
  const number = latestNumber(dir);
  try {
    return { number, owner: number > 0 ? readlinkSync(linkOf(dir, number)) : NOBODY };
  } catch (error) {
    // The next turn has begun since the folder was read.
    if (codeOf(error) === "ENOENT") return latestTurn(dir);
    throw error;
  }
}

/** Begins the turn after this one, and returns its number. Undefined if another pi came first. */
export function takeTurn(dir: string, after: number, owner: string): number | undefined {
  const number = after + 1;
  try {
    symlinkSync(owner, linkOf(dir, number));
  } catch (error) {
    // On a disk that takes nothing, no other pi can begin a turn either.
    return codeOf(error) === "EEXIST" ? undefined : after;
  }
  // The link of an old turn is gone, so a pi that is far behind can make it again.
  const isLatest = latestNumber(dir) === number;
  rmSync(linkOf(dir, isLatest ? after : number), { force: true });
  return isLatest ? number : undefined;
}
