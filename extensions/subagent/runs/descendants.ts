// What the end of a run means for the runs that it had delegated.

import { isLive, type RunResult, runKey } from "../protocol/result.ts";

/** Those still at work went down with it. */
export function withNoneLive(results: RunResult[]): RunResult[] {
  return results.map((result) => ({
    ...result,
    status: isLive(result) ? "killed" : result.status,
    children: withNoneLive(result.children),
  }));
}

/**
 * A stop cancels the model calls and tools below a run before its signal reaches their processes,
 * so they may still report that as a failure of their own. `known` is what they reported before.
 */
export function reportedAfterStop(results: RunResult[], known: RunResult[]): RunResult[] {
  return results.map((result) => {
    const before = known.find((other) => runKey(other) === runKey(result));
    const wasCutOff = result.status === "failed" && before?.status !== "failed";
    return {
      ...result,
      status: wasCutOff ? "killed" : result.status,
      children: reportedAfterStop(result.children, before?.children ?? []),
    };
  });
}
