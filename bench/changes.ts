// What changes cost: the parent's memory for a very large one, and git processes for many.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { RpcPi } from "../test/rig/rpc.ts";
import { withoutBubblewrap } from "../test/rig/sandbox.ts";
import { World } from "../test/rig/world.ts";
import { runGit } from "./large-repository.ts";
import { printTable, whole } from "./report.ts";

const WRITERS = 16;
const text = (mb: number): string => `yes $n ${"word ".repeat(40)} | head -c ${mb}000000`;
const LARGE_CHANGES = {
  "One file of 200 MB": `${text(200)} > large`,
  "Five files of 40 MB": `for n in 1 2 3 4 5; do ${text(40)} > large-$n; done`,
};

/** Each child runs its task as a command. */
async function inRepository<Figure>(measure: (world: World) => Promise<Figure>): Promise<Figure> {
  const world = await World.create();
  try {
    world.write("first", "first\n");
    runGit(world, "init", "--quiet");
    runGit(world, "config", "user.name", "bench");
    runGit(world, "config", "user.email", "bench@example.invalid");
    runGit(world, "add", "--all");
    runGit(world, "commit", "--quiet", "--message", "first");
    world.child = ({ last }) =>
      last.role === "tool" ? "done" : { calls: [{ name: "bash", args: { command: last.text } }] };
    return await measure(world);
  } finally {
    world.destroy();
  }
}

async function land(pi: RpcPi, options: object): Promise<void> {
  const { text, results } = await pi.delegate({
    agent: "worker",
    isolation: "worktree",
    ...options,
  });
  if (!results?.length || !results.every(({ changes }) => changes?.state === "applied"))
    throw new Error(text);
}

async function peakAboveRest(world: World, task: string): Promise<number> {
  const pi = await world.start(withoutBubblewrap(world));
  const proc = `/proc/${pi.process.pid}`;
  const megabytes = (field: string): number =>
    Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`${proc}/status`, "utf8"))?.[1]) /
    1024;

  await land(pi, { task: "touch small" });
  // This makes Linux forget the peak so far.
  writeFileSync(`${proc}/clear_refs`, "5");
  const atRest = megabytes("VmRSS");
  await land(pi, { task, verify: "true" });
  for (const action of ["diff", "undo", "apply"]) {
    const { isError, text } = await pi.control(action, "worker-2");
    if (isError) throw new Error(text);
  }
  return megabytes("VmHWM") - atRest;
}

async function gitProcessesEach(world: World, branch?: string): Promise<number> {
  const log = join(world.root, "git-starts");
  const git = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  world.write("../counting/git", `#!/bin/sh\necho >> ${log}\nexec ${git} "$@"`, 0o755);
  const { PATH } = withoutBubblewrap(world).env ?? {};
  const pi = await world.start({ env: { PATH: `${world.root}/counting:${PATH}` } });
  const each = Array.from({ length: WRITERS }, (_, index) => `file-${index}`);
  await land(pi, { task: "echo new > {item}", each, branch });
  return readFileSync(log).length / WRITERS;
}

const peaks: string[][] = [];
for (const [name, task] of Object.entries(LARGE_CHANGES))
  peaks.push([name, whole(await inRepository((world) => peakAboveRest(world, task)), "MB")]);
printTable(["", "Peak above rest"], peaks);

const counts: string[][] = [];
for (const branch of [undefined, "work"]) {
  const amount = await inRepository((world) => gitProcessesEach(world, branch));
  counts.push([branch ? "On a branch" : "In the working tree", amount.toFixed(0)]);
}
printTable(["", "git processes a run"], counts);
