// What a child did with git in one repository, as its reflogs tell it. Reading them runs no program.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** Stands for the commit before the first. */
export const UNBORN = "";
/** In a git folder: the stashes that the child has already put right. */
export const SETTLED_STASHES = "settled-stashes";

export interface Step {
  from: string;
  to: string;
  message: string;
}

/** These put HEAD somewhere else. All others, such as a commit or a merge, build on where it is. */
const JUMP = /^(checkout:|reset:|branch:|[^:]*\((start|abort)\):|$)/;

function readLog(file: string): Step[] {
  const log = existsSync(file) ? readFileSync(file, "latin1") : "";
  const commit = (id: string): string => (/^0+$/.test(id) ? UNBORN : id);
  return [...log.matchAll(/^(\w+) (\w+) [^\t\n]*\t?([^\n]*)$/gm)].map(
    ([, from = "", to = "", message = ""]) => ({ from: commit(from), to: commit(to), message }),
  );
}

export const stepsOfHead = (gitDir: string): Step[] => readLog(join(gitDir, "logs/HEAD"));

export function openStashes(gitDir: string): string[] {
  const settled = readLog(join(gitDir, SETTLED_STASHES)).map(({ to }) => to);
  return readLog(join(gitDir, "logs/refs/stash"))
    .map(({ to }) => to)
    .filter((stash) => !settled.includes(stash));
}

/** The commit on which the child's own commits and merges stand, given where HEAD is now. */
export function baseCommitOf(head: string, started: string, steps: Step[]): string {
  const bases = new Map<string, string>();
  for (const { from, to, message } of steps) {
    if (!JUMP.test(message) && to !== started) bases.set(to, bases.get(from) ?? from);
  }
  return bases.get(head) ?? head;
}

/** A stash logs a reset too. A new branch at the same commit touches no file. */
export function mayHaveWiped({ from, to, message }: Step): boolean {
  const [, left, entered] = /^checkout: moving from (\S+) to (\S+)$/.exec(message) ?? [];
  return JUMP.test(message) && (from !== to || left === entered);
}
