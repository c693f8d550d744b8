// diff, apply, undo and discard on a whole job, and kept changes on their way along `after`.
import { readdirSync } from "node:fs";
import { edit, LINES, local, read, repository, tasksAreCommands } from "../changes-kit.ts";
import { expect, git, statuses, test } from "../harness.ts";

const files = (world) => readdirSync(world.project).sort().join(" ");
const step = (label, task, ...after) => ({ agent: "worker", label, task, after });
const KEPT = { isolation: "worktree", apply: false };

test("a job's kept changes meet in a diamond, and are one patch, one landing and one undo", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  const outcome = await pi.delegate({
    ...KEPT,
    retries: 0,
    tasks: [
      step("end", `${edit("left", "last")}; grep -v line a.txt`, "left", "right"),
      step("left", edit("top", "left"), "top"),
      step("right", edit("line 20", "right"), "top"),
      step("top", edit("line 1", "top")),
      { ...step("broken", "touch broken"), verify: "false" },
    ],
  });
  expect(statuses(outcome)).toEqual([...Array(4).fill("completed"), "failed"]);
  expect(outcome.results[0].output).toBe("said: last\nright\n");
  const whole = LINES.replace("line 1\n", "last\n").replace("line 20", "right");

  const { text } = await pi.control("diff", "job-1");
  expect(text).toContain("Left out, as they did not complete: worker-5.");
  world.write("../patch", text);
  git(world.project, "apply", "../patch");
  expect([read(world, "a.txt"), files(world)]).toEqual([whole, ".git a.txt"]);
  git(world.project, "checkout", "--", ".");

  await pi.control("apply", "job-1");
  expect([read(world, "a.txt"), files(world)]).toEqual([whole, ".git a.txt"]);
  await pi.command("/subagents undo job-1");
  expect(read(world, "a.txt")).toBe(LINES);
  await pi.command("/subagents apply job-1 worker-5");
  expect([read(world, "a.txt"), files(world)]).toEqual([whole, ".git a.txt broken"]);

  await pi.control("undo", "job-1");
  await pi.control("discard", "job-1");
  expect((await pi.control("apply", "job-1")).text).toBe("job-1 has no changes.");
});

test("kept changes that conflict fail the task after both, and a job's apply lands none", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  const tasks = [
    step("one", edit("line 1", "one")),
    step("two", edit("line 1", "two")),
    step("both", "true", "one", "two"),
  ];
  const { results } = await pi.delegate({ ...KEPT, tasks });
  expect(results[2].error).toContain(
    "it comes after worker-2, whose kept changes conflict with those of worker-1 in a.txt",
  );
  expect((await pi.control("apply", "job-1")).text).toMatch(/those of worker-\d conflict/);
  expect(read(world, "a.txt")).toBe(LINES);
});

test("apply on a race takes its winner alone", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  const tasks = [step("one", "touch one"), step("two", "touch two")];
  await pi.delegate({ ...KEPT, race: true, tasks });
  await pi.control("send", "worker-1", "touch one");
  await pi.control("send", "worker-2", "touch two");
  expect((await pi.control("apply", "job-1")).text).toContain("Left out, as they did not win");
  expect(files(world)).toMatch(/^\.git a\.txt (one|two)$/);
});
