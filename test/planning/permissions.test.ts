import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { keptNames } from "../../extensions/subagent/landing/change-store.ts";
import { Sandbox } from "../../extensions/subagent/process/sandbox.ts";
import { isolated, local, read, repository } from "../changes-kit.ts";
import { bash, commitAll, expect, needsSandbox, steps, test, tool } from "../harness.ts";

const byTask = (scripts) => (request) => scripts[request.messages[0].text](request);
const writes = (path) => steps(tool("write", { path, content: "new" }));
const resultsOf = (world, task) =>
  world.childRequests
    .filter(({ messages, last }) => messages[0].text === task && last.role === "tool")
    .map(({ last }) => last.text);

test.for([
  ["read-only", { readOnly: true }],
  ["isolated", { isolation: "worktree" }],
])(
  "a caller that is %s cannot apply, undo or discard the user's changes, or land on a branch",
  async ([kind, bound], { world }) => {
    repository(world);
    world.settings({ maxDepth: 2 });
    world.roles([{ name: "lead", allowAgents: ["*"], ...bound }]);
    world.child = (request) => writes(request.messages[0].text)(request);
    const pi = await local(world);
    await pi.delegate(isolated("applied.txt", { apply: false }));
    const [applied] = keptNames();
    await pi.command(`/subagents apply ${applied}`);
    await pi.delegate(isolated("kept.txt", { apply: false }));
    const [kept] = keptNames();

    world.child = steps(
      tool("subagents", { action: "apply", target: kept }),
      tool("subagents", { action: "undo", target: applied }),
      tool("subagents", { action: "discard", target: kept }),
      tool("subagent", { agent: "worker", task: "on-branch.txt", branch: "work" }),
    );
    await pi.delegate({ agent: "lead", task: "top" });
    expect(resultsOf(world, "top")).toEqual([
      ...["applied", "undone", "discarded"].map((outcome) =>
        expect.stringContaining(`were not ${outcome}: you are ${kind}`),
      ),
      expect.stringContaining("may not move the user's branches"),
    ]);
    expect([read(world, "applied.txt"), read(world, "kept.txt")]).toEqual(["new", undefined]);
    expect(keptNames()).toEqual([kept]);
  },
);

test.for(["bubblewrap", "no sandbox"])(
  "with %s, the project's path means its checkout to the runs of an isolated caller",
  async (means, { world, skip }) => {
    if (means === "bubblewrap") needsSandbox(skip);
    repository(world);
    world.settings({ maxDepth: 2 });
    const cwd = world.project;
    world.child = byTask({
      top: steps(
        tool("subagent", { agent: "worker", task: "in place", cwd }),
        tool("subagent", isolated("held", { cwd, apply: false })),
        tool("subagents", { action: "apply", target: "worker-2" }),
      ),
      "in place": steps(bash("echo new > one.txt")),
      held: writes("two.txt"),
    });
    const pi = await (means === "bubblewrap" ? world.start() : local(world));
    await pi.delegate(isolated("top", { apply: false }));
    const files = () => [read(world, "one.txt"), read(world, "two.txt")];
    expect(files()).toEqual([undefined, undefined]);

    await pi.command("/subagents apply 1");
    expect(files()).toEqual(["new\n", "new"]);
  },
);

test("a read-only isolated run in another repository cannot write to the project", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  repository(world);
  const other = join(world.root, "other");
  mkdirSync(other);
  world.write(join(other, "b.txt"), "");
  commitAll(other);
  world.roles([{ name: "looks", readOnly: true, isolation: "worktree" }]);
  world.child = steps(bash(`touch ${world.project}/new; touch cache && echo cached`));
  const { text } = await (await world.start()).delegate({ agent: "looks", task: "go", cwd: other });
  expect(text).toMatch(/Read-only file system.*cached/s);
  expect(read(world, "new")).toBeUndefined();
});

test("a sandbox that cannot show a checkout in the project's place still guards the project", async ({
  world,
  skip,
  onTestFinished,
}) => {
  needsSandbox(skip);
  const asOnMacOs = vi.spyOn(Sandbox.prototype, "bindProblem").mockResolvedValue("no bubblewrap");
  onTestFinished(() => asOnMacOs.mockRestore());
  repository(world);
  world.roles([{ name: "looks", readOnly: true, isolation: "worktree", sandbox: "require" }]);
  world.child = steps(bash(`touch ${world.project}/new; touch cache && echo cached`));
  const { text } = await (await world.local()).delegate({ agent: "looks", task: "go" });
  expect(text).toMatch(/Read-only file system.*cached/s);
  expect(read(world, "new")).toBeUndefined();
});
