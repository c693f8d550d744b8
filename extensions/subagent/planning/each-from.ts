// Turns `eachFrom` into the items of `each`.

import type { Host } from "../host/host.ts";
import { messageOf, oneLine, withoutControls } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import type { SubagentRequest } from "./request.ts";
import { MAX_LISTED_ITEMS, tasksOf } from "./tasks.ts";

/** Spaces inside a line belong to its item, as they may to a file's name. */
export function itemsIn(output: string): string[] {
  return output
    .replace(/^\ufeff/, "")
    .split(/\r\n?|\n/)
    .filter((line) => line.trim() !== "");
}

/** `mayBeEmpty`: a job that is started again may find nothing left to do. */
export async function withListedItems(
  request: SubagentRequest,
  host: Host,
  { signal, mayBeEmpty }: { signal?: AbortSignal; mayBeEmpty?: boolean },
): Promise<SubagentRequest> {
  const { eachFrom } = request;
  if (!eachFrom) return request;
  if (request.each || request.tasks)
    throw new Refusal(`eachFrom and ${request.each ? "each" : "tasks"} do not go together.`);
  if (!host.tools.has("bash"))
    throw new Refusal(
      "eachFrom runs a shell command, so it is refused while you do not have bash yourself.",
    );
  // A call that would be refused anyway runs no command.
  tasksOf({ ...request, each: ["item"] });

  const refusal = (reason: string, cause?: unknown): Refusal =>
    new Refusal(`eachFrom (${oneLine(eachFrom)}) started nothing, as ${reason}`, { cause });
  const output = await host.shell
    .outputOf(eachFrom, signal)
    .catch((error) => Promise.reject(refusal(withoutControls(messageOf(error)), error)));

  const each = itemsIn(output);
  if (each.length === 0 && !mayBeEmpty) throw refusal("it printed no items.");
  if (each.length > MAX_LISTED_ITEMS)
    throw refusal(`its ${each.length} items are over the limit of ${MAX_LISTED_ITEMS}.`);
  return { ...request, each };
}
