// npm run bench [rounds]. The method is described in docs/performance.md.

import { cpus } from "node:os";
import { EIGHT_WIDE, EMPTY, ON_DEMAND, OURS, PI_SUBAGENTS, TINTINWEB } from "./contenders.ts";
import { Station } from "./measure.ts";
import { median, printTargets, ratios, type Target } from "./statistics.ts";
import { measureToolCall } from "./tool-call.ts";
import { benchWorkspaces } from "./workspace.ts";

const ROUNDS = Number(process.argv[2] ?? 20);
/** Start-up is noisy and quick to measure, so it gets this many more pairs in each round. */
const MORE_STARTS = 4;

const bare = await Station.create();
const empty = await Station.create(EMPTY);
const wide = await Station.create(EIGHT_WIDE);
const stations = await Promise.all([OURS, ON_DEMAND, PI_SUBAGENTS, TINTINWEB].map(Station.create));
const samples = new Map<string, number[]>();
const key = (name: string | undefined, figure: string): string => `${name}: ${figure}`;
const record = ({ contender }: Station, figure: string, value: number): void => {
  samples.set(key(contender?.name, figure), [
    ...(samples.get(key(contender?.name, figure)) ?? []),
    value,
  ]);
};
const samplesOf = (name: string, figure: string): number[] => samples.get(key(name, figure)) ?? [];
const result = (name: string, figure: string): number => median(samplesOf(name, figure));

async function measureStartUp(station: Station, counts: boolean): Promise<void> {
  // Each of the two goes first in turn.
  const isBareFirst = samplesOf(station.contender?.name ?? "", "ready").length % 2 === 0;
  const before = isBareFirst ? await bare.startUp() : undefined;
  const loaded = await station.startUp();
  const alone = before ?? (await bare.startUp());
  if (!counts) return;
  for (const moment of ["ready", "firstRequest"] as const) {
    record(station, `bare ${moment}`, alone[moment]);
    record(station, moment, loaded[moment]);
  }
  record(station, "bytes", loaded.bytes - alone.bytes);
}

try {
  // Round 0 fills the compile caches, and is not counted.
  for (let round = 0; round <= ROUNDS; round++) {
    console.error(`round ${round} of ${ROUNDS}`);
    const order = [
      ...stations.slice(round % stations.length),
      ...stations.slice(0, round % stations.length),
    ];
    for (const [figure, children, pace] of [
      ["one", 1, { writeMs: 1500 }],
      ["four", 4, { writeMs: 4000 }],
      ["after silence", 1, { silentMs: 1500 }],
      ["at once", 1, {}],
    ] as const) {
      for (const station of order) {
        const ms = await station.overhead(children, pace);
        if (round > 0) record(station, figure, ms);
      }
    }
    const again = [empty, ...stations.filter(({ contender }) => contender === OURS)];
    for (const station of [...order, ...Array.from({ length: MORE_STARTS }, () => again).flat()])
      await measureStartUp(station, round > 0);
  }
  for (let round = 0; round < ROUNDS / 2; round++)
    for (const station of stations) record(station, "memory", await station.memoryPerChild());

  // Three waves of eight, so 6 s is the least possible.
  const waves: number[] = [];
  for (let round = 0; round <= Math.ceil(ROUNDS / 2); round++) {
    const ms = await wide.overhead(24, { writeMs: 8000, childMs: 2000 });
    if (round > 0) waves.push(ms / 6000);
  }

  const floods = new Map<number, { ms: number; addedMb: number }[]>();
  for (const mb of [10, 50, 100, 10, 50, 100, 10, 50, 100]) {
    const flood = await stations[0]?.flood(mb);
    if (flood) floods.set(mb, [...(floods.get(mb) ?? []), flood]);
  }

  const toolCall = await measureToolCall(ROUNDS);

  const whole = (value: number, unit: string): string =>
    Number.isNaN(value) ? "" : `${Math.round(value).toLocaleString("en")}${unit}`;
  const startUp = (name: string, moment: string): number[] =>
    ratios(samplesOf(name, moment), samplesOf(name, `bare ${moment}`));
  console.log(
    `${cpus().length} x ${cpus()[0]?.model}, Node ${process.versions.node}, medians of ${ROUNDS} rounds\n`,
  );
  console.log(
    "| | One child | Four | One, whole after silence | One, whole at once | Memory per child | Bytes per request | Start-up | Start to first request |",
  );
  console.log("|---|---|---|---|---|---|---|---|---|");
  for (const { name } of [OURS, ON_DEMAND, PI_SUBAGENTS, TINTINWEB, EMPTY]) {
    const times = ["one", "four", "after silence", "at once"].map((figure) =>
      whole(result(name, figure), " ms"),
    );
    const starts = ["ready", "firstRequest"].map(
      (moment) => `${median(startUp(name, moment)).toFixed(2)}x`,
    );
    console.log(
      `| ${[name, ...times, whole(Math.max(0, result(name, "memory")), " MB"), whole(result(name, "bytes"), ""), ...starts].join(" | ")} |`,
    );
  }

  console.log(`\nBare pi's first request: ${whole(result(OURS.name, "bare firstRequest"), " ms")}`);

  console.log(
    "\n| Events from one child | Time | Added to the parent's peak memory, at worst |\n|---|---|---|",
  );
  const worstMb = (mb: number): number =>
    Math.max(...(floods.get(mb) ?? []).map(({ addedMb }) => addedMb));
  for (const [mb, runs] of floods)
    console.log(
      `| ${mb} MB | ${whole(median(runs.map(({ ms }) => ms)), " ms")} | ${whole(worstMb(mb), " MB")} |`,
    );

  console.log("\n| A child's tool call, with one hook loaded | Time |\n|---|---|");
  console.log(`| Through the hook | ${toolCall.gatedMs.toFixed(2)} ms |`);
  console.log(`| With parentGates: false | ${toolCall.ungatedMs.toFixed(2)} ms |`);

  const against = (peer: string, figure: string): number[] =>
    ratios(samplesOf(OURS.name, figure), samplesOf(peer, figure));
  const targets: Target[] = [
    ["One child, against pi-subagents", against(PI_SUBAGENTS.name, "one"), 1],
    ["One child, against tintinweb", against(TINTINWEB.name, "one"), 1],
    ["Four children, against tintinweb", against(TINTINWEB.name, "four"), 1],
    [
      "A whole call after silence, against tintinweb",
      against(TINTINWEB.name, "after silence"),
      1.5,
    ],
    ["24 tasks, 8 at once, against the least possible", waves, 1.25],
    ["MB of PSS that each of four children adds", samplesOf(OURS.name, "memory"), 50],
    ["Start to first request, against bare pi", startUp(OURS.name, "firstRequest"), 1.1],
    ["Bytes per request", result(OURS.name, "bytes"), 4000],
    ["MB added by 100 MB of events", worstMb(100), 50],
    [
      "Time added to a child's tool call with one hook loaded, in ms",
      toolCall.gatedMs - toolCall.ungatedMs,
      3,
    ],
  ];
  printTargets(targets);
} finally {
  for (const { world } of [bare, empty, wide, ...stations]) world.destroy();
}

await benchWorkspaces();
