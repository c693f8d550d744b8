import { setTimeout as sleep } from "node:timers/promises";

const SHORTEST_PAUSE_MS = 15;
const LONGEST_PAUSE_MS = 120;

/** A check that is costly, such as reading a screen, must leave the processor to what it waits for. */
const pauseAfter = (checkMs: number): number =>
  Math.min(Math.max(10 * checkMs, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);

/** Waits for a condition, and returns its value. */
export async function until<Value>(
  condition: () => Value | Promise<Value>,
  timeoutMs = 60_000,
): Promise<NonNullable<Exclude<Value, false>>> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const checkedAt = performance.now();
    const value = await condition();
    if (value) return value as NonNullable<Exclude<Value, false>>;
    if (Date.now() > deadline)
      throw new Error(`Still not true after ${timeoutMs} ms: ${condition}`);
    await sleep(pauseAfter(performance.now() - checkedAt));
  }
}

export const never = new Promise<never>(() => {});
