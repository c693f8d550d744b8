import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Repeats } from "../protocol/repeats.ts";
import { describeCall } from "../text/calls.ts";
import type { Steering } from "./steering.ts";
import { endRound } from "./turns.ts";

/** The child counts for itself, as its parent would hear of a call only after the next had begun. */
export function watchForRepeats(pi: ExtensionAPI, maxRepeats: number, steering: Steering): void {
  const repeats = new Repeats(maxRepeats);
  const inputs = new Map<string, unknown>();
  let isStuck = false;

  pi.on("tool_execution_start", ({ toolCallId, args, parentToolCallId }) => {
    // A loop in a script is one call of the model's.
    if (!parentToolCallId) inputs.set(toolCallId, args);
  });

  pi.on("tool_execution_end", ({ toolCallId, toolName, result, durationMs = 0 }) => {
    const input = inputs.get(toolCallId);
    if (!inputs.delete(toolCallId) || isStuck) return;

    const verdict = repeats.count({
      summary: describeCall(toolName, input),
      input: [toolName, input],
      result: result?.content,
      durationMs,
    });
    if (verdict?.kind === "remind") steering.add({ text: verdict.message });
    if (verdict?.kind !== "stuck") return;

    isStuck = true;
    // By the end of the turn, all of its calls have their results in the history.
    pi.on("turn_end", (_event, ctx) => endRound(pi, { type: "stuck", error: verdict.error }, ctx));
  });
}
