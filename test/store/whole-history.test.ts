// History is whole, or the user is told.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { bash, expect, gate, never, statuses, steps, tasks, test, until } from "../harness.ts";

const planner = { agent: "planner", task: "the task" };
const texts = ({ messages }) => messages.map(({ text }) => text);
const resume = (world) => world.start({ session: true, args: ["-c"] });

/** While the file `full` exists, a write to a transcript gets half way and fails. */
const fillingDisk = (world) =>
  world.extension(
    "disk",
    `const real = process.getBuiltinModule("node:fs");
    const append = real.appendFileSync;
    real.appendFileSync = (path, text, options) => {
      if (!String(path).endsWith("transcript.jsonl") || !real.existsSync("full")) return append(path, text, options);
      append(path, text.slice(0, 20), options);
      throw Object.assign(new Error("no space"), { code: "ENOSPC" });
    };
    process.getBuiltinModule("node:module").syncBuiltinESMExports();`,
  );

test("after a full disk, a follow-up has all that memory holds, and is refused once that is gone", async ({
  world,
}) => {
  world.write("full", "");
  world.child = (request) =>
    request.messages[0].text === "frees" ? steps(bash("rm full"))(request) : "answer";
  const pi = await world.start({ session: true, args: ["-e", fillingDisk(world)] });
  expect((await pi.delegate(planner)).text).toContain("could not be saved to disk (ENOSPC)");
  await pi.control("send", "planner-1", "more");
  expect(texts(world.childRequests.at(-1))).toEqual(["the task", "answer", "more"]);
  await pi.delegate({ agent: "worker", task: "frees" });
  await pi.quit();

  const again = await resume(world);
  expect(await again.control("send", "planner-1", "more")).toMatchObject({
    isError: true,
    text: expect.stringContaining("never saved"),
  });
  await again.control("send", "worker-1", "more");
  expect(world.childRequests.at(-1).messages.map(({ role }) => role)).toEqual([
    "user",
    "assistant",
    "tool",
    "assistant",
    "user",
  ]);
});

test("two pi processes that follow up one run both get their answer", async ({ world }) => {
  const slow = gate();
  world.child = ({ last }) => (last.text === "from one" ? slow : `heard ${last.text}`);
  const one = await world.start({ session: true });
  await one.delegate(planner);
  const two = await resume(world);
  const first = one.control("send", "planner-1", "from one");
  await until(() => world.childRequests.length === 2);
  const second = two.control("send", "planner-1", "from two");
  await until(async () => (await two.command("/subagents list")).includes("running"));
  slow.open("heard one");

  expect((await first).results).toMatchObject([{ round: 2, output: "heard one" }]);
  expect((await second).results).toMatchObject([{ round: 3, output: "heard from two" }]);
  expect(texts(world.childRequests.at(-1)).slice(2)).toEqual(["from one", "heard one", "from two"]);
});

test("after a clone, the runs that the history names still work, and a stopped one says so", async ({
  world,
}) => {
  world.child = ({ last }) => (last.text === "slow" ? never : `heard ${last.text}`);
  const pi = await world.start({ session: true });
  const [{ transcriptPath }] = (await pi.delegate(planner)).results;
  await pi.delegate({ ...planner, task: "slow", background: true });
  await pi.command("/subagents run planner slow");
  await pi.request("clone");
  await pi.prompt("any news?");

  expect(
    pi.pushes().flatMap(({ results }) => results.map(({ id, status }) => `${id} ${status}`)),
  ).toEqual(["planner-2 killed", "planner-3 killed"]);
  const { results } = await pi.control("send", "planner-1", "more");
  expect(texts(world.childRequests.at(-1))).toEqual(["the task", "heard the task", "more"]);
  expect([
    results[0].transcriptPath === transcriptPath,
    existsSync(join(transcriptPath, "../record-2.json")),
  ]).toEqual([false, false]);
  expect((await pi.control("wait", "planner-2")).text).toContain("left this session");
});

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

test.for(["quit", "crash"])(
  "a run that was the session's first act is reached after a %s",
  async (how, { world }) => {
    world.child = () => never;
    const pi = await world.start({ session: true });
    await pi.command("/subagents run planner go");
    await until(() => world.childRequests.length === 1);
    await pi[how]();

    const again = await resume(world);
    await again.prompt("any news?");
    expect(again.pushes().map(statuses)).toEqual([[how === "quit" ? "killed" : "lost"]]);
  },
);

test("a step that a chain skipped is not continued without its input", async ({ world }) => {
  world.child = () => ({ status: 400, text: "no" });
  const pi = await world.local();
  await pi.delegate({ chain: true, tasks: tasks("planner", "a", "use {previous}", "plain") });
  for (const id of ["planner-2", "planner-3"]) {
    expect(await pi.control("send", id, "go on")).toMatchObject({
      isError: true,
      text: expect.stringContaining("never got the answer before it"),
    });
  }
  expect(world.childRequests).toHaveLength(1);
});
