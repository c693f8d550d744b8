// What an extension costs a user who never delegates.
import { BARE, EMPTY, OURS, PI_SUBAGENTS, TINTINWEB } from "./contenders.ts";
import { type Station, withStations } from "./measure.ts";
import { printTable, printTargets, whole } from "./report.ts";
import { median, ratios, Samples } from "./statistics.ts";

const EXTENSIONS = [OURS, EMPTY, PI_SUBAGENTS, TINTINWEB];

type Start = Awaited<ReturnType<Station["startUp"]>>;

async function startPair(
  bare: Station,
  station: Station,
  isBareFirst: boolean,
): Promise<{ alone: Start; loaded: Start }> {
  const before = isBareFirst ? await bare.startUp() : undefined;
  const loaded = await station.startUp();
  return { alone: before ?? (await bare.startUp()), loaded };
}

export async function benchStartUp(rounds = 60): Promise<void> {
  const samples = new Samples();
  await withStations([BARE, ...EXTENSIONS], async (bare, ...stations) => {
    // Round 0 fills the compile caches, and is not counted.
    for (let round = 0; round <= rounds; round++) {
      for (const station of stations) {
        const { alone, loaded } = await startPair(bare, station, round % 2 === 0);
        if (round === 0) continue;
        for (const moment of ["ready", "firstRequest"] as const) {
          samples.add(station.name, `bare ${moment}`, alone[moment]);
          samples.add(station.name, moment, loaded[moment]);
        }
        samples.add(station.name, "bytes", loaded.bytes - alone.bytes);
      }
    }
  });

  const againstBare = (name: string, moment: keyof Start): number[] =>
    ratios(samples.of(name, moment), samples.of(name, `bare ${moment}`));
  const bytes = (name: string): number => median(samples.of(name, "bytes"));
  printTable(
    ["", "Start-up", "Start to first request", "Bytes per request"],
    EXTENSIONS.map(({ name }) => [
      name,
      `${median(againstBare(name, "ready")).toFixed(2)}x`,
      `${median(againstBare(name, "firstRequest")).toFixed(2)}x`,
      whole(bytes(name), "B"),
    ]),
  );
  const bareMs = median(samples.of(OURS.name, "bare firstRequest"));
  console.log(`\nBare pi's first request: ${whole(bareMs, "ms")}`);
  printTargets([
    ["Start to first request, against bare pi", againstBare(OURS.name, "firstRequest"), 1.1],
    ["Bytes per request", bytes(OURS.name), 4000],
  ]);
}
