// The log that `NODE_DEBUG=pi-delegate` writes to stderr. Users attach it to bug reports.

import { debuglog } from "node:util";

/** Writes one line. Never give it a key, a header, a prompt or a file's content. */
export const debug = debuglog("pi-delegate");

/** Node begins each line of the log with its name and the process id. */
export const isDebugLine = (line: string): boolean => /^PI-DELEGATE \S+: /.test(line);

/** Causes can form a circle. */
const MOST_CAUSES = 8;

/** Other errors can quote what they were given, such as a file that failed to parse or a key. */
function hasSafeMessage(error: Error): boolean {
  const isFromEngine = error instanceof TypeError || error instanceof ReferenceError;
  const isFromSystem = error.name === "Error" && "syscall" in error;
  return error.name === "Failure" || isFromSystem || (isFromEngine && !("code" in error));
}

/** Logs the stack of an error, and of each of its causes. */
export function debugError(label: string, error: unknown, depth = 0): void {
  if (!debug.enabled || !(error instanceof Error) || depth > MOST_CAUSES) return;
  const code = "code" in error ? ` [${error.code}]` : "";
  const message = hasSafeMessage(error) ? `: ${error.message.split("\n")[0]}` : "";
  debug("%s: %s%s%s", label, error.name, code, message);

  const lines = (error.stack ?? "").replace(error.message, "").split("\n");
  for (const line of lines) if (/^\s+at /.test(line)) debug("%s", line);
  debugError("caused by", error.cause, depth + 1);
}

/** Logs when a piece of work begins, and how it ends. */
export async function traced<Result>(
  label: string,
  work: () => Result | Promise<Result>,
): Promise<Result> {
  const began = performance.now();
  const elapsed = (): number => Math.round(performance.now() - began);
  debug("%s", label);
  try {
    const result = await work();
    debug("%s: done after %d ms", label, elapsed());
    return result;
  } catch (error) {
    debugError(`${label}: failed after ${elapsed()} ms`, error);
    throw error;
  }
}
