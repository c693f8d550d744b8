import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import {
  apartFromSandbox,
  bash,
  calling,
  expect,
  expectNoChildren,
  gate,
  readFixture,
  statuses,
  steps,
  tasks,
  test,
  tool,
  until,
} from "../harness.ts";

test("a scout reads a file, and its answer reaches the parent model", async ({ world }) => {
  world.timings = undefined;
  world.write("notes.txt", "the port is 4711");
  world.write("AGENTS.md", "House rule: be kind.");
  world.child = steps(tool("read", { path: "notes.txt" }));
  const pi = await world.start();
  const { text, results, isError } = await pi.delegate({
    agent: "scout",
    task: "find the port",
    context: "it is in a note",
  });

  expect(apartFromSandbox(text)).toMatch(
    /^\[scout-1\] completed · scripted\/main · [\d.]+s · 2\.2k tokens · \$0\.04\ntools said: the port is 4711$/,
  );
  expect(isError).toBe(false);
  expect(results).toMatchObject([
    {
      id: "scout-1",
      agent: "scout",
      status: "completed",
      model: "scripted/main",
      changedFiles: [],
    },
  ]);
  expect(world.parentRequests.at(-1).last.text).toBe(text);

  const [first] = world.childRequests;
  expect(first.messages).toEqual([
    { role: "user", text: "<context>\nit is in a note\n</context>\n\nfind the port" },
  ]);
  expect(first.tools.sort()).toEqual(["bash", "find", "grep", "ls", "read"]);
  expect(first.system).toMatch(/^You are a scout\./);
  expect(first.system).not.toContain("You are a coding assistant");
  expect(first.system).toContain("House rule: be kind.");
  expect(first.system).toMatch(/<rules>[^<]*Use read/);
  await expectNoChildren(world);
});

test("eight tasks run four at a time, and their results keep the order asked", async ({
  world,
}) => {
  const gates = Array.from({ length: 8 }, gate);
  let running = 0;
  let most = 0;
  world.child = async ({ last }) => {
    const index = Number(last.text.at(-1));
    most = Math.max(most, ++running);
    await gates[index];
    running--;
    return `answer ${index}`;
  };
  const pi = await world.local();
  const list = gates.map((_, index) => ({
    agent: index % 2 ? "reviewer" : "scout",
    task: `task ${index}`,
  }));
  const finish = await pi.begin(calling(["subagent", { tasks: list }]));
  await until(() => running === 4);
  for (const index of [3, 4, 5, 6]) {
    gates[index].open();
    await until(() => world.childRequests.length === index + 2);
  }
  for (const waiting of gates) waiting.open();

  const [{ results }] = await finish();
  expect(most).toBe(4);
  expect(results.map(({ output }) => output)).toEqual(list.map((_, index) => `answer ${index}`));
  expect(results.map(({ id }) => id).slice(0, 4)).toEqual([
    "scout-1",
    "reviewer-1",
    "scout-2",
    "reviewer-2",
  ]);
});

test("top-level options are defaults that each task may override", async ({ world }) => {
  world.write("a/here.txt", "");
  world.write("b/there.txt", "");
  world.child = steps(bash("ls"));
  const pi = await world.local();
  const { results } = await pi.delegate({
    context: "shared",
    cwd: "a",
    model: "scripted/other",
    tasks: [
      { agent: "scout", task: "one" },
      {
        agent: "scout",
        task: "two",
        context: "own",
        cwd: "b",
        model: "scripted/third",
        label: "second",
      },
    ],
  });
  expect(results).toMatchObject([
    { model: "scripted/other", output: expect.stringContaining("here.txt") },
    { model: "scripted/third", output: expect.stringContaining("there.txt"), label: "second" },
  ]);
  const openings = new Set(world.childRequests.map(({ messages }) => messages[0].text));
  expect(openings).toEqual(
    new Set(["<context>\nshared\n</context>\n\none", "<context>\nown\n</context>\n\ntwo"]),
  );
});

test("model and thinking level resolve in the order call, role, settings, parent", async ({
  world,
}) => {
  const pi = await world.local({ args: ["--thinking", "low"] });
  const sent = async (request) => {
    await pi.delegate({ task: "go", ...request });
    const { model, reasoning_effort } = world.childRequests.at(-1).body;
    return [model, reasoning_effort];
  };
  expect(await sent({ agent: "scout" })).toEqual(["main", "low"]);

  await pi.request("set_model", { provider: "scripted", modelId: "claude-sonnet-4" });
  await pi.request("set_thinking_level", { level: "high" });
  expect(await sent({ agent: "scout" })).toEqual(["claude-sonnet-4", "high"]);

  world.settings({ defaultModel: "scripted/other", defaultThinking: "minimal" });
  world.roles([
    { name: "pinned", model: "scripted/third", thinkingLevel: "medium" },
    { name: "half", model: "scripted/third" },
    { name: "heir", model: "inherit", thinkingLevel: "inherit" },
  ]);
  expect(await sent({ agent: "scout" })).toEqual(["other", "minimal"]);
  expect(await sent({ agent: "pinned" })).toEqual(["third", "medium"]);
  expect(await sent({ agent: "half" })).toEqual(["third", "minimal"]);
  expect(await sent({ agent: "heir" })).toEqual(["claude-sonnet-4", "high"]);
  expect(await sent({ agent: "pinned", model: "scripted/main", thinkingLevel: "low" })).toEqual([
    "main",
    "low",
  ]);
  expect(await sent({ agent: "pinned", model: "other:high" })).toEqual(["other", "high"]);
});

test("a bad request gets a clear error and starts no child", async ({ world }) => {
  const booted = join(world.root, "booted");
  world.settings({
    prestart: false,
    maxChildren: 3,
    extensions: [world.extension("spy", `fs.writeFileSync(${JSON.stringify(booted)}, "")`)],
  });
  const pi = await world.local();
  const refusals = [
    [
      { agent: "nobody", task: "x" },
      /Unknown role "nobody"\. Roles: scout, planner, reviewer, worker/,
    ],
    [{ tasks: tasks("scout", ..."x".repeat(1001)) }, /1001 tasks are over the limit of 1000/],
    [{ agent: "scout", task: "" }, /The task is empty/],
    [{ tasks: tasks("scout", "a", " ") }, /Task 2 is empty/],
    [{ task: "x" }, /No agent was named/],
    [{ agent: "scout", task: "x", cwd: "nowhere" }, /cwd .*nowhere does not exist/],
    [
      { agent: "scout", task: "x", thinkingLevel: "extreme" },
      /thinkingLevel must be one of off, minimal/,
    ],
    [{ agent: "scout", task: "x", timeoutMs: -1 }, /timeoutMs must be 0/],
    [{ tasks: tasks("scout", ..."1234") }, /limit of 3 \(maxChildren\)/],
  ];
  for (const [request, message] of refusals) {
    expect(await pi.delegate(request)).toMatchObject({
      isError: true,
      text: expect.stringMatching(message),
    });
  }
  const deep = await world.local({ env: { PIEX_SUBAGENT_DEPTH: "1" } });
  expect((await deep.delegate({ agent: "scout", task: "x" })).text).toMatch(
    /depth limit is reached: depth 1 of 1/,
  );
  expect(existsSync(booted)).toBe(false);

  await pi.delegate({ agent: "scout", task: "x" });
  expect(existsSync(booted)).toBe(true);
});

test("input over 16 MB is refused before anything starts", async ({ world }) => {
  const obedient = world.parent;
  world.parent = (request) =>
    request.last.text === "go"
      ? tool("subagent", { agent: "scout", task: "x", context: "y".repeat(17 * 2 ** 20) })
      : obedient(request);
  const { stdout } = await world.run({ args: ["-p", "go"] });
  expect(stdout).toBe("ok");
  expect(world.parentRequests.at(-1).last.text).toMatch(/17\.0 MB, over the limit of 16 MB/);
  expect(world.childRequests).toEqual([]);
});

test("arguments as models really send them", async ({ world }) => {
  const pi = await world.local();
  const outcomes = [];
  for (const sample of JSON.parse(readFixture("inputs/arguments.json"))) {
    const before = world.childRequests.length;
    outcomes.push({
      ...(await pi.delegate(sample.arguments)),
      requests: world.childRequests.slice(before),
    });
  }
  expect(outcomes.map(({ requests }) => requests.length)).toEqual([
    1, 1, 2, 1, 2, 1, 0, 0, 0, 0, 1, 1,
  ]);
  expect(outcomes.map(({ isError }) => isError)).toEqual([
    ...Array(6).fill(false),
    ...Array(4).fill(true),
    false,
    false,
  ]);
  expect(outcomes[10].results).toMatchObject([
    { agent: "scout", label: "listing", status: "completed" },
  ]);
  expect(apartFromSandbox(outcomes[11].text)).toMatch(
    /^\[scout-\d+\] completed[^\n]*\nanswer to: list src$/,
  );
  expect(outcomes[2].text).toContain("The top-level task was not run");
  expect(outcomes[4].requests[1].last.text).toBe("plan from answer to: find it");
  expect(outcomes[5].requests[0].body).toMatchObject({ model: "main", reasoning_effort: "high" });
  expect(apartFromSandbox(outcomes[5].results[0].notes.join("\n"))).toBe("");
  expect(outcomes[6].text).toMatch(/did you mean scout\?.*Roles: scout, planner/);
  expect(outcomes[7].text).toContain('{"tasks": [{"agent": "scout", "task": "..."}');
  expect(outcomes[8].text).toContain('Unknown role "nobody"');
  expect(outcomes[9].text).toContain("The task is empty");

  const loose = await pi.delegate({
    agent: "scout",
    task: "x",
    timeoutMs: "60000",
    background: "false",
    run_async: true,
  });
  expect(statuses(loose)).toEqual(["completed"]);
  expect(loose.text).toContain("Ignored unknown parameters: run_async");
});

test("children get the environment whole, one level deeper", async ({ world }) => {
  world.child = steps(bash("echo $PIEX_SUBAGENT_DEPTH $FAVOURITE"));
  const pi = await world.start({
    env: { FAVOURITE: "teal", PIEX_SUBAGENT_DEPTH: "1", PIEX_SUBAGENT_MAX_DEPTH: "2" },
  });
  expect((await pi.delegate({ agent: "scout", task: "x" })).text).toContain("tools said: 2 teal");
});

test("child tokens and cost count in pi's totals once, failed runs included", async ({ world }) => {
  world.child = ({ messages, toolResults }) => {
    if (toolResults.length === 0) return bash("true");
    return messages[0].text === "good" ? "fine" : { status: 400, text: "no" };
  };
  const pi = await world.local();
  expect(statuses(await pi.delegate({ tasks: tasks("scout", "good", "bad") }))).toEqual([
    "completed",
    "failed",
  ]);
  const { tokens, cost } = await pi.request("get_session_stats");
  // Two replies to the parent, and three to children.
  expect(tokens.total).toBe(5 * 1100);
  expect(cost).toBeCloseTo(5 * 0.02);
});

test("progress shows the current tool call, and is throttled", async ({ world }) => {
  world.child = steps(
    bash("for i in $(seq 400); do echo $i; done; until [ -e ../go ]; do sleep 0.05; done"),
  );
  const pi = await world.local();
  const finish = await pi.begin(calling(["subagent", { agent: "scout", task: "count" }]));
  const updates = () =>
    pi.events
      .filter(({ type }) => type === "tool_execution_update")
      .map(({ partialResult }) => partialResult.details.results[0]);
  const shown = await until(() =>
    updates().find(({ activity }) => activity?.startsWith("bash for i in")),
  );
  expect(shown).toMatchObject({
    id: "scout-1",
    title: "count",
    status: "running",
    usage: { totalTokens: 1100 },
  });
  world.write("../go", "");
  const [{ results }] = await finish();
  expect(updates().length).toBeLessThanOrEqual(results[0].durationMs / 200 + 2);
});

test("a prompt that delegates nothing runs cleanly and spawns nothing", async ({ world }) => {
  world.timings = undefined;
  let during;
  world.parent = () => {
    during = world.processes();
    return "2";
  };
  expect(await world.run({ args: ["-p", "what is 1+1"] })).toMatchObject({
    exitCode: 0,
    stdout: "2",
    stderr: "",
  });
  expect(during).toHaveLength(1);
  expect(readdirSync(world.configDir)).toEqual(["cache"]);
});
