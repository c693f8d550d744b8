import { readFileSync, rmSync } from "node:fs";
import { vi } from "vitest";
import { Pipeline } from "../../extensions/subagent/runs/pipeline.ts";
import { Supervisor } from "../../extensions/subagent/scheduling/supervisor.ts";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  never,
  statuses,
  steps,
  tasks,
  test,
  until,
} from "../harness.ts";

const scout = { agent: "scout", task: "go" };

test("a provider error followed by a good retry is completed", async ({ world }) => {
  world.child = () =>
    world.childRequests.length === 1 ? { status: 500, text: "overloaded" } : "second try";
  const { results } = await (await world.start()).delegate(scout);
  expect(results).toMatchObject([{ status: "completed", output: "second try" }]);
  expect(results[0].error).toBeUndefined();
});

test("each way of not answering is a failure with its cause, and costs no other answer", async ({
  world,
}) => {
  const replies = {
    400: { status: 400, text: "malformed thing" },
    401: { status: 401, text: "bad key scripted-key" },
    500: { status: 500, text: "still down" },
    cut: { text: "half an ans", cutOff: true },
    empty: { text: " \n" },
    good: "FAILED is only a word",
  };
  world.child = ({ last }) => replies[last.text];
  const outcome = await (await world.local()).delegate({
    tasks: tasks("scout", ...Object.keys(replies)),
  });
  expect(statuses(outcome)).toEqual([...Array(5).fill("failed"), "completed"]);
  expect(outcome.isError).toBe(false);
  const read = world.parentRequests.at(-1).last.text;
  for (const cause of [
    "malformed thing",
    "bad key [key]",
    "still down",
    "output limit",
    "empty answer",
    "FAILED is only a word",
  ]) {
    expect(read).toContain(cause);
  }
  expect(read).toContain("Partial output, not a finished answer:\nhalf an ans");
  expect(readFileSync(outcome.results[1].transcriptPath, "utf8")).not.toContain("scripted-key");
});

test("a crash, a quiet exit and a signal are failures that name the cause", async ({ world }) => {
  const saboteur = `pi.on("before_agent_start", ({ prompt }) => {
    if (prompt === "crash") { fs.writeSync(2, "x".repeat(50_000) + "\\nheap on fire"); process.exit(3); }
    if (prompt === "quit") process.exit(0);
    process.kill(process.pid, "SIGSEGV");
  });`;
  world.settings({ extensions: [world.extension("saboteur", saboteur)] });
  const outcome = await (await world.start()).delegate({
    tasks: tasks("scout", "crash", "quit", "signal"),
  });
  expect(outcome.isError).toBe(true);
  expect(statuses(outcome)).toEqual(["failed", "failed", "failed"]);
  expect(outcome.text).toMatch(
    /exited with code 3.*heap on fire.*exited with code 0.*killed by SIGSEGV/s,
  );
});

test("an abort keeps finished answers and partial text, and empties the queue", async ({
  world,
}) => {
  world.settings({ maxConcurrent: 1 });
  world.child = ({ last }) =>
    last.text === "quick" ? "done" : { text: "so far", holdText: never };
  const pi = await world.start();
  const finish = await pi.begin(
    calling([
      "subagent",
      { tasks: tasks("scout", "quick", "slow", "queued", "queued", "queued", "queued") },
    ]),
  );
  await until(() =>
    pi.events.some((event) => event.partialResult?.details.results[1].activity === "writing"),
  );
  await pi.request("abort");
  const [outcome] = await finish();
  expect(statuses(outcome)).toEqual(["completed", ...Array(5).fill("killed")]);
  expect(outcome.text).toMatch(/done.*the call was aborted.*so far/s);
  await expectNoChildren(world);
  expect(world.childRequests).toHaveLength(2);
});

test("a fault in an observer or in the pipeline ends the run, and says why", async ({
  world,
  onTestFinished,
  skip,
}) => {
  skip(process.env.PI_DELEGATE_TEST_PI !== undefined, "needs the engine in this process");
  onTestFinished(() => vi.restoreAllMocks());
  const { observe } = Supervisor.prototype;
  vi.spyOn(Supervisor.prototype, "observe").mockImplementationOnce(function (observer) {
    observe.call(this, (run, { type }) => {
      if (type === run.record.task) throw new Error(`no ${type} today`);
    });
    return observe.call(this, observer);
  });
  world.child = steps(bash("true"));
  const pi = await world.local();
  expect((await pi.delegate({ tasks: tasks("worker", "call", "end") })).results).toMatchObject([
    { status: "failed", error: "A fault in pi-delegate: no call today" },
    { status: "completed", notes: ["A fault in pi-delegate: no end today"] },
  ]);

  vi.spyOn(Pipeline.prototype, "perform").mockRejectedValue(new Error("no pipeline"));
  expect((await pi.delegate({ agent: "worker", task: "go" })).text).toMatch(
    /failed.*A fault in pi-delegate: no pipeline/s,
  );
  await expectNoChildren(world);
});

test("a project folder that is deleted is named, and a run elsewhere goes on", async ({
  world,
}) => {
  world.child = () => {
    rmSync(world.project, { recursive: true, force: true });
    return "done";
  };
  const pi = await world.start();
  const { results } = await pi.delegate({ chain: true, tasks: tasks("planner", "a", "b") });
  expect(results[1].error).toContain(`its folder ${world.project} no longer exists`);
  expect(statuses(await pi.delegate({ agent: "scout", task: "go", cwd: world.home }))).toEqual([
    "completed",
  ]);
});
