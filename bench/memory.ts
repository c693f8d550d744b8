// The memory that a child adds while it waits for its model.
import { DELEGATORS, OURS } from "./contenders.ts";
import { withStations } from "./measure.ts";
import { printTable, printTargets, whole } from "./report.ts";
import { median, Samples } from "./statistics.ts";

const FIGURE = "Memory per child";

export async function benchMemory(rounds = 12): Promise<void> {
  const samples = new Samples();
  await withStations(DELEGATORS, async (...stations) => {
    // Starts each parent, and loads what it needs to delegate: that is not a child's memory.
    for (const station of stations) await station.overhead(1, {});
    for (let round = 0; round < rounds; round++) {
      for (const station of stations) {
        samples.add(station.name, FIGURE, await station.memoryPerChild());
      }
    }
  });

  printTable(
    ["", FIGURE],
    DELEGATORS.map(({ name }) => [
      name,
      whole(Math.max(0, median(samples.of(name, FIGURE))), "MB"),
    ]),
  );
  printTargets([["MB of PSS that each of four children adds", samples.of(OURS.name, FIGURE), 50]]);
}
