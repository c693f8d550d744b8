// The answer is all that the child reported, and it reaches the model once.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  bash,
  calling,
  expect,
  filesBelow,
  gate,
  never,
  statuses,
  steps,
  tasks,
  test,
  timesSeen,
  tool,
  until,
} from "../harness.ts";

const REPORT = `The report. ${"A finding. ".repeat(40)}`;
const scout = { agent: "scout", task: "go" };

test.for(["Noted.", " "])(
  "after a late steer and the remark '%s', the report is still there, with what the user said",
  async (remark, { world }) => {
    const steered = gate();
    world.child = steps({ text: "Short report.", holdText: steered }, remark);
    const pi = await (remark === " " ? world.local() : world.start());
    await pi.command("/subagents run scout look left");
    await until(() => world.childRequests.length === 1);
    await pi.command("/subagents send scout-1 thank you");
    // A second request to the child can only follow the steer, so the steer is there by its answer.
    await pi.command("/subagents list");
    steered.open();

    const { text, results } = await until(() => pi.pushes()[0]);
    expect(results).toMatchObject([
      { status: "completed", output: `Short report.\n\n${remark}`.trim() },
    ]);
    expect(text).toMatch(
      /The user started this run, with the task: look left\n.*The user told it: thank you\n/s,
    );

    await pi.idle();
    await pi.command("/subagents send scout-1 and the right?");
    expect((await until(() => pi.pushes()[1])).text).toContain(
      "The user continued this run, with: and the right?",
    );
  },
);

test("no closing remark hides a report that came with a tool call, or before a failed check", async ({
  world,
}) => {
  const pi = await world.local();
  world.child = steps(
    { text: REPORT, ...bash("true") },
    { text: "Once more.", ...bash("true") },
    "Done.",
  );
  expect((await pi.delegate(scout)).results[0].output).toBe(`${REPORT}\n\nDone.`);
  world.child = steps(REPORT, bash("touch fixed"), "Fixed.");
  expect(
    (await pi.delegate({ agent: "worker", task: "go", verify: "test -e fixed" })).results[0].output,
  ).toBe(`${REPORT}\n\nFixed.`);
  world.child = steps({ text: "Let me look.", ...bash("true") }, "No.");
  expect((await pi.delegate(scout)).results[0].output).toBe("No.");
});

test("the results of a script that throws reach the model", async ({ world }) => {
  world.settings({ deliveryDebounceMs: 0 });
  world.child = ({ last }) =>
    last.text === "slow"
      ? never
      : until(() => world.childRequests.length === 2).then(() => "FOUND");
  const pi = await world.local({ args: ["--tools", "+codemode"] });
  await pi.call("codemode", {
    code: 'tools.subagent({ agent: "planner", task: "slow" }); await tools.subagent({ agent: "planner", task: "quick" }); throw new Error("oops");',
  });
  await until(() => pi.pushes().flatMap(statuses).length === 2);
  await pi.idle();
  await pi.prompt("more?");
  expect([timesSeen(world, "FOUND"), pi.pushes().flatMap(statuses).sort()]).toEqual([
    1,
    ["completed", "killed"],
  ]);
});

test.for(["together", "in turn"])(
  "kill and wait, %s, give a result once",
  async (how, { world }) => {
    world.child = () => ({ text: "PARTIAL", holdText: never });
    const pi = await world.local();
    await pi.delegate({ ...scout, background: true });
    await until(async () => (await pi.command("/subagents list")).includes("writing"));

    const [kill, wait] = ["kill", "wait"].map((action) =>
      tool("subagents", { action, target: "scout-1" }),
    );
    const replies = how === "together" ? [{ calls: [...kill.calls, ...wait.calls] }] : [kill, wait];
    world.parent = () => replies.shift() ?? "ok";
    await pi.prompt("stop it");
    expect([
      timesSeen(world, "PARTIAL"),
      timesSeen(world, "You have the result of scout-1 already"),
    ]).toEqual([1, 1]);
  },
);

test("2,000 results that are owed on resume arrive within 50 KB, with the rest in a file", async ({
  world,
}) => {
  world.settings({ delivery: "backlog" });
  const first = await world.local({ session: true });
  await first.delegate({ agent: "planner", task: "go", background: true });
  await until(async () => (await first.command("/subagents list")).includes("completed"));
  await first.quit();

  const file = filesBelow(world.configDir).find((path) => path.endsWith("record-1.json"));
  const record = JSON.parse(readFileSync(file, "utf8"));
  for (let number = 2; number <= 2000; number++) {
    const id = `planner-${number}`;
    world.write(join(file, "../..", id, "record-1.json"), {
      ...record,
      id,
      output: `finding ${number}. ${"x".repeat(500)}`,
    });
    world.write(join(file, "../../owed", `${id}.1@nobody`), "");
  }
  const pi = await world.local({ session: true, args: ["-c"] });
  await pi.prompt("any news?");
  const [{ text, results }] = pi.pushes();
  expect([
    results.length,
    Buffer.byteLength(text) <= 50_100,
    text.match(/finding \d+\. x{500}/g).length,
  ]).toEqual([2000, true, 19]);
  expect(readFileSync(/are in (\S+)/.exec(text)[1], "utf8").match(/finding/g)).toHaveLength(1999);
});

test("a model that polls is told how to get the result, and a shared label means the live run", async ({
  world,
}) => {
  world.child = ({ last }) => (last.text === "quick" ? "done" : never);
  const pi = await world.local();
  const start = (task) =>
    pi.delegate({ agent: "planner", task, label: "build", background: task !== "quick" });
  await start("slow");
  await start("quick");
  for (const action of ["list", "info", "log"])
    expect((await pi.control(action, "build")).text).toContain("wait action");
  await start("slow");
  expect((await pi.control("kill", "build")).text).toBe(
    '"build" is the label of planner-1, planner-3. Which one?',
  );
  await pi.control("kill", "planner-3");
  expect((await pi.control("kill", "build")).results).toMatchObject([
    { id: "planner-1", status: "killed" },
  ]);
});

test("a shared label means the run that asks, rather than a later one that has ended", async ({
  world,
}) => {
  world.child = ({ last }) =>
    last.text === "ask" ? tool("ask_parent", { question: "Which?" }) : "done";
  const pi = await world.local();
  for (const task of ["ask", "quick"]) await pi.delegate({ agent: "planner", task, label: "plan" });
  expect((await pi.control("send", "plan", "The first.")).results).toMatchObject([
    { id: "planner-1", status: "completed" },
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
