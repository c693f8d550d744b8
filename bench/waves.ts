// A call with more tasks than may run at once.
import { EIGHT_WIDE } from "./contenders.ts";
import { withStations } from "./measure.ts";
import { printTargets } from "./report.ts";

const CHILD_MS = 2000;
/** Three waves of eight. */
const LEAST_MS = 3 * CHILD_MS;

export async function benchWaves(rounds = 30): Promise<void> {
  const samples: number[] = [];
  await withStations([EIGHT_WIDE], async (station) => {
    // Round 0 fills the compile caches, and is not counted.
    for (let round = 0; round <= rounds; round++) {
      const ms = await station.overhead(24, { writeMs: 8000, childMs: CHILD_MS });
      if (round > 0) samples.push(ms / LEAST_MS);
    }
  });
  printTargets([["24 tasks, 8 at once, against the least possible", samples, 1.25]]);
}
