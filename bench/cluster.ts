// npm run bench:cluster [checks|sending]. Checks over real ssh. The method is described in docs/performance.md.

import { loadavg } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { TIMINGS } from "../extensions/subagent/config/timings.ts";
import { archiveOf } from "../extensions/subagent/git/archive.ts";
import { findRepository } from "../extensions/subagent/git/repository.ts";
import { ShadowRepository } from "../extensions/subagent/git/shadow-repository.ts";
import { Snapshotter } from "../extensions/subagent/git/snapshot.ts";
import { Processes } from "../extensions/subagent/process/processes.ts";
import { RemoteShells } from "../extensions/subagent/remote/remote-shells.ts";
import { commandLine } from "../extensions/subagent/text/shell.ts";
import { SshHosts } from "../test/cluster/servers.ts";
import { World } from "../test/rig/world.ts";
import { makeLargeRepository, TRACKED_FILES } from "./large-repository.ts";
import { throughPi } from "./merge-queue.ts";
import { printTable, printTargets, whole } from "./report.ts";
import { median, ratios } from "./statistics.ts";

const WRITERS = 32;
const SENDING_ROUNDS = 9;

async function benchChecks({ ssh }: SshHosts): Promise<void> {
  // Each live run has a slot number of its own, and so a host of its own.
  const checkOn = ["sh", "-c", `exec ${commandLine(ssh)} "host$PI_DELEGATE_SLOT" sh`];
  const allAtOnce = { maxParallel: WRITERS, maxConcurrent: WRITERS, startTimeoutMs: 600_000 };
  const measure = async (maxChecks: number): ReturnType<typeof throughPi> => {
    const settings = { ...allAtOnce, timeoutMs: 0, checkOn, maxChecks };
    const scene = { writers: WRITERS, failures: "silent", checkMs: 10_000, settings } as const;
    const { ms, checks } = await throughPi(scene);
    const load = loadavg().map((value) => value.toFixed(1));
    console.error(`maxChecks ${maxChecks}: ${Math.round(ms)} ms, ${checks} checks, load ${load}`);
    return { ms, checks };
  };
  const one = await measure(1);
  const eight = await measure(8);

  printTable(
    ["", "Time", "Checks begun"],
    Object.entries({ "One at a time": one, "Eight at once": eight }).map(([name, figures]) => [
      name,
      whole(figures.ms / 1000, "s"),
      String(figures.checks),
    ]),
  );
  printTargets([["Eight at once: time over one at a time", eight.ms / one.ms, 1 / 3]]);
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const from = performance.now();
  await work();
  return performance.now() - from;
}

/** Each side connects, unpacks, sees that the last file is there, and removes its folder. */
async function benchSending({ ssh }: SshHosts): Promise<void> {
  const world = await World.create();
  try {
    makeLargeRepository(world);
    const root = world.project;
    const shadow = await ShadowRepository.create(
      join(world.root, "shadow"),
      await findRepository(root),
    );
    const { tree } = await new Snapshotter(shadow, root).take();
    const check = `test -e src/part-399/file-${TRACKED_FILES - 1}.js`;
    const shells = new RemoteShells(new Processes(0, TIMINGS), TIMINGS);

    const throughCheckOn = async (): Promise<void> => {
      const outcome = await shells.run(
        { command: [...ssh, "host1", "sh"], cwd: root },
        {
          ...{ root, folder: "", slot: 1, setup: [], verify: [check] },
          archive: () => archiveOf(shadow, tree),
          signal: new AbortController().signal,
          onMachine: () => {},
          onOutput: () => {},
        },
      );
      if (outcome.kind !== "judged" || !outcome.results[0]?.passed)
        throw new Error(`The tree did not arrive: ${JSON.stringify(outcome)}`);
    };
    const there = `d=$(mktemp -d) && cd $d && tar -xf - && ${check} && rm -rf $d`;
    const pipe = `tar -cf - .gitignore notes.txt src | ${commandLine([...ssh, "host1", there])}`;

    const [ours, plain]: [number[], number[]] = [[], []];
    for (let round = 0; round < SENDING_ROUNDS; round++) {
      ours.push(await timed(throughCheckOn));
      plain.push(await timed(() => execa("sh", ["-c", pipe], { cwd: root })));
    }
    printTable(
      ["", "Time"],
      [
        ["checkOn", whole(median(ours), "ms")],
        ["tar into ssh", whole(median(plain), "ms")],
      ],
    );
    printTargets([["Sending: time over tar into ssh", ratios(ours, plain), 1.5]]);
  } finally {
    world.destroy();
  }
}

const PARTS = { checks: benchChecks, sending: benchSending };
const words = process.argv.slice(2);
const unknown = words.find((word) => !(word in PARTS));
if (unknown !== undefined)
  throw new Error(`No part is called ${unknown}. The parts: ${Object.keys(PARTS).join(", ")}`);

const hosts = await SshHosts.start(WRITERS);
try {
  for (const [name, bench] of Object.entries(PARTS)) {
    if (words.length > 0 && !words.includes(name)) continue;
    console.log(`\n## ${name}\n`);
    await bench(hosts);
  }
} finally {
  await hosts.close();
}
