// A change to a protected path never lands.
import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { objectionsIn, worksInSteps } from "../acceptance-kit.ts";
import { edit, LINES, local, read, repository } from "../changes-kit.ts";
import { bash, expect, test, tool } from "../harness.ts";

const worker = (task, more = {}) => ({ agent: "worker", task, protect: "test/", ...more });

test("the child is told beforehand, gets the paths back, and lands once it has restored them", async ({
  world,
}) => {
  repository(world, { "test/a": "committed\n", "test/b": "b\n" });
  world.write("test/a", "not committed\n");
  world.child = (request) => {
    const originals = /originals are below (\S+)\. /.exec(request.last.text)?.[1];
    return originals ? bash(`rm test/new b; cp -R ${originals}/test .`) : worksInSteps(request);
  };
  const task = "echo weak > test/a; mv test/b b; touch test/new; echo good > code";
  const { results } = await (await local(world)).delegate(worker(task, { verify: "true" }));

  expect(world.childRequests[0].system).toMatch(/cannot be done.*<protected>\ntest\/\n/s);
  expect(objectionsIn(world)).toEqual([expect.stringContaining("test/a\ntest/b\ntest/new (new)")]);
  expect(results).toMatchObject([
    { status: "completed", changedFiles: ["code"], verify: { attempts: 1 } },
  ]);
  expect([read(world, "test/a"), read(world, "code")]).toEqual(["not committed\n", "good\n"]);
});

test("what a nested run changed is held back too, and only the user can land it", async ({
  world,
}) => {
  repository(world);
  world.settings({ maxDepth: 2 });
  world.roles([{ name: "lead", protect: ["*.txt"], allowAgents: ["worker"], retries: 0 }]);
  world.child = (request) =>
    request.last.text === "go"
      ? tool("subagent", { agent: "worker", task: "rm a.txt" })
      : worksInSteps(request);
  const pi = await world.start();
  const held = { status: "failed", error: expect.stringContaining("protected: a.txt") };

  const { results } = await pi.delegate({ agent: "lead", task: "go", protect: ["!a.txt"] });
  expect(results).toMatchObject([{ ...held, changes: { state: "kept" } }]);
  expect((await pi.control("send", "lead-1", "Land it")).results).toMatchObject([held]);
  expect(await pi.control("apply", "lead-1")).toMatchObject({
    isError: true,
    text: expect.stringContaining("they change the protected a.txt"),
  });
  expect(read(world, "a.txt")).toBe(LINES);

  expect(await pi.command("/subagents apply lead-1")).toContain("held back, as they change");
  expect(read(world, "a.txt")).toBeUndefined();
});

test("a merge does not follow a file into a protected folder", async ({ world }) => {
  repository(world);
  world.child = (request) => {
    if (request.last.role === "tool") {
      mkdirSync(join(world.project, "test"));
      renameSync(join(world.project, "a.txt"), join(world.project, "test/a.txt"));
    }
    return worksInSteps(request);
  };
  const pi = await local(world);
  const { results } = await pi.delegate(worker(edit("line 1", "mine"), { retries: 0 }));
  expect(results[0].error).toContain("protected: test/a.txt");
  expect((await pi.control("apply", "worker-1")).text).toContain("the protected test/a.txt");
  expect(read(world, "test/a.txt")).toBe(LINES);
});

test("what cannot be held back or reviewed is refused before anything starts", async ({
  world,
}) => {
  repository(world);
  world.roles([
    { name: "far", command: ["ssh", "far"], remoteCwd: "/far" },
    { name: "careless", review: "nobody" },
  ]);
  const pi = await local(world);
  const refusals = [
    [{ isolation: "none" }, 'protect cannot go with isolation: "none"'],
    [{ protect: [], review: "reviewer", isolation: "none" }, "review cannot go with isolation"],
    [{ agent: "far" }, "protect cannot hold back the changes of far"],
    [{ protect: "*.{js,ts}" }, "no {a,b}"],
    [{ protect: true }, "must be a list of patterns"],
    [{ protect: "../x" }, 'cannot follow ".."'],
    [{ review: "reviwer" }, 'review: Unknown role "reviwer"'],
    [{ review: true }, "review must be the name of one role"],
    [{ review: "far" }, "far cannot see the changes"],
    [{ agent: "careless" }, 'The review of careless: Unknown role "nobody"'],
  ];
  for (const [options, cause] of refusals)
    expect((await pi.delegate(worker("true", options))).text).toContain(cause);
  expect(world.childRequests).toEqual([]);
});

test("a pattern that looks mistyped is refused, unless it matches a file", async ({ world }) => {
  repository(world, { "web/Node.js app/a": "a\n", "test/a": "a\n" });
  const pi = await local(world);
  const several = ["test/ docs/", "package.json tsconfig.json", ["test/, *.lock"]];
  for (const protect of several)
    expect((await pi.delegate(worker("go", { protect }))).text).toContain("seems to be several");
  for (const protect of ["['test/', '*.lock']", "[test/]", '"test/"', "- test/\n- docs/"])
    expect((await pi.delegate(worker("go", { protect }))).text).toContain("begins as a list");
  expect(world.childRequests).toEqual([]);

  const protect = ["Node.js app/", "My Tests/", "Vue.js\\ app/", "Smith, John.txt", "[Tt]est/"];
  const { results } = await pi.delegate(worker("go", { protect }));
  expect(results).toMatchObject([{ status: "completed" }]);
});
