import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  gate,
  needsSandbox,
  never,
  statuses,
  steps,
  tasks,
  test,
  tool,
  until,
} from "../harness.ts";

/** Each child plays the script that its task names. */
const byTask = (scripts) => (request) => scripts[request.messages[0].text](request);
const delegates = (agent, task, more = {}) => steps(tool("subagent", { agent, task, ...more }));
const firstRequestOf = (world, task) =>
  world.childRequests.find(({ messages }) => messages[0].text === task);

test("results climb one level at a time, cost rolls up once, and full slots do not deadlock", async ({
  world,
}) => {
  world.settings({ maxDepth: 3, maxConcurrent: 1 });
  world.child = byTask({
    top: (request) =>
      request.last.role === "tool" ? "top done" : delegates("worker", "middle")(request),
    middle: delegates("worker", "leaf"),
    leaf: steps(tool("write", { path: "deep.txt", content: "" }), "LEAF-ANSWER"),
  });
  const pi = await world.start();
  const { text, results } = await pi.delegate({ agent: "worker", task: "top" });
  expect(world.childRequests.at(-1).last.text).toContain("LEAF-ANSWER");
  expect(text).toMatch(/\$0\.12\nFiles changed: deep\.txt\ntop done$/);
  expect(results[0].children).toMatchObject([
    { title: "middle", status: "completed", children: [{ title: "leaf", status: "completed" }] },
  ]);
  expect((await pi.request("get_session_stats")).tokens.total).toBe(world.requests.length * 1100);

  const levels = ["top", "middle", "leaf"].map((task) => firstRequestOf(world, task));
  expect(levels.map(({ system }) => /remaining below you: (\d)/.exec(system)?.[1])).toEqual([
    "2",
    "1",
    undefined,
  ]);
  expect(
    levels.map(({ tools }) => tools.filter((name) => name.startsWith("subagent")).length),
  ).toEqual([2, 2, 0]);
  await expectNoChildren(world);
});

test("a role delegates to its allowAgents only, and passes read-only down", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  world.settings({ maxDepth: 2 });
  world.roles([{ name: "lead", readOnly: true, allowAgents: ["worker"], description: "Leads" }]);
  world.child = byTask({
    top: steps(
      tool("subagent", { agent: "scout", task: "leaf" }),
      tool("subagent", { agent: "worker", task: "leaf" }),
    ),
    leaf: steps(bash("touch x && echo written")),
    alone: () => "done",
  });
  const pi = await world.local();
  expect((await pi.delegate({ agent: "lead", task: "top" })).text).toMatch(
    /"scout" is not allowed here.*said: written/s,
  );
  expect(JSON.stringify(firstRequestOf(world, "top").body.tools)).toMatch(
    /Roles:\\nworker: [^\\]*"/,
  );
  expect(firstRequestOf(world, "leaf").tools.sort()).toEqual([
    "ask_parent",
    "bash",
    "find",
    "grep",
    "ls",
    "read",
  ]);
  expect(existsSync(join(world.project, "x"))).toBe(false);
  await pi.delegate({ agent: "scout", task: "alone" });
  expect(world.childRequests.at(-1).tools).not.toContain("subagent");
});

test("a descendant's spending counts toward its ancestor's cap", async ({ world }) => {
  world.settings({ maxDepth: 2 });
  world.roles([{ name: "lead", allowAgents: ["*"], maxCostUsd: 0.07 }]);
  world.child = byTask({
    top: delegates("scout", "leaf"),
    leaf: steps(bash("true"), bash("true"), bash("sleep 600")),
  });
  const outcome = await (await world.local()).delegate({ agent: "lead", task: "top" });
  expect(outcome.text).toMatch(/killed.*\(maxCostUsd\), having spent \$0\.08/s);
  await expectNoChildren(world);
});

test("a stop cascades, and progress shows the tree until then", async ({ world }) => {
  world.settings({ maxDepth: 2 });
  world.child = byTask({
    top: steps(tool("subagent", { tasks: tasks("worker", "leaf", "hang") })),
    leaf: steps(bash('setsid sleep 600 & trap "" TERM; sleep 600')),
    hang: () => never,
  });
  const pi = await world.start();
  const finish = await pi.begin(calling(["subagent", { agent: "worker", task: "top" }]));
  await until(() =>
    pi.events.some(({ partialResult }) =>
      partialResult?.details.results[0].children[0]?.activity?.startsWith("bash setsid"),
    ),
  );
  await pi.request("abort");
  const [{ results }] = await finish();
  expect(statuses({ results: [...results, ...results[0].children] })).toEqual([
    "killed",
    "killed",
    "killed",
  ]);
  await expectNoChildren(world);
});

test("a child waits for its own background runs before it answers", async ({ world }) => {
  world.settings({ maxDepth: 2 });
  world.child = byTask({
    top: (request) =>
      request.messages.length === 1
        ? delegates("scout", "leaf", { background: true })(request)
        : `heard ${request.last.text.split("\n").at(-1)}`,
    leaf: () => "LEAF-ANSWER",
  });
  const pi = await world.local();
  await pi.delegate({ agent: "worker", task: "top", background: true });
  expect((await until(() => pi.pushes()[0])).results).toMatchObject([
    {
      output: expect.stringMatching(/\n\nheard LEAF-ANSWER$/),
      children: [{ status: "completed" }],
    },
  ]);
});

test("from another folder, a descendant still cannot write to the top project", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  world.settings({ maxDepth: 2 });
  world.roles([{ name: "lead", readOnly: true, allowAgents: ["*"] }]);
  const [lead, leaf] = [
    tool("subagent", { agent: "worker", task: "leaf" }),
    bash(`touch ${world.project}/new && echo written`),
  ];
  world.child = (request) => steps(request.messages[0].text === "leaf" ? leaf : lead)(request);
  const { text } = await (await world.local()).delegate({
    agent: "lead",
    task: "top",
    cwd: world.home,
  });
  expect(text).toContain("said: written");
  expect(existsSync(join(world.project, "new"))).toBe(false);
});

test("interrupt does not cut a child short, and files changed below it keep their folder", async ({
  world,
}) => {
  world.settings({ maxDepth: 2, delivery: "interrupt", deliveryDebounceMs: 0 });
  world.write("sub/keep", "");
  const lead = ({ messages, last }) => {
    if (messages.length === 1)
      return tool("subagent", { agent: "worker", task: "leaf", background: true });
    return last.text.includes("LEAF") ? "got it" : bash("sleep 0.3");
  };
  const leaf = steps(tool("write", { path: "deep.txt", content: "" }), "LEAF");
  world.child = (request) => (request.messages[0].text === "leaf" ? leaf : lead)(request);
  const { results } = await (await world.local()).delegate({
    agent: "worker",
    task: "top",
    cwd: "sub",
  });
  expect(results).toMatchObject([
    { status: "completed", output: "got it", changedFiles: ["sub/deep.txt"] },
  ]);
});

test("a child that waits for its own background run takes a steer at once", async ({ world }) => {
  world.settings({ maxDepth: 2 });
  const leafDone = gate();
  const lead = steps(
    tool("subagent", { tasks: tasks("planner", "leaf"), background: true }),
    "Waiting.",
    "Heard you.",
    "All in.",
  );
  world.child = (request) => (request.messages[0].text === "leaf" ? leafDone : lead(request));
  const pi = await world.start();
  await pi.delegate({ agent: "worker", task: "go", background: true });
  await until(async () => (await pi.command("/subagents log worker-1")).includes("Waiting."));
  const [steered] = await pi.prompt(
    calling(["subagents", { action: "send", target: "worker-1", message: "hurry" }]),
  );
  expect(steered.text).toBe("worker-1 took the message.");

  await until(async () => (await pi.command("/subagents log worker-1")).includes("Heard you."));
  leafDone.open("leaf done");
  expect((await until(() => pi.pushes()[0])).results[0].output).toBe(
    "Waiting.\n\nHeard you.\n\nAll in.",
  );
});
