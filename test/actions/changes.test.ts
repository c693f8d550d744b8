import {
  edit,
  isolated,
  LINES,
  local,
  read,
  repository,
  tasksAreCommands,
} from "../changes-kit.ts";
import { expect, git, test } from "../harness.ts";

const status = (world) => git(world.project, "status", "--short", "-uall");

test("apply with paths lands only those files, and the rest stay kept", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  const apply = async (...paths) =>
    (await pi.call("subagents", { action: "apply", target: "worker-1", paths })).text;
  await pi.delegate(isolated("mkdir lib; touch lib/x lib/y one two; rm a.txt", { apply: false }));

  expect(await apply("one", "typo")).toContain('did not change "typo"');
  expect(await apply("./lib/", "a.txt")).toBe(
    "worker-1: 3 files, +0 -30, applied. The rest: 2 files, +0 -0, kept.",
  );
  expect(await apply("a.txt")).toContain("applied already");
  await pi.command("/subagents apply worker-1 -- one");
  expect(status(world)).toBe(" D a.txt\n?? lib/x\n?? lib/y\n?? one\n");
  expect(await pi.command("/subagents info worker-1")).toContain("1 file, +0 -0, kept");

  expect((await pi.control("send", "worker-1", "echo *")).results[0].output).toContain("one two");
  await pi.control("undo", "worker-1");
  expect(status(world)).toBe("");
  await pi.control("apply", "worker-1");
  expect(status(world)).toBe(" D a.txt\n?? lib/x\n?? lib/y\n?? one\n?? two\n");
});

test("apply looks at the tree, and puts back what has gone from it", async ({ world }) => {
  repository(world, { log: "old\n", ".gitattributes": "log merge=union\n" });
  tasksAreCommands(world);
  const pi = await local(world);
  await pi.delegate(isolated(`${edit("line 1", "first")}; echo mine >> log; echo n > new`));

  world.write("log", "old\nmine\nlater\n");
  expect((await pi.control("apply", "worker-1")).text).toContain("are applied already");
  expect(read(world, "log")).toBe("old\nmine\nlater\n");

  git(world.project, "checkout", "--", ".");
  world.write("new", "the user's\n");
  expect((await pi.control("apply", "worker-1")).text).toBe(
    "The changes of worker-1 had gone from a.txt, log, and are applied again. Later work overlaps them in new, where nothing was changed.",
  );
  expect(read(world, "a.txt")).toBe(LINES.replace("line 1\n", "first\n"));
  world.write("new", "n\n");
  await pi.control("undo", "worker-1");
  expect(status(world)).toBe("");
});
