// npm run bench [parts…] [rounds]. The method is described in docs/performance.md.

import { cpus } from "node:os";
import { benchEvents } from "./events.ts";
import { benchMemory } from "./memory.ts";
import { benchMergeQueue } from "./merge-queue.ts";
import { benchOverhead } from "./overhead.ts";
import { benchStartUp } from "./start-up.ts";
import { benchToolCall } from "./tool-call.ts";
import { benchWaves } from "./waves.ts";
import { benchWorkspaces } from "./workspace.ts";

const PARTS = new Map<string, (rounds?: number) => Promise<void>>([
  ["merge-queue", benchMergeQueue],
  ["overhead", benchOverhead],
  ["waves", benchWaves],
  ["memory", benchMemory],
  ["start-up", benchStartUp],
  ["events", benchEvents],
  ["tool-call", benchToolCall],
  ["workspaces", benchWorkspaces],
]);

const words = process.argv.slice(2);
const rounds = /^[1-9]\d*$/.test(words.at(-1) ?? "") ? Number(words.pop()) : undefined;
const unknown = words.find((word) => !PARTS.has(word));
if (unknown !== undefined) {
  throw new Error(`No part is called ${unknown}. The parts: ${[...PARTS.keys()].join(", ")}`);
}

console.log(`${cpus().length} x ${cpus()[0]?.model}, Node ${process.versions.node}`);
for (const [name, bench] of PARTS) {
  if (words.length > 0 && !words.includes(name)) continue;
  console.log(`\n## ${name}\n`);
  await bench(rounds);
}
