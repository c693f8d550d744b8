// npm run soak:job [items] [seed]. The method is described in docs/performance.md.

import { globSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { namesIn } from "../extensions/subagent/config/paths.ts";
import type { RunDetails } from "../extensions/subagent/protocol/result.ts";
import type { RunRecord } from "../extensions/subagent/store/record.ts";
import type { ModelRequest, Reply } from "../test/rig/model.ts";
import { seededRandom } from "../test/rig/random.ts";
import { withoutBubblewrap } from "../test/rig/sandbox.ts";
import { until } from "../test/rig/until.ts";
import { World } from "../test/rig/world.ts";

const [ITEMS = 40, SEED = 1] = process.argv.slice(2).map(Number);
const REQUESTS_BEFORE_KILL = [0, 1, 2, 3, 5, 8, 12];
const DELAYS_MS = [0, 20, 50, 100, 200, 400, 800, 1500];
const MOST_KILLS = 60;
const random = seededRandom(SEED);

const itemOf = ({ messages }: ModelRequest): string =>
  /f\d+/.exec(messages[0]?.text ?? "")?.[0] ?? "";

/** Like a real model, it looks before it writes, as a crash may have come between its edit and its answer. */
function child(request: ModelRequest): Reply | string {
  const file = itemOf(request);
  if (request.last.role === "tool") return `Add ${file}.`;
  const command = `test -s ${file} || echo ${file} >${file}`;
  return { calls: [{ name: "bash", args: { command } }] };
}

/** The items whose stored run says that it completed, once for each round that does. */
function completedIn(world: World): string[] {
  const records = globSync("runs/*/worker-*/record-*.json", { cwd: world.configDir });
  // Other sessions link to the folders of a job's runs.
  return [...new Set(records.map((file) => realpathSync(join(world.configDir, file))))]
    .map((file): RunRecord => JSON.parse(readFileSync(file, "utf8")))
    .flatMap(({ status, label = "" }) => (status === "completed" ? label : []));
}

async function soak(branch: string | undefined): Promise<[string, number][]> {
  const world = await World.create();
  try {
    const git = async (...args: string[]): Promise<string[]> =>
      (await execa("git", args, { cwd: world.project, lines: true })).stdout;
    await git("init", "-q");
    await git("config", "user.name", "Soak");
    await git("config", "user.email", "soak@example.invalid");
    await git("commit", "-q", "--allow-empty", "-m", "Begin");
    const items = Array.from({ length: ITEMS }, (_, index) => `f${index + 1}`);
    const call = { agent: "worker", task: "Add {item}.", each: items, verify: "test -s {item}" };
    const file = world.write(join(world.root, "job.json"), {
      ...call,
      isolation: "worktree",
      branch,
    });
    const report = join(world.root, "report.json");
    world.child = child;

    const landed = async (): Promise<string[]> =>
      branch ? git("ls-tree", "--name-only", branch).catch(() => []) : namesIn(world.project);
    const args = ["-p", `/subagents job ${file} --report ${report}`];
    let kills = 0;
    let askedAgain = 0;
    let exitCode: number | undefined;
    while (exitCode === undefined) {
      const done = new Set([...completedIn(world), ...(branch ? await landed() : [])]);
      world.requests = [];
      const pi = world.run({ session: true, args, ...withoutBubblewrap(world) });
      let hasEnded = false;
      void pi.then(() => {
        hasEnded = true;
      });
      const requests = random.pick(REQUESTS_BEFORE_KILL);
      await until(() => world.requests.length >= requests || hasEnded, 600_000);
      await sleep(random.pick(DELAYS_MS));
      if (kills < MOST_KILLS && pi.kill("SIGKILL")) kills++;

      const ended = await pi;
      exitCode = ended.exitCode;
      if (exitCode) console.log(ended.stderr, ended.stdout);
      await until(() => world.processes().length === 0, 7000).catch(() => {});
      console.error(`${kills} kills, ${completedIn(world).length} of ${ITEMS} completed`);
      askedAgain += world.requests.filter((request) => done.has(itemOf(request))).length;
    }

    const { results }: RunDetails = JSON.parse(readFileSync(report, "utf8"));
    const files = await landed();
    const landings = branch
      ? (await git("rev-list", `HEAD..${branch}`)).length
      : namesIn(join(world.configDir, "changes/applied")).length;
    const completed = completedIn(world);
    const isTrue = ({ status, verify, changes }: (typeof results)[number]): boolean =>
      status === "completed" && verify?.passed === true && changes?.state === "applied";
    console.log(
      `${branch ? "On a branch" : "In the working tree"}: ${ITEMS} items, ${kills} kills`,
    );
    return [
      ["Exit code", exitCode],
      [
        "Tasks not reported as completed, passed and applied",
        ITEMS - results.filter(isTrue).length,
      ],
      [
        "Tasks that did not complete exactly once",
        items.filter((item) => completed.filter((one) => one === item).length !== 1).length,
      ],
      ["Changes that did not land", items.filter((item) => !files.includes(item)).length],
      ["Landings too many or too few", Math.abs(landings - ITEMS)],
      ["Requests for a task that had completed", askedAgain],
      ["Changes left kept", namesIn(join(world.configDir, "changes/kept")).length],
      ["Processes left", world.processes().length],
      ["Checkouts left", namesIn(join(world.configDir, "workspaces")).length],
    ];
  } finally {
    world.destroy();
  }
}

for (const branch of [undefined, "soak"]) {
  for (const [name, faults] of await soak(branch)) {
    console.log(`${faults === 0 ? "ok" : "FAILED"}  ${name}: ${faults}`);
    if (faults !== 0) process.exitCode = 1;
  }
}
