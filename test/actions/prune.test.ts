import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readArchivedRun } from "../../extensions/subagent/store/archive.ts";
import { archivedJobs, removeRunsOf } from "../../extensions/subagent/store/job-archive.ts";
import { JobStore } from "../../extensions/subagent/store/job-store.ts";
import { isolated, local, repository, tasksAreCommands } from "../changes-kit.ts";
import { expect, tasks, test, until } from "../harness.ts";

const runsDir = (world) => join(world.configDir, "runs");
const storedRuns = (world) =>
  readdirSync(runsDir(world)).flatMap((session) =>
    readdirSync(join(runsDir(world), session)).filter((name) => !["owed", "jobs"].includes(name)),
  );

test("prune asks first, and spares what is young, undelivered, damaged or has kept changes", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  world.settings({ delivery: "backlog" });
  const pi = await world.start({ session: true });
  await pi.delegate({ tasks: tasks("planner", "true", "true") });
  await pi.delegate(isolated("echo kept > b.txt", { apply: false }));
  await pi.command("/subagents run scout true");
  await until(async () =>
    (await pi.command("/subagents info scout-1")).includes("not yet delivered"),
  );
  const [session] = readdirSync(runsDir(world));
  world.write(join(runsDir(world), session, "planner-2/record-1.json"), "{");

  expect(await pi.command("/subagents prune 1")).toMatch(/^No stored run older than 1 day/);
  pi.confirms = false;
  expect(await pi.command("/subagents prune 0")).toBe("Nothing was deleted.");
  expect(pi.events.findLast(({ method }) => method === "confirm").title).toMatch(
    /^Delete 1 stored run /,
  );
  expect(storedRuns(world)).toHaveLength(4);

  pi.confirms = true;
  await pi.command("/subagents prune 0");
  expect(storedRuns(world).sort()).toEqual(["planner-2", "scout-1", "worker-1"]);
  expect(await pi.command("/subagents list")).not.toContain("planner-1");
  await pi.command("/subagents apply worker-1");
  expect(existsSync(join(world.project, "b.txt"))).toBe(true);
});

test("prune spares the answers that a resume needs, while their job stays", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world, { session: true });
  const graph = [
    { agent: "planner", task: "true", label: "plan" },
    isolated("echo new > b.txt", { label: "bad", verify: "false", retries: 0 }),
    { agent: "planner", task: "true", after: ["plan", "bad"] },
  ];
  await pi.delegate({ tasks: graph });
  pi.confirms = true;
  expect(await pi.command("/subagents prune 0")).toMatch(/^No stored run/);
  await pi.command("/subagents discard worker-1");
  expect(await pi.command("/subagents prune 0")).toMatch(/^Deleted 3 stored runs/);
});

test("a prune that breaks off leaves no completed task to be run again", async ({ world }) => {
  const pi = await world.local({ session: true });
  await pi.delegate({ tasks: tasks("planner", "a", "b") });
  await pi.quit();

  const store = new JobStore(undefined, () => "", readdirSync);
  const [job] = archivedJobs(store);
  const breakOff = ({ dir }) => {
    rmSync(dir, { recursive: true });
    throw new Error("broke off");
  };
  expect(() => removeRunsOf(store, job, () => job.runDirs.map(readArchivedRun), breakOff)).toThrow(
    "broke off",
  );
  const next = await world.local({ session: true });
  expect((await next.control("resume", "job-1")).text).toContain("nothing to resume");
});
