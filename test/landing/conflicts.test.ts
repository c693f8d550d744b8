// Conflicts that are not a plain clash of two lines, and changes that the user took out by hand.
import { readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import {
  edit,
  isolated,
  LINES,
  local,
  read,
  repository,
  tasksAreCommands,
} from "../changes-kit.ts";
import { bash, commitAll, expect, git, statuses, steps, test } from "../harness.ts";

const YOURS = LINES.replace("line 1\n", "yours\n");

/** The user acts after the child's first command, and the child gets one try at the conflict. */
async function clash(world, { child, user, resolution }) {
  world.settings({ retries: 1 });
  const replies = steps(bash(child), "report", bash(resolution), "resolved");
  world.child = (request) => {
    if (request.messages.length === 3) user();
    return replies(request);
  };
  const pi = await local(world);
  return { pi, ...(await pi.delegate(isolated("go"))) };
}

test.for([
  ["leaves the middle marker", "sed -i '/^[<>]/d' a.txt"],
  ["moves the file, markers and all", "mv a.txt b.txt"],
])("nothing lands if the child %s", async ([, resolution], { world }) => {
  repository(world);
  const user = () => world.write("a.txt", YOURS);
  const { results } = await clash(world, { child: edit("line 1", "mine"), user, resolution });
  expect(results).toMatchObject([{ status: "failed", changes: { state: "kept", added: 1 } }]);
  expect([read(world, "a.txt"), read(world, "b.txt")]).toEqual([YOURS, undefined]);
});

test("discard also deletes what was put aside of a half-resolved conflict", async ({ world }) => {
  repository(world);
  const user = () => world.write("a.txt", YOURS);
  const resolution = "echo more >> a.txt";
  const { pi } = await clash(world, { child: edit("line 1", "mine"), user, resolution });
  const folded = () => readdirSync(join(world.configDir, "changes/folded"));
  expect(folded()).toHaveLength(1);
  await pi.control("discard", "worker-1");
  expect(folded()).toEqual([]);
});

test("a check that passed before a conflict does not count for what the child did next", async ({
  world,
}) => {
  repository(world);
  const down = { status: 400, text: "down" };
  world.child = steps(bash(edit("line 1", "mine")), "report", bash("echo broken > a.txt"), down);
  // It stands in for a user who saves the file while the check runs.
  const verify = `echo yours > ${world.root}/link`;
  symlinkSync(join(world.project, "a.txt"), join(world.root, "link"));
  const { results, text } = await (await local(world)).delegate(isolated("go", { verify }));
  expect(results).toMatchObject([{ status: "failed", verify: { passed: false, attempts: 1 } }]);
  expect(text).not.toContain("Passed");
});

test("lines that only look like markers do not stand in the way", async ({ world }) => {
  const manual = "Heading\n=======\n<<<<<<< HEAD\n";
  repository(world, { "a.txt": LINES + manual });
  const user = () => world.write("a.txt", YOURS + manual);
  await clash(world, {
    child: edit("line 1", "mine"),
    user,
    resolution: "sed -i '1d;3d;5d' a.txt",
  });
  expect(read(world, "a.txt")).toBe(YOURS.replace("\n", "\nmine\n") + manual);
});

test.for([
  ["touch other", "failed", ["a.txt", "x"]],
  ["mv x~* y", "completed", ["a.txt", "x", "y"]],
])(
  "a file against a folder never lands under git's stand-in name: %s",
  async ([resolution, status, names], { world }) => {
    repository(world);
    const user = () => world.write("x/inner", "");
    expect(statuses(await clash(world, { child: "echo x > x", user, resolution }))).toEqual([
      status,
    ]);
    expect(readdirSync(world.project).sort()).toEqual([".git", ...names]);
  },
);

test("a conflict in a binary file goes back too", async ({ world }) => {
  repository(world, { image: "\0old" });
  const user = () => world.write("image", "\0yours");
  await clash(world, {
    child: "printf '\\0mine' > image",
    user,
    resolution: "printf +mine >> image",
  });
  expect(read(world, "image")).toBe("\0yours+mine");
});

test("a follow-up whose kept changes now conflict is handed the conflict", async ({ world }) => {
  repository(world);
  world.settings({ retries: 0 });
  const down = { status: 400, text: "down" };
  world.child = ({ last }) => (last.role === "tool" ? down : bash(edit("line 1", "mine")));
  const pi = await local(world);
  await pi.delegate(isolated("go"));
  world.write("a.txt", YOURS);

  world.child = () => "I did nothing.";
  expect((await pi.control("send", "worker-1", "go on")).results).toMatchObject([
    { status: "failed", changes: { state: "kept" } },
  ]);
  expect(world.childRequests.at(-1).last.text).toMatch(/go on.*conflict with it in:\na\.txt/s);
  expect(read(world, "a.txt")).toBe(YOURS);

  world.child = ({ last }) => (last.role === "tool" ? "done" : bash("sed -i '/^[<=>]/d' a.txt"));
  await pi.control("send", "worker-1", "resolve it");
  expect(read(world, "a.txt")).toBe(YOURS.replace("\n", "\nmine\n"));
  await pi.control("undo", "worker-1");
  expect(read(world, "a.txt")).toBe(YOURS);
});

test("changes that the user threw out with git come back with undo and apply", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  await pi.delegate(isolated(`${edit("line 1", "mine")}; echo b > b.txt`));
  git(world.project, "checkout", "a.txt");
  await pi.control("undo", "worker-1");
  await pi.control("apply", "worker-1");
  expect([read(world, "a.txt"), read(world, "b.txt")]).toEqual([
    LINES.replace("line 1\n", "mine\n"),
    "b\n",
  ]);
});

test("changes never land in another repository than their own", async ({ world }) => {
  repository(world);
  world.write("inner/file", "");
  commitAll(join(world.project, "inner"));
  tasksAreCommands(world);
  const pi = await local(world);
  await pi.delegate(isolated("echo b > b.txt", { cwd: "inner", apply: false }));
  rmSync(join(world.project, "inner/.git"), { recursive: true });
  expect((await pi.control("apply", "worker-1")).text).toContain("is no longer a repository");
  expect(read(world, "b.txt")).toBeUndefined();
});
