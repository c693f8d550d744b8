import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  expect,
  filesBelow,
  gate,
  never,
  statuses,
  test,
  timesSeen,
  tool,
  until,
} from "../harness.ts";

const scout = { agent: "scout", task: "go" };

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

const planner = { agent: "planner", task: "the task" };

test("a result waits for the branch that asked, and the user is told", async ({ world }) => {
  world.settings({ deliveryDebounceMs: 0 });
  const answer = gate();
  world.child = () => answer;
  const tree = `const marks = {};
  pi.registerCommand("mark", { handler: async (name, ctx) => { marks[name] = ctx.sessionManager.getLeafId(); } });
  pi.registerCommand("to", { handler: (name, ctx) => ctx.navigateTree(marks[name]) });`;
  const pi = await world.local({ args: ["-e", world.extension("tree", tree)] });
  await pi.prompt("hello");
  await pi.command("/mark before");
  await pi.delegate({ ...planner, background: true });
  await pi.command("/mark after");
  await pi.command("/to before");
  answer.open("FOUND");

  await until(() => pi.notices().join().includes("planner-1 waits for the branch that asked"));
  await pi.prompt("something else");
  expect(pi.pushes()).toEqual([]);
  await pi.command("/to after");
  expect(statuses(await until(() => pi.pushes()[0]))).toEqual(["completed"]);
});
