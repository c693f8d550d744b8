// Reads a call that the model is still writing, to predict which children it will need.

import { isRecord } from "../text/calls.ts";

type Fields = Record<string, unknown>;

export interface PredictedTask {
  agent: string;
  cwd: string;
  fork: boolean;
  isolation?: "worktree";
}

const isBeingWritten = (fields: Fields, key: string): boolean => Object.keys(fields).at(-1) === key;

/** A folder is passed over while it may be half written. */
function folderIn(fields: Fields, isWhole: boolean): string | undefined {
  if (typeof fields.cwd !== "string") return undefined;
  return isWhole || !isBeingWritten(fields, "cwd") ? fields.cwd : undefined;
}

export function predictTasks(call: Fields, isWhole: boolean, maxParallel: number): PredictedTask[] {
  const eachItem = Array.isArray(call.each) ? call.each.slice(0, maxParallel).map(() => call) : [];
  const listed =
    [call.tasks, call.chain]
      .find(Array.isArray)
      ?.slice(0, maxParallel + 1)
      .filter(isRecord) ?? eachItem;
  // A list that may still grow gets one child more, so that its last task's child has time to boot.
  const ahead = !isWhole && isBeingWritten(call, "tasks") ? [{}] : [];
  const items: Fields[] = listed.length > 0 ? [...listed, ...ahead] : [call];
  const startAtOnce = call.chain ? 1 : maxParallel;

  return items.slice(0, startAtOnce).map((item, index) => {
    const isItemWhole = isWhole || index < listed.length - 1;
    return {
      agent: String(item.agent ?? ""),
      fork: call.fork === true,
      isolation: asksForCheckout({ ...call, ...item }) ? "worktree" : undefined,
      cwd: folderIn(item, isItemWhole) || folderIn(call, isWhole) || ".",
    };
  });
}

function asksForCheckout({ isolation, race, branch, protect, review }: Fields): boolean {
  return isolation === "worktree" || race === true || Boolean(branch || protect || review);
}
