import { bash, expect, expectNoChildren, statuses, steps, test } from "../harness.ts";

const scout = { agent: "scout", task: "go" };

test("a child that has answered is reaped even if it will not exit", async ({ world }) => {
  world.settings({
    extensions: [world.extension("clingy", 'pi.on("session_shutdown", () => { for (;;); });')],
  });
  expect(statuses(await (await world.start()).delegate(scout))).toEqual(["completed"]);
  await expectNoChildren(world);
});

test("a child that never starts fails by a deadline", async ({ world }) => {
  world.settings({
    startTimeoutMs: 1500,
    extensions: [world.extension("stuck", "await new Promise(() => setInterval(() => {}, 1000));")],
  });
  const outcome = await (await world.start()).delegate({ ...scout, timeoutMs: 0 });
  expect(statuses(outcome)).toEqual(["failed"]);
  expect(outcome.text).toMatch(/did not start within 2s \(startTimeoutMs\)/);
  await expectNoChildren(world);
});

test("an answer that fills the context is handed over without a compaction", async ({ world }) => {
  world.piSettings({ compaction: { keepRecentTokens: 1 } });
  world.child = steps(bash("true"), { text: "the answer", inputTokens: 49_999_000 });
  const { results } = await (await world.local()).delegate(scout);
  expect(results).toMatchObject([{ status: "completed", output: "the answer" }]);
  expect(world.requests).toHaveLength(4);
});
