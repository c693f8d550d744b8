// What a workspace costs in a large repository.

import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import type { RpcPi } from "../test/rig/rpc.ts";
import { World } from "../test/rig/world.ts";
import { IGNORED_FILES, makeLargeRepository, runGit, TRACKED_FILES } from "./large-repository.ts";
import { printTable, printTargets, whole } from "./report.ts";
import { median, ratios, Samples } from "./statistics.ts";

const WRITE_MS = 1500;

const WORKTREE = "git worktree add";
const FIRST = "Isolated worker, first of a session";
const LATER = "Isolated worker, later";

interface Timing {
  /** From the model finishing its call to the child's first request. */
  startMs: number;
  /** From the child's answer to the parent's next request. */
  endMs?: number;
}

/** One measurement must not pay for the writes of the one before. */
const settleDisk = (world: World): unknown => execFileSync("sync", ["--file-system", world.root]);

function timeWorktree(world: World, round: number): Timing {
  settleDisk(world);
  const from = performance.now();
  runGit(world, "worktree", "add", "--quiet", "--detach", join(world.root, `worktree-${round}`));
  return { startMs: performance.now() - from };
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

function ignoredFilesCopied(world: World): number {
  const files = readdirSync(join(world.configDir, "workspaces"), {
    recursive: true,
    encoding: "utf8",
  });
  return files.filter((name) => /node_modules\/.*\.js$/.test(name)).length;
}

async function inNewPi(world: World, work: (pi: RpcPi) => Promise<void>): Promise<void> {
  const pi = await world.start();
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
  let copied = 0;
  let madeForReaders = 0;

  try {
    makeLargeRepository(large);
    small.write("node_modules/part-0/file-0.js", "one line\n");

    for (let round = 1; round <= rounds; round++) {
      console.error(`workspaces: round ${round} of ${rounds}`);
      record(WORKTREE, timeWorktree(large, round));
      await inNewPi(large, async (pi) => {
        record(FIRST, await timeRun(large, pi, "worker", "worktree"));
        record(LATER, await timeRun(large, pi, "worker", "worktree"));
        copied = Math.max(copied, ignoredFilesCopied(large));
      });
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
  printFigures(samples, copied, madeForReaders);
}

function printFigures(samples: Samples, copied: number, madeForReaders: number): void {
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

  const againstGit = (name: string): number[] =>
    ratios(samples.of(name, "start"), samples.of(WORKTREE, "start"));
  printTargets([
    [`First isolated run, against ${WORKTREE}`, againstGit(FIRST), 1.5],
    [`Later isolated runs, against ${WORKTREE}`, againstGit(LATER), 0.5],
    ["Ignored files copied", copied, 0],
    ["Workspaces made for read-only runs", madeForReaders, 0],
  ]);
}
