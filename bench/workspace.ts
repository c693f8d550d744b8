// What a workspace costs in a large repository.

import { execFileSync } from "node:child_process";
import { globSync, mkdtempSync, readdirSync, renameSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import type { RpcPi } from "../test/rig/rpc.ts";
import { withoutBubblewrap } from "../test/rig/sandbox.ts";
import { type StartOptions, World } from "../test/rig/world.ts";
import { IGNORED_FILES, makeLargeRepository, runGit, TRACKED_FILES } from "./large-repository.ts";
import { printTable, printTargets, whole } from "./report.ts";
import { median, ratios, Samples, type Target } from "./statistics.ts";

const WRITE_MS = 1500;

const WORKTREE = "git worktree add";
const WORKTREE_AND_COPY = "The same, and cp -a of the ignored files";
const MODES = [
  { name: "with bubblewrap", baseline: WORKTREE, options: (): StartOptions => ({}) },
  { name: "without", baseline: WORKTREE_AND_COPY, options: withoutBubblewrap },
];
const first = (mode: string): string => `Isolated worker ${mode}, first of a session`;
const later = (mode: string): string => `Isolated worker ${mode}, later`;

interface Timing {
  /** From the model finishing its call to the child's first request. */
  startMs: number;
  /** From the child's answer to the parent's next request. */
  endMs?: number;
}

/** One measurement must not pay for the writes of the one before. */
const settleDisk = (world: World): unknown => execFileSync("sync", ["--file-system", world.root]);

/** ext4 makes files several times more slowly for minutes after many were removed, so all stay until the end. */
function setAside(world: World, folder: string): void {
  renameSync(folder, join(mkdtempSync(join(world.root, "used-")), "files"));
}

function timeBaselines(world: World, record: (name: string, timing: Timing) => void): void {
  const worktree = join(world.root, "worktree");
  settleDisk(world);
  const from = performance.now();
  runGit(world, "worktree", "add", "--quiet", "--force", "--detach", worktree);
  record(WORKTREE, { startMs: performance.now() - from });
  execFileSync("cp", ["-a", join(world.project, "node_modules"), worktree]);
  record(WORKTREE_AND_COPY, { startMs: performance.now() - from });
  setAside(world, worktree);
}

/** A worker changes one file, and a scout reads one. */
async function timeRun(
  world: World,
  pi: RpcPi,
  agent: string,
  isolation = "none",
): Promise<Timing> {
  const calledAt = Promise.withResolvers<number>();
  const calls = [{ name: "subagent", args: { agent, isolation, task: "work" } }];
  const onFinished = (): void => calledAt.resolve(performance.now());
  world.parent = ({ last }) =>
    last.role === "user" ? { calls, writeMs: WRITE_MS, onFinished } : "ok";
  const command = `cat node_modules/part-0/file-0.js ${agent === "worker" ? ">> notes.txt" : ""}`;
  world.child = ({ last }) =>
    last.role === "user" ? { calls: [{ name: "bash", args: { command } }] } : "done";

  world.requests = [];
  settleDisk(world);
  const [outcome] = await pi.prompt("go");
  const [first, last] = world.childRequests;
  const next = world.parentRequests.at(-1);
  const hasLanded = outcome?.results[0]?.changes?.state === "applied";
  if (!first || !last || !next || !last.last.text || hasLanded !== (agent === "worker")) {
    throw new Error(`The run went wrong: ${outcome?.text}`);
  }
  return {
    startMs: first.receivedAt - (await calledAt.promise),
    endMs: next.receivedAt - last.receivedAt,
  };
}

async function inNewPi(
  world: World,
  work: (pi: RpcPi) => Promise<void>,
  options?: StartOptions,
): Promise<void> {
  const pi = await world.start(options);
  await work(pi);
  await pi.quit();
}

export async function benchWorkspaces(rounds = 9): Promise<void> {
  const [large, small] = await Promise.all([World.create(), World.create()]);
  const samples = new Samples();
  const record = (name: string, { startMs, endMs }: Timing): void => {
    samples.add(name, "start", startMs);
    if (endMs !== undefined) samples.add(name, "end", endMs);
  };
  let madeForReaders = 0;

  try {
    makeLargeRepository(large);
    small.write("node_modules/part-0/file-0.js", "one line\n");

    for (let round = 1; round <= rounds; round++) {
      console.error(`workspaces: round ${round} of ${rounds}`);
      timeBaselines(large, record);
      for (const { name, options } of MODES) {
        const isolatedRuns = async (pi: RpcPi): Promise<void> => {
          record(first(name), await timeRun(large, pi, "worker", "worktree"));
          record(later(name), await timeRun(large, pi, "worker", "worktree"));
          for (const checkout of globSync(join(large.configDir, "workspaces/*/checkout-*")))
            setAside(large, checkout);
        };
        await inNewPi(large, isolatedRuns, options(large));
      }
      await inNewPi(large, async (pi) => {
        record("Worker in place, first of a session", await timeRun(large, pi, "worker"));
        record("Worker in place, later", await timeRun(large, pi, "worker"));
      });
      await inNewPi(large, async (pi) => {
        record("Scout", await timeRun(large, pi, "scout"));
        madeForReaders += readdirSync(join(large.configDir, "workspaces")).length;
      });
      await inNewPi(small, async (pi) => {
        record("Scout, in a folder with one file", await timeRun(small, pi, "scout"));
      });
    }
  } finally {
    for (const world of [large, small]) world.destroy();
  }
  printFigures(samples, madeForReaders);
}

function printFigures(samples: Samples, madeForReaders: number): void {
  console.log(
    `\n${TRACKED_FILES} tracked and ${IGNORED_FILES} ignored files, load ${loadavg()[1]?.toFixed(1)}\n`,
  );
  printTable(
    ["", "Start", "End"],
    [...samples.rows].map((name) => [
      name,
      whole(median(samples.of(name, "start")), "ms"),
      whole(median(samples.of(name, "end")), "ms"),
    ]),
  );

  const against = (name: string, baseline: string): number[] =>
    ratios(samples.of(name, "start"), samples.of(baseline, "start"));
  printTargets([
    ...MODES.flatMap(({ name, baseline }): Target[] => [
      [first(name), against(first(name), baseline), 1.5],
      [later(name), against(later(name), baseline), 0.5],
    ]),
    ["Workspaces made for read-only runs", madeForReaders, 0],
  ]);
}
