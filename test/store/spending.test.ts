import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, tasks, test } from "../harness.ts";

const runsDir = (world) => join(world.configDir, "runs");
const storedRuns = (world) =>
  readdirSync(runsDir(world)).flatMap((session) =>
    readdirSync(join(runsDir(world), session)).filter((name) => !["owed", "jobs"].includes(name)),
  );

test("cost counts by day, role and model, across sessions, and after cleanup: delete", async ({
  world,
}) => {
  const first = await world.local({ session: true });
  expect(await first.command("/subagents cost")).toBe("Delegation has cost nothing so far.");
  await first.delegate({ tasks: tasks("scout", "a", "b") });
  await first.quit();

  const pi = await world.local({ session: true });
  await pi.delegate({ agent: "planner", task: "c", model: "scripted/other", cleanup: "delete" });
  const report = await pi.command("/subagents cost 7");

  expect(storedRuns(world).sort()).toEqual(["scout-1", "scout-2"]);
  expect(report).toMatch(/^Delegation in the last 7 days: \$0\.06 · 3 runs/);
  expect(report).toMatch(/By day\n {2}\d{4}-\d\d-\d\d: \$/);
  expect(report).toMatch(/By role\n {2}scout: \$0\.04 · 2 runs.*\n {2}planner: \$0\.02/);
  expect(report).toMatch(/By model\n {2}scripted\/main: \$0\.04.*\n {2}scripted\/other: \$0\.02/);
  expect(await pi.command("/subagents cost 0")).toContain("nothing");
  expect(await pi.command("/subagents cost week")).toContain("Give a number of days");
});

test("runs from before the spending log count once, also when copied or pruned", async ({
  world,
}) => {
  const pi = await world.local({ session: true });
  await pi.delegate({ agent: "scout", task: "a" });
  const total = await pi.command("/subagents cost");
  rmSync(join(world.configDir, "spending"), { recursive: true });
  const [session] = readdirSync(runsDir(world));
  cpSync(join(runsDir(world), session), join(runsDir(world), "copy"), { recursive: true });
  expect(await pi.command("/subagents cost")).toBe(total);

  pi.confirms = true;
  expect(await pi.command("/subagents prune 0")).toBe("Deleted 2 stored runs older than 0 days.");
  expect(await pi.command("/subagents cost")).toBe(total);
});
