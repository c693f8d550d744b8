import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isolated, repository, tasksAreCommands } from "../changes-kit.ts";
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
