// Runs without isolation have true changes too.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { LINES, read, repository, tasksAreCommands } from "../changes-kit.ts";
import { bash, calling, expect, gate, needsSandbox, steps, test, tool, until } from "../harness.ts";

const worker = (task, more = {}) => ({ agent: "worker", task, ...more });
const results = (world) => world.childRequests.filter(({ last }) => last.role === "tool").length;

test("what bash changed is listed, shown and undone, and what the user changed meanwhile is not", async ({
  world,
}) => {
  repository(world, { doomed: "x\n", "users.txt": "old\n" });
  const replies = steps(
    bash("sed -i 's/line 3$/three/' a.txt; rm doomed"),
    tool("write", { path: "sub/new", content: "n\n" }),
    "done",
  );
  world.child = (request) => {
    if (request.toolResults.length === 2) world.write("users.txt", "new\n");
    return replies(request);
  };
  const pi = await world.start();
  const { results, text } = await pi.delegate(worker("go"));
  expect(results[0].changedFiles.sort()).toEqual(["a.txt", "doomed", "sub/new"]);
  expect(results[0].changes).toEqual({ state: "applied", files: 3, added: 2, removed: 2 });
  expect(text).toContain("not put down to this run: users.txt");
  expect(await pi.command("/subagents diff 1")).toContain("-line 3\n+three");

  await pi.control("undo", "worker-1");
  expect(["a.txt", "doomed", "users.txt"].map((name) => read(world, name))).toEqual([
    LINES,
    "x\n",
    "new\n",
  ]);
  expect(existsSync(join(world.project, "sub"))).toBe(false);
  await pi.control("apply", "worker-1");
  expect(read(world, "sub/new")).toBe("n\n");
});

test("commands that overlap are not told apart, and undo does not guess", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await world.local();
  const meet = (own, other) => `touch ../${own}; until [ -e ../${other} ]; do sleep 0.02; done`;
  const tasks = [
    ["a", "b"],
    ["b", "a"],
  ].map(([own, other]) =>
    worker(`${meet(own, other)}; echo ${own} > ${own}; ${meet(`${own}2`, `${other}2`)}`),
  );
  expect((await pi.delegate({ tasks })).text).toMatch(
    /changes to a, b cannot be put down to this run alone/,
  );
  expect(await pi.control("undo", "worker-1")).toMatchObject({
    isError: true,
    text: expect.stringContaining("another writer may have changed a, b"),
  });
  expect([read(world, "a"), read(world, "b")]).toEqual(["a\n", "b\n"]);
});

test("runs that overlap and edit files of their own can each be undone", async ({ world }) => {
  repository(world);
  world.child = async (request) => {
    if (request.last.role !== "tool")
      return tool("write", { path: request.last.text, content: "x" });
    await until(() => results(world) === 2);
    return "done";
  };
  const pi = await world.local();
  const outcome = await pi.delegate({ tasks: [worker("one"), worker("two")] });
  expect(outcome.results.map(({ changedFiles }) => changedFiles)).toEqual([["one"], ["two"]]);
  await pi.control("undo", "worker-1");
  expect([read(world, "one"), read(world, "two")]).toEqual([undefined, "x"]);
});

test("the parent's own edit during a run's command is not the run's", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await world.local();
  await pi.delegate(
    worker(
      "touch own; until [ -e parents ]; do sleep 0.02; done; until [ -e ../go ]; do sleep 0.02; done",
      { background: true },
    ),
  );
  await until(() => read(world, "own") === "");
  await pi.call("write", { path: "parents", content: "p" });
  world.write("../go", "");
  expect((await until(() => pi.pushes()[0])).results[0].changedFiles).toEqual(["own"]);
});

test("a path that pi's tools tidy up is listed as the file that was written", async ({ world }) => {
  const paths = ["@at", "no\u00a0break", `file://${world.project}/url`, "file://elsewhere/x"];
  world.child = steps(...paths.map((path) => tool("write", { path, content: "" })));
  expect((await (await world.local()).delegate(worker("go"))).results).toMatchObject([
    { status: "completed", changedFiles: ["at", "no break", "url"] },
  ]);
});

test.for(["first", "second"])(
  "a command of the parent's that began before the %s step of a chain is a writer too",
  async (which, { world }) => {
    repository(world);
    tasksAreCommands(world);
    const pi = await world.local();
    await pi.command("/subagents list");
    const after = (file) => `until [ -e ${file} ]; do sleep 0.02; done`;
    const waiter = worker(`touch ../begun; ${after("parents")}`);
    const tasks = which === "first" ? [waiter] : [worker("true"), waiter];
    await pi.prompt(
      calling(
        ["bash", { command: `${after("../begun")}; touch parents` }],
        ["subagent", { chain: true, tasks }],
      ),
    );
    expect((await pi.control("undo", `worker-${tasks.length}`)).text).toContain(
      "another writer may have changed parents",
    );
    expect(read(world, "parents")).toBe("");
  },
);

test("a file that both the run and the user changed is not undone", async ({ world }) => {
  repository(world);
  const seen = gate();
  tasksAreCommands(world, async () => {
    await seen;
    world.write("a.txt", `${read(world, "a.txt")}user\n`);
  });
  const pi = await world.local();
  const replies = world.child;
  world.child = (request) =>
    request.last.role === "tool"
      ? replies(request)
      : tool("write", { path: "a.txt", content: "run\n" });
  const delegated = pi.delegate(worker("go"));
  await until(
    async () => (await pi.command("/subagents list")).includes("thinking") && results(world) === 1,
  );
  seen.open();
  await delegated;
  expect((await pi.control("undo", "worker-1")).isError).toBe(true);
  expect(read(world, "a.txt")).toBe("run\nuser\n");
});

test("undo never deletes a file that only stopped being ignored", async ({ world }) => {
  repository(world, { ".gitignore": ".env\n" });
  world.write(".env", "KEY");
  tasksAreCommands(world);
  const pi = await world.local();
  expect((await pi.delegate(worker("touch .env; : > .gitignore"))).results[0].changedFiles).toEqual(
    [".gitignore"],
  );
  await pi.control("undo", "worker-1");
  expect([read(world, ".env"), read(world, ".gitignore")]).toEqual(["KEY", ".env\n"]);
});

test("a read-only role can write caches, which are thrown away, and it sets up no workspace", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  repository(world);
  tasksAreCommands(world);
  const { results } = await (await world.start()).delegate({
    agent: "reviewer",
    task: "mkdir cache && echo built > cache/out && rm a.txt && cat cache/out",
  });
  expect(results).toMatchObject([{ output: "said: built\n", changedFiles: [], notes: [] }]);
  expect(world.childRequests[0].system).toContain("thrown away");
  expect([read(world, "cache/out"), read(world, "a.txt"), readdirSync(world.configDir)]).toEqual([
    undefined,
    LINES,
    ["cache"],
  ]);
});
