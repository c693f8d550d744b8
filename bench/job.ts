// npm run bench:job [changes] [at once] [seconds a check]. The method is described in docs/performance.md.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { namesIn } from "../extensions/subagent/config/paths.ts";
import type { RunDetails } from "../extensions/subagent/protocol/result.ts";
import type { ModelRequest, Reply } from "../test/rig/model.ts";
import { withoutBubblewrap } from "../test/rig/sandbox.ts";
import { until } from "../test/rig/until.ts";
import { World } from "../test/rig/world.ts";
import { runGit } from "./large-repository.ts";
import { megabytes } from "./measure.ts";
import { printTable, whole } from "./report.ts";

const [CHANGES = 1000, AT_ONCE = 16, CHECK_SECONDS = 10] = process.argv.slice(2).map(Number);
const BRANCH = "ported";

/** One first try in a hundred fails the check, and another fails its review. */
function firstTry(item: number): string {
  if (item % 100 === 25) return "broken";
  return item % 100 === 75 ? "sloppy" : "sound";
}

function child({ system, messages, last }: ModelRequest): Reply | string {
  if (system.includes("You are a reviewer"))
    return last.text.includes("+sloppy") ? "FAIL: it is sloppy." : "PASS: it is sound.";
  if (last.role === "tool") return "Done.";

  const [path, item] = /src\/(\d+)\.txt/.exec(messages[0]?.text ?? "") ?? [];
  const content = `${messages.length === 1 ? firstTry(Number(item)) : "sound"}\n`;
  return { calls: [{ name: "write", args: { path, content } }] };
}

function makeJob(world: World, log: string): string {
  for (let item = 0; item < CHANGES; item++) world.write(`src/${item}.txt`, "old\n");
  runGit(world, "init", "--quiet");
  runGit(world, "config", "user.name", "bench");
  runGit(world, "config", "user.email", "bench@example.invalid");
  runGit(world, "add", "--all");
  runGit(world, "commit", "--quiet", "--message", "first");
  world.settings({ maxParallel: AT_ONCE, maxConcurrent: AT_ONCE });

  return world.write(join(world.root, "job.json"), {
    agent: "worker",
    task: "Port {item}.",
    eachFrom: "git ls-files src",
    verify: `echo >> ${log}; sleep ${CHECK_SECONDS}; ! grep -rl broken src`,
    protect: ["/*", "!/src"],
    review: "reviewer",
    branch: BRANCH,
  });
}

/** Each count has to be zero. */
async function faultsOf(world: World, { results }: RunDetails): Promise<Record<string, number>> {
  const history = ["log", "--patch", `HEAD..${BRANCH}`];
  const { stdout } = await execa("git", history, { cwd: world.project, lines: true });
  const linesLike = (pattern: RegExp): number => stdout.filter((line) => pattern.test(line)).length;
  const accepted = results.filter(
    ({ status, verify, review, changes }) =>
      status === "completed" &&
      verify?.passed &&
      review?.verdict === "PASS" &&
      changes?.state === "applied",
  );
  await until(() => world.processes().length === 0, 7000).catch(() => {});

  return {
    "Tasks not reported as passed, approved and applied": CHANGES - accepted.length,
    "Commits too many or too few": Math.abs(linesLike(/^commit /) - CHANGES),
    "Sound changes too many or too few": Math.abs(linesLike(/^\+sound/) - CHANGES),
    "Broken or rejected changes in the history": linesLike(/^\+(broken|sloppy)/),
    "Processes left": world.processes().length,
    "Checkouts left": namesIn(join(world.configDir, "workspaces")).length,
  };
}

const world = await World.create();
try {
  const log = join(world.root, "checks");
  const report = join(world.root, "report.json");
  const args = ["-p", `/subagents job ${makeJob(world, log)} --report ${report}`];
  let requests = 0;
  let peakMb = 0;
  world.child = (request) => {
    requests++;
    peakMb = megabytes(pi.pid, "VmHWM");
    world.requests = [];
    return child(request);
  };

  const pi = world.run({ session: true, args, ...withoutBubblewrap(world) });
  pi.stderr.pipe(process.stderr);
  const { exitCode, durationMs } = await pi;

  const checks = readFileSync(log).length;
  const seconds = durationMs / 1000;
  printTable(
    ["Time", "Checks", "Their time", "Time over theirs", "Model requests", "Parent's peak memory"],
    [
      [
        whole(seconds, "s"),
        String(checks),
        whole(checks * CHECK_SECONDS, "s"),
        `${(seconds / checks / CHECK_SECONDS).toFixed(2)}x`,
        String(requests),
        whole(peakMb, "MB"),
      ],
    ],
  );
  const faults = await faultsOf(world, JSON.parse(readFileSync(report, "utf8")));
  for (const [name, amount] of Object.entries({ "Exit code": exitCode, ...faults })) {
    console.log(`${amount === 0 ? "ok" : "FAILED"}  ${name}: ${amount}`);
    if (amount !== 0) process.exitCode = 1;
  }
} finally {
  world.destroy();
}
