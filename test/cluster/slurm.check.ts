import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll } from "vitest";
import { isolated, read, repository, tasksAreCommands } from "../changes-kit.ts";
import { calling, expect, expectNoChildren, test, until } from "../harness.ts";
import { migrate } from "../jobs/migration.ts";
import { isAlive, linesOf } from "../remote/kit.ts";
import { Slurm } from "./servers.ts";

let slurm: Slurm;
beforeAll(async () => {
  slurm = await Slurm.start();
  return () => slurm.close();
});

function onSlurm(world) {
  tasksAreCommands(world);
  world.settings({ checkOn: ["srun", "-c8", "sh"] });
  return world.start({ env: { ...slurm.env, A_KEY: "secret" } });
}

test("a cancelled job is no verdict, whatever its check makes of the signal, and no key travels", async ({
  world,
}) => {
  repository(world);
  const pi = await onSlurm(world);
  const jobs = join(world.root, "jobs");
  const cancelAtTry = async (number) => {
    await until(() => linesOf(jobs).length === number);
    const [job, shell] = linesOf(jobs).at(-1).split(" ");
    expect(readFileSync(`/proc/${shell}/environ`, "utf8")).not.toContain("A_KEY");
    slurm.ask("scancel", job);
  };
  const begin = `echo $SLURM_JOB_ID $PPID >> ${jobs}`;

  const twice = `${begin}; [ $(wc -l < ${jobs}) = 3 ] || exec sleep 600`;
  const passing = pi.delegate(isolated("touch one", { verify: twice }));
  for (const number of [1, 2]) await cancelAtTry(number);
  expect((await passing).results).toMatchObject([
    { status: "completed", verify: { attempts: 1, ranOn: "localhost (srun)" } },
  ]);

  const always = `trap 'exit 0' TERM; ${begin}; sleep 600 & wait`;
  const failing = pi.delegate(isolated("touch two", { verify: always }));
  for (const number of [4, 5, 6]) await cancelAtTry(number);
  expect((await failing).results).toMatchObject([
    {
      status: "failed",
      error: expect.stringMatching(/no exit status of the check in 3 tries.*CANCELLED/s),
      changes: { state: "kept" },
    },
  ]);
  expect([read(world, "two"), world.childRequests.length]).toEqual([undefined, 4]);
  expect(slurm.folders).toEqual([]);
});

const ENDS = [
  (pi, finish) => pi.request("abort").then(finish),
  (pi) => pi.quit(),
  (pi) => pi.crash(),
];

test("a stop, a quit and pi's death end the job and remove its folder", async ({ world }) => {
  world.timings = { ...world.timings, graceMs: 5000 };
  repository(world);
  const pids = join(world.root, "pids");
  const verify = `trap '' TERM; echo $$ >> ${pids}; exec sleep 600`;

  for (const [index, end] of ENDS.entries()) {
    const pi = await onSlurm(world);
    const finish = await pi.begin(calling(["subagent", isolated("touch y", { verify })]));
    await until(() => linesOf(pids).length === index + 1);
    await end(pi, finish);
    await until(() => slurm.jobs.length === 0);
    expect([slurm.folders, linesOf(pids).some(isAlive)]).toEqual([[], false]);
    await expectNoChildren(world);
  }
});

test("the migration recipe runs with its checks on Slurm, changed in nothing but that setting", {
  timeout: 900_000,
}, async ({ world }) => {
  world.timings = { ...world.timings, graceMs: 5000 };
  const settings = { checkOn: ["srun", "-c8", "sh"] };
  const { results } = await migrate(world, { settings, env: slurm.env });
  expect(new Set(results.map(({ verify }) => verify.ranOn))).toEqual(new Set(["localhost (srun)"]));
  expect([slurm.jobs, slurm.folders]).toEqual([[], []]);
});
