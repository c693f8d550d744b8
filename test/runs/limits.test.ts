import { setTimeout as sleep } from "node:timers/promises";
import {
  bash,
  calling,
  clockHand,
  expect,
  gate,
  LONG_TIMEOUT_MS,
  never,
  statuses,
  steps,
  tasks,
  test,
  tool,
  until,
} from "../harness.ts";

test("a timeout hands over the text that was streaming, the last calls and the changed files", async ({
  world,
}) => {
  const pi = await world.local({ args: ["-e", clockHand(world)] });
  world.child = steps(
    { text: "First I write.", ...tool("write", { path: "a.txt", content: "a" }) },
    { text: "And then I was say", holdText: never },
  );
  const finish = await pi.begin(
    calling(["subagent", { agent: "worker", task: "go", timeoutMs: LONG_TIMEOUT_MS }]),
  );
  await until(() =>
    pi.events.some(({ partialResult }) => {
      const run = partialResult?.details.results[0];
      return run?.changedFiles.length === 1 && run.activity === "writing";
    }),
  );
  await pi.command("/time-up");
  const [{ text, results, isError }] = await finish();
  expect(isError).toBe(true);
  expect(results).toMatchObject([
    {
      status: "timed_out",
      output: "First I write.\n\nAnd then I was say",
      changedFiles: ["a.txt"],
    },
  ]);
  expect(text).toMatch(
    /Timed out after 59s \(timeoutMs\)\.\nFiles changed: a\.txt\nLast tool calls: write a\.txt\nPartial output/,
  );
});

test("maxTurns and maxCostUsd stop a child before its next model call", async ({ world }) => {
  world.roles([
    { name: "turns", maxTurns: 3 },
    { name: "cost", maxCostUsd: 0.03 },
    { name: "exact", maxTurns: 1, maxCostUsd: 0.01 },
  ]);
  world.child = ({ messages }) =>
    messages[0].text === "answer" ? "within bounds" : { text: "looking", ...bash("true") };
  const outcome = await (await world.start()).delegate({
    tasks: [...tasks("turns", "turns"), ...tasks("cost", "cost"), ...tasks("exact", "answer")],
  });
  expect(statuses(outcome)).toEqual(["killed", "killed", "completed"]);
  expect(outcome.text).toMatch(
    /3 turns \(maxTurns\).*looking.*\$0\.03 \(maxCostUsd\), having spent \$0\.04/s,
  );
  const made = (task) =>
    world.childRequests.filter(({ messages }) => messages[0].text === task).length;
  expect([made("turns"), made("cost")]).toEqual([3, 2]);
});

test("the time that pi is suspended is not charged to a run", async ({ world }) => {
  const answer = gate();
  world.child = () => answer;
  const pi = await world.start();
  const finish = await pi.begin(
    calling(["subagent", { agent: "planner", task: "go", timeoutMs: 6000 }]),
  );
  await until(() => world.childRequests.length === 1);
  pi.process.kill("SIGSTOP");
  answer.open("in time");
  // Here the passing of time is the very condition.
  await sleep(6000);
  pi.process.kill("SIGCONT");
  expect((await finish())[0].results).toMatchObject([{ status: "completed", output: "in time" }]);
});

const run = (pi, agent, more = {}) => pi.delegate({ agent, task: "go", ...more });
const isWarned = ({ last }) => last.text.includes("report what is done and what is left");

test("before its last turn or dollar, a child is told to report, and the result says so", async ({
  world,
}) => {
  world.roles([
    { name: "turns", maxTurns: 3 },
    { name: "cost", maxCostUsd: 0.1 },
    { name: "roomy", maxTurns: 9 },
  ]);
  world.child = (request) =>
    isWarned(request) || request.toolResults.length === 5 ? "Half is left." : bash("true");
  const pi = await world.local();
  for (const [agent, cutShort, turns] of [
    ["turns", "maxTurns", 3],
    ["cost", "maxCostUsd", 5],
    ["roomy", undefined, 6],
  ]) {
    world.requests = [];
    const { results, text } = await run(pi, agent);
    expect([
      results[0].status,
      results[0].cutShort,
      text.includes("Cut short"),
      world.childRequests.length,
    ]).toEqual(["completed", cutShort, Boolean(cutShort), turns]);
  }
});

test("shortly before its time is up, too", async ({ world }) => {
  world.child = (request) => (isWarned(request) ? "Half is left." : bash("sleep 0.1"));
  const pi = await world.local({ args: ["-e", clockHand(world)] });
  // The warning comes after four fifths of the time, and that is the wait which the hand ends.
  const ending = run(pi, "worker", { timeoutMs: LONG_TIMEOUT_MS * 1.25 });
  await until(() => world.childRequests.length > 0);
  await pi.command("/time-up");
  expect((await ending).results).toMatchObject([{ status: "completed", cutShort: "timeoutMs" }]);
});

test("a call that lifts the user's time limit gets a note, and other zeros lift nothing", async ({
  world,
}) => {
  world.roles([
    { name: "hasty", tools: [], timeoutMs: 60_000 },
    { name: "patient", tools: [], timeoutMs: 0 },
    { name: "plain", tools: [] },
  ]);
  const cases = [
    ["hasty", 0, ["The call's timeoutMs: 0 (no limit) lifted the user's time limit of 1m 0s."]],
    ["hasty", 90_000, [expect.stringContaining("(1m 30s) lifted the user's time limit of 1m 0s")]],
    ["hasty", 50_000, []],
    ["patient", 0, []],
    ["plain", 0, [expect.stringContaining("time limit of 10m 0s")]],
    ["plain", 900_000, []],
  ];
  const tasks = cases.map(([agent, timeoutMs]) => ({
    agent,
    task: "go",
    timeoutMs,
    maxCostUsd: 0,
  }));
  const { results } = await (await world.local()).delegate({ tasks, maxCostUsd: 0 });
  expect(results).toMatchObject(cases.map(([, , notes]) => ({ status: "completed", notes })));
});
