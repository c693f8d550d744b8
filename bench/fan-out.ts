// tsx bench/fan-out.ts [items…]. The method is described in docs/performance.md.
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Terminal } from "../test/rig/terminal.ts";
import { until } from "../test/rig/until.ts";
import { World } from "../test/rig/world.ts";
import { megabytes } from "./measure.ts";
import { printTable } from "./report.ts";
import { median } from "./statistics.ts";

const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1000, 10_000];
const MS_PER_TICK = 10;

function processorMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
  return (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
}

/** From typing a word until the screen shows it. */
async function echoMs(terminal: Terminal, word: string): Promise<number> {
  const from = performance.now();
  terminal.type(word);
  while (!terminal.screen().includes(word)) await sleep(1);
  const ms = performance.now() - from;
  terminal.press("C-u");
  return ms;
}

async function fanOut(world: World, terminal: Terminal, items: number): Promise<number[]> {
  const eachFrom = `seq -f file-%g ${items}`;
  let report: string | undefined;
  world.parent = ({ last }) => {
    if (last.role !== "tool")
      return {
        calls: [{ name: "subagent", args: { agent: "planner", task: "Sum up {item}.", eachFrom } }],
      };
    report = last.text;
    return "ok";
  };

  terminal.enter("go");
  const echoes: number[] = [];
  while (report === undefined) {
    await sleep(500);
    echoes.push(await echoMs(terminal, `typed-${echoes.length}`));
    world.requests = [];
  }
  if (!report.startsWith(`${items} runs: ${items} completed.`))
    throw new Error(report.slice(0, 1000));
  await until(() => world.children().length === 0);
  return echoes;
}

async function row(items: number): Promise<string[]> {
  const world = await World.create();
  try {
    const terminal = await Terminal.open(world, 100, 40, { session: true });
    const pid = Number(terminal.tmux("list-panes", "-F", "#{pane_pid}"));
    // The first runs load and compile the code.
    await fanOut(world, terminal, 20);

    writeFileSync(`/proc/${pid}/clear_refs`, "5");
    const before = { at: performance.now(), cpu: processorMs(pid) };
    const echoes = await fanOut(world, terminal, items);
    return [
      String(items),
      `${((performance.now() - before.at) / items).toFixed(0)} ms`,
      `${((processorMs(pid) - before.cpu) / items).toFixed(1)} ms`,
      `${megabytes(pid, "VmHWM").toFixed(0)} MB`,
      `${median(echoes).toFixed(0)} ms, at worst ${Math.max(...echoes).toFixed(0)}`,
    ];
  } finally {
    world.destroy();
  }
}

const rows: string[][] = [];
for (const items of SIZES) rows.push(await row(items));
printTable(
  [
    "Items",
    "Time a run",
    "Parent's processor a run",
    "Parent's peak memory",
    "A typed word shows after",
  ],
  rows,
);
