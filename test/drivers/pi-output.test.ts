import { readFileSync } from "node:fs";
import { bash, expect, statuses, steps, tasks, test } from "../harness.ts";

const scout = { agent: "scout", task: "go" };

test("text arrives byte for byte, whatever it looks like", async ({ world }) => {
  world.write("file", "secret");
  const local = await world.local();
  const odd = [
    "--help",
    "@file",
    "/compact now",
    "/pi-delegate-serve",
    "  $(touch pwned) `id`\n\n",
    "!ls",
  ];
  const { results } = await local.delegate({ tasks: tasks("scout", ...odd) });
  expect(results.map(({ output }) => output)).toEqual(odd.map((task) => `answer to: ${task}`));

  const context = "漢字😀\u2028 \r\n".repeat(330_000);
  const answer = "😀漢\u2028\u2029字".repeat(30_000);
  world.child = () => answer;
  const big = await (await world.start()).delegate({ ...scout, context });
  expect(Buffer.byteLength(context)).toBeGreaterThan(5e6);
  expect(world.childRequests.at(-1).last.text === `<context>\n${context}\n</context>\n\ngo`).toBe(
    true,
  );
  expect(big.results[0].output === answer).toBe(true);
  expect(big.text).not.toContain("\ufffd");
});

test("an answer past the line limit is a failure, and not the message before it", async ({
  world,
}) => {
  world.child = steps({ text: "earlier", ...bash("true") }, "y".repeat(17 * 2 ** 20));
  const outcome = await (await world.local()).delegate(scout);
  expect(statuses(outcome)).toEqual(["failed"]);
  expect(outcome.text).toContain("limit of 16 MB");
});

test("stray stdout and a 60 MB line neither fail the run nor swell the parent", async ({
  world,
}) => {
  const noisy = `const put = (text) => { const bytes = Buffer.from(text); for (let at = 0; at < bytes.length; ) { try { at += fs.writeSync(1, bytes, at); } catch {} } };
  pi.on("agent_start", () => put('hello\\nnull\\n42\\n{"type":"message_end"}\\n{"type":"message_end","message":{"role":"assistant"}}\\n{broken\\n'));
  pi.on("message_end", () => put("no line break"));
  pi.on("agent_end", () => put('{"type":"agent_end","messages":"' + "x".repeat(60e6) + '"}\\n'));`;
  world.roles([{ name: "noisy", extensions: [world.extension("noisy", noisy)] }]);
  const pi = await world.start();
  const peakMb = () =>
    Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pi.process.pid}/status`, "utf8"))[1]) / 1024;
  await pi.delegate(scout);
  const before = peakMb();
  expect((await pi.delegate({ agent: "noisy", task: "go" })).results).toMatchObject([
    { status: "completed", output: "answer to: go" },
  ]);
  expect(peakMb() - before).toBeLessThan(50);
});
