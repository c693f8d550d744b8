import { bash, expect, gate, steps, test, until } from "../harness.ts";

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

test("a run that fails has the answer of its last attempt, and not of each", async ({ world }) => {
  world.child = steps(`1. ${REPORT}`, `2. ${REPORT}`, `3. ${REPORT}`);
  const pi = await world.local();
  const { results } = await pi.delegate({ agent: "worker", task: "go", verify: "false" });
  expect(results).toMatchObject([{ status: "failed", output: `3. ${REPORT}` }]);
});
