// What it costs the parent to read a child that writes a great deal.
import { OURS } from "./contenders.ts";
import { withStations } from "./measure.ts";
import { printTable, printTargets, whole } from "./report.ts";
import { median, Samples } from "./statistics.ts";

const SIZES_MB = [10, 50, 100];

export async function benchEvents(rounds = 3): Promise<void> {
  const samples = new Samples();
  await withStations([OURS], async (station) => {
    // Starts the parent, and loads what it needs to delegate.
    await station.overhead(1, { writeMs: 1500 });
    for (let round = 0; round < rounds; round++) {
      for (const mb of SIZES_MB) {
        const { ms, addedMb } = await station.flood(mb);
        samples.add(`${mb} MB`, "time", ms);
        samples.add(`${mb} MB`, "memory", addedMb);
      }
    }
  });

  const worstMb = (mb: number): number => Math.max(...samples.of(`${mb} MB`, "memory"));
  printTable(
    ["Events from one child", "Time", "Added to the parent's peak memory, at worst"],
    SIZES_MB.map((mb) => [
      `${mb} MB`,
      whole(median(samples.of(`${mb} MB`, "time")), "ms"),
      whole(worstMb(mb), "MB"),
    ]),
  );
  // The heap that one size has grown serves the next, so the largest alone would look too cheap.
  printTargets([["MB added by up to 100 MB of events", Math.max(...SIZES_MB.map(worstMb)), 50]]);
}
