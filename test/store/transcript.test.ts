import { bash, expect, gate, steps, test, until } from "../harness.ts";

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
