// npm run bench:cost [runs]. The method is described in docs/performance.md.

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { World } from "../test/rig/world.ts";
import { median } from "./statistics.ts";

const RUNS = Number(process.argv[2] ?? 10_000);
const RUNS_A_SESSION = 50;
const RESPONSES = 10;

const world = await World.create();
try {
  world.write("a.txt", "text");
  world.child = ({ toolResults }) =>
    toolResults.length < RESPONSES - 1
      ? { calls: [{ name: "read", args: { path: "a.txt" } }] }
      : "An answer. ".repeat(400);
  const pi = await world.start({ session: true });
  const { results } = await pi.delegate({ agent: "scout", task: "A task. ".repeat(100) });

  const record = JSON.parse(
    readFileSync(join(dirname(results[0]?.transcriptPath ?? ""), "record-1.json"), "utf8"),
  );
  const spending = join(world.configDir, "spending");
  const lines = readFileSync(join(spending, readdirSync(spending)[0] ?? ""), "utf8");
  const log: string[] = [];
  for (let copy = 1; copy < RUNS; copy++) {
    const id = `scout-${copy + 1}`;
    const session = join(world.configDir, "runs", String(Math.floor(copy / RUNS_A_SESSION)));
    world.write(join(session, id, "record-1.json"), { ...record, id });
    log.push(lines.replaceAll("scout-1.", `${id}.`));
  }
  world.write(join(spending, "copies.jsonl"), log.join(""));

  const times: number[] = [];
  for (let round = 0; round < 5; round++) {
    const from = performance.now();
    const report = await pi.command("/subagents cost");
    times.push(performance.now() - from);
    if (round === 0) console.log(report.split("\n")[0]);
  }
  console.log(`First ${times[0]?.toFixed(0)} ms, median ${median(times).toFixed(0)} ms`);
} finally {
  world.destroy();
}
