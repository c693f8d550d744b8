// What a delegation adds to the time that the models take.
import { DELEGATORS, OURS, PI_SUBAGENTS, TINTINWEB } from "./contenders.ts";
import { type Pace, withStations } from "./measure.ts";
import { printTable, printTargets, whole } from "./report.ts";
import { median, ratios, Samples } from "./statistics.ts";

const ONE = "One child";
const FOUR = "Four";
const AFTER_SILENCE = "One, whole after silence";
const CALLS: [figure: string, children: number, pace: Pace][] = [
  [ONE, 1, { writeMs: 1500 }],
  [FOUR, 4, { writeMs: 4000 }],
  [AFTER_SILENCE, 1, { silentMs: 1500 }],
  ["One, whole at once", 1, {}],
];

export async function benchOverhead(rounds = 20): Promise<void> {
  const samples = new Samples();
  await withStations(DELEGATORS, async (...stations) => {
    // Round 0 fills the compile caches, and is not counted.
    for (let round = 0; round <= rounds; round++) {
      console.error(`round ${round} of ${rounds}`);
      const first = round % stations.length;
      for (const [figure, children, pace] of CALLS) {
        for (const station of [...stations.slice(first), ...stations.slice(0, first)]) {
          const ms = await station.overhead(children, pace);
          if (round > 0) samples.add(station.name, figure, ms);
        }
      }
    }
  });

  const figures = CALLS.map(([figure]) => figure);
  printTable(
    ["", ...figures],
    DELEGATORS.map(({ name }) => [
      name,
      ...figures.map((figure) => whole(median(samples.of(name, figure)), "ms")),
    ]),
  );
  const against = (peer: string, figure: string): number[] =>
    ratios(samples.of(OURS.name, figure), samples.of(peer, figure));
  printTargets([
    ["One child, against pi-subagents", against(PI_SUBAGENTS.name, ONE), 1],
    ["One child, against tintinweb", against(TINTINWEB.name, ONE), 1],
    ["Four children, against tintinweb", against(TINTINWEB.name, FOUR), 1],
    ["A whole call after silence, against tintinweb", against(TINTINWEB.name, AFTER_SILENCE), 1.5],
  ]);
}
