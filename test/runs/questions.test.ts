// A child that cannot go on without a decision asks its parent.
import { existsSync } from "node:fs";
import { bash, expect, expectNoChildren, statuses, tasks, test, tool, until } from "../harness.ts";

const ask = tool("ask_parent", { question: "Which database?", options: ["sqlite", "postgres"] });
/** The task "ask" leads to a question. Every other message is echoed. */
const asksOnce = ({ last }) => (last.text.endsWith("ask") ? ask : `heard ${last.text}`);
const widget = (pi) => pi.events.findLast(({ method }) => method === "setWidget")?.widgetLines;

test("a question ends the round and the process, and send goes on with the history", async ({
  world,
}) => {
  world.child = ({ messages, last }) =>
    messages.length === 1
      ? { calls: [...ask.calls, ...bash("echo clue").calls] }
      : `using ${last.text}`;
  const pi = await world.start();
  const asked = await pi.delegate({ agent: "worker", task: "store it", cleanup: "delete" });
  expect(asked).toMatchObject({
    isError: false,
    results: [
      { status: "needs_input", question: "Which database?", options: ["sqlite", "postgres"] },
    ],
  });
  expect(asked.text).toMatch(
    /needs_input.*\nIt asks: Which database\?\nOptions: sqlite \| postgres\n.*action send, target worker-1/,
  );
  expect(widget(pi)[0]).toMatch(/worker-1 +needs input +Which database\?/);
  await expectNoChildren(world);
  expect(world.childRequests).toHaveLength(1);

  const { results } = await pi.control("send", "worker-1", "sqlite");
  expect(results).toMatchObject([{ round: 2, status: "completed", output: "using sqlite" }]);
  expect(results[0].question).toBeUndefined();
  expect(world.childRequests[1].toolResults).toEqual([expect.stringContaining("Asked"), "clue\n"]);
  expect([widget(pi), existsSync(results[0].transcriptPath)]).toEqual([undefined, false]);
});

test("a chain pauses at a question, and goes on after the answer, also in a later pi", async ({
  world,
}) => {
  world.child = asksOnce;
  const first = await world.local({ session: true });
  const paused = await first.delegate({
    chain: true,
    tasks: [...tasks("planner", "one", "ask"), ...tasks("worker", "do {previous}")],
  });
  expect([paused.isError, statuses(paused)]).toEqual([false, ["completed", "needs_input"]]);
  expect(paused.text).toContain("After the answer, it goes on with step 3 (worker-1)");
  expect(await first.command("/subagents list")).not.toContain("worker-1");
  await first.quit();

  const pi = await world.local({ session: true, args: ["-c"] });
  expect((await pi.control("send", "planner-2", "sqlite")).results).toMatchObject([
    { id: "planner-2", output: "heard sqlite" },
    { id: "worker-1", round: 1, output: "heard do heard sqlite" },
  ]);
  expect(statuses(await pi.control("send", "planner-2", "more"))).toEqual(["completed"]);
});

test("a background question wakes the parent, and kill drops it", async ({ world }) => {
  world.settings({ deliveryDebounceMs: 0 });
  world.child = asksOnce;
  const pi = await world.local();
  await pi.command("/subagents run worker ask");
  expect(statuses(await until(() => pi.pushes()[0]))).toEqual(["needs_input"]);
  expect(await pi.command("/subagents list")).toMatch(/worker-1 needs_input .* Which database\?/);

  expect(await pi.command("/subagents kill worker-1")).toBe("Stopped worker-1.");
  expect([await pi.command("/subagents list"), widget(pi)]).toEqual([
    expect.stringContaining("killed"),
    undefined,
  ]);
});

test("worker, planner and roles without tools can ask, and others may list the tool", async ({
  world,
}) => {
  world.roles([
    { name: "plain" },
    { name: "lists", tools: ["ask_parent"] },
    { name: "denies", denyTools: ["ask_parent"] },
  ]);
  const pi = await world.local();
  const canAsk = {};
  for (const agent of ["worker", "planner", "plain", "lists", "scout", "reviewer", "denies"]) {
    await pi.delegate({ agent, task: "go" });
    const { tools, system } = world.childRequests.at(-1);
    canAsk[agent] = tools.includes("ask_parent");
    expect(system.includes("nobody can answer"), agent).toBe(!canAsk[agent]);
  }
  expect(Object.keys(canAsk).filter((agent) => canAsk[agent])).toEqual([
    "worker",
    "planner",
    "plain",
    "lists",
  ]);
});
