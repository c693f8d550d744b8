// The main agent and the user keep sight of work that goes on.
import {
  calling,
  expect,
  gate,
  needs,
  never,
  steps,
  tasks,
  test,
  tool,
  until,
} from "../harness.ts";
import { Terminal } from "../rig/terminal.ts";

const slow = { agent: "planner", task: "slow", background: true };
const waitFor = (target) => ({ action: "wait", target });
const startsWait = (pi, from) =>
  until(() =>
    pi.events
      .slice(from)
      .some(({ type, toolName }) => type === "tool_execution_start" && toolName === "subagents"),
  );

test("a wait ends when the user writes, the work goes on, and info leads to its answer", async ({
  world,
}) => {
  const answer = gate();
  world.child = () => answer;
  world.settings({ delivery: "backlog" });
  const pi = await world.local();
  await pi.delegate({ tasks: tasks("planner", "a", "b"), background: true });

  for (const target of ["planner-1", "job-1", "all"]) {
    const from = pi.events.length;
    const finish = await pi.begin(calling(["subagents", waitFor(target)]));
    await startsWait(pi, from);
    await pi.request("prompt", { message: `not ${target}`, streamingBehavior: "steer" });
    expect((await finish())[0].text).toMatch(/^Stopped waiting.*will be sent to you/);
    expect(world.parentRequests.at(-1).last.text).toBe(`not ${target}`);
  }

  const info = { action: "info", target: "planner-1" };
  const replies = [tool("subagents", info), tool("subagents", waitFor("planner-1"))];
  world.parent = async () => {
    answer.open("FOUND");
    await until(async () => !/running|queued/.test(await pi.command("/subagents list")));
    return replies.shift() ?? "ok";
  };
  const [described, fetched] = await pi.prompt("look");
  expect(described.text).toMatch(/not yet delivered.*use the wait action/s);
  expect(fetched.text).toContain("FOUND");
});

test("a child's wait ends when its parent steers it", async ({ world }) => {
  world.settings({ maxDepth: 2 });
  // The second wait is over at once, which must not leave the first one deaf.
  const waits = ["all", "no-such-run"].flatMap((id) => tool("subagents", waitFor(id)).calls);
  const top = steps(tool("subagent", slow), { calls: waits }, never);
  world.child = (request) => (request.messages[0].text === "slow" ? never : top(request));
  const pi = await world.local();
  await pi.delegate({ agent: "worker", task: "top", background: true });
  await until(async () => (await pi.command("/subagents list")).includes("subagents wait"));
  expect((await pi.control("send", "worker-1", "hurry")).text).toBe("worker-1 took the message.");
});

test("after a compaction, the main agent knows its runs, and each job by one line", async ({
  world,
}) => {
  world.piSettings({ compaction: { keepRecentTokens: 10 } });
  world.child = ({ last }) => (last.text === "fails" ? { status: 400, text: "no" } : never);
  const pi = await world.local();
  await pi.delegate({ tasks: tasks("planner", "fails", "b", "c"), pilot: 1 });
  await pi.delegate({ ...slow, label: "survey" });
  await pi.delegate({ tasks: tasks("planner", "d", "e"), background: true });
  for (const word of ["one", "two"]) await pi.prompt(`${word} `.repeat(100));
  await pi.request("compact");
  await pi.prompt("what now?");

  const listed = () => {
    const seen = world.parentRequests.at(-1).messages.map(({ text }) => text);
    return seen.join("\n").match(/^- .*/gm);
  };
  const open = [
    expect.stringMatching(/^- job-1 paused: .*2 queued/),
    expect.stringMatching(/^- job-2 running: /),
    "- planner-4 (survey) running: slow",
  ];
  expect(listed()).toEqual(open);

  // An overflow compacts in the middle of a turn, which then goes on.
  const overflows = [{ status: 400, text: "prompt is too long: 300000 tokens > 200000 maximum" }];
  world.parent = () => overflows.shift() ?? "ok";
  await pi.prompt("three ".repeat(100));
  expect(pi.events.findLast(({ type }) => type === "compaction_end").reason).toBe("overflow");
  expect(listed()).toEqual(open);

  // A full context is compacted between two requests, or after the last, which none may follow.
  const full = { inputTokens: 49_999_000 };
  for (const [replies, after] of [
    [[{ ...tool("bash", { command: "seq 99" }), ...full }, "ok"], []],
    [[{ text: "ok ".repeat(100), ...full }], ["what now?"]],
  ]) {
    const from = pi.events.length;
    world.parent = ({ system }) => (/summariz/i.test(system) ? "ok" : (replies.shift() ?? "more"));
    await pi.prompt("four ".repeat(100));
    const { messages } = await pi.request("get_messages");
    expect(JSON.stringify(messages)).not.toContain('"more"');
    expect(pi.events.slice(from).filter(({ type }) => type === "compaction_end")).toHaveLength(1);
    for (const prompt of after) await pi.prompt(prompt);
    expect(listed()).toEqual(open);
  }

  await pi.request("new_session");
  expect(pi.notices().join("\n")).toContain("Stopped 3 subagent runs: planner-4, job-2.");
});

test("at a terminal, the user is asked before leaving a session stops its runs", async ({
  world,
  skip,
}) => {
  needs(skip, "tmux", "-V");
  world.child = () => never;
  const terminal = await Terminal.open(world, 100, 30, { session: true });
  terminal.enter(calling(["subagent", slow]));
  await until(() => world.childRequests.length === 1 && world.parentRequests.length === 2);
  await terminal.shows(/^ ok/m);
  const question = /Leave this session, and stop 1 subagent run: planner-1\?/;

  terminal.enter("/fork");
  await terminal.shows(/Fork from/i);
  terminal.press("Enter");
  await terminal.shows(question);
  terminal.press("Escape");
  await until(() => !question.test(terminal.screen()));
  expect(world.children()).not.toEqual([]);

  terminal.enter("/new");
  await terminal.shows(question);
  terminal.press("Enter");
  await until(() => world.children().length === 0);
});

test("a call whose id holds a slash is the model's own, and a script's is still a script's", async ({
  world,
}) => {
  world.settings({ deliveryDebounceMs: 0 });
  world.child = () => "FOUND";
  const run = { agent: "planner", task: "go" };
  const code = `await tools.subagent(${JSON.stringify(run)}); throw new Error("oops");`;
  const replies = [
    { calls: [{ id: "turn/1", name: "subagent", args: run }] },
    { calls: [{ id: "turn/2", name: "subagents", args: waitFor("planner-1") }] },
    { calls: [{ id: "turn/3", name: "codemode", args: { code } }] },
  ];
  world.parent = () => replies.shift() ?? "ok";
  const pi = await world.local({ args: ["--tools", "+codemode"] });

  const [, again] = await pi.prompt("go");
  expect(again.text).toContain("You have the result of planner-1 already");
  await until(() => pi.pushes().length > 0);
  expect(pi.pushes().flatMap(({ results }) => results.map(({ id }) => id))).toEqual(["planner-2"]);
});
