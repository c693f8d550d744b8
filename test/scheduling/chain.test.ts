import { expect, statuses, tasks, test, until } from "../harness.ts";

test("a chain passes each whole answer on, literally", async ({ world }) => {
  const long = `$& $1 {previous} ${"x".repeat(80_000)}`;
  world.child = ({ last }) => (last.text === "first" ? long : `step ${world.childRequests.length}`);
  const outcome = await (await world.local()).delegate({
    chain: true,
    tasks: tasks("scout", "first", "<{previous}|{previous}>", "last"),
  });
  expect(outcome).toMatchObject({
    isError: false,
    results: [{ output: long }, { output: "step 2" }, { output: "step 3" }],
  });
  expect(world.childRequests.map(({ last }) => last.text)).toEqual([
    "first",
    `<${long}|${long}>`,
    "<context>\nstep 2\n</context>\n\nlast",
  ]);
});

test.for([false, true])(
  "a failure stops a chain and names what was skipped (background: %s)",
  async (background, { world }) => {
    world.settings({ deliveryDebounceMs: 0 });
    world.child = ({ last }) => (last.text === "first" ? "fine" : { status: 400, text: "broke" });
    const pi = await world.local();
    const returned = await pi.delegate({
      chain: true,
      background,
      tasks: [...tasks("scout", "first", "second"), ...tasks("worker", "third", "fourth")],
    });
    const outcome = background ? await until(() => pi.pushes()[0]) : returned;
    expect([returned.isError, statuses(outcome)]).toEqual([!background, ["completed", "failed"]]);
    expect(outcome.text).toMatch(/fine.*broke.*Skipped: step 3 \(worker-1\), step 4 \(worker-2\)/s);
    await pi.idle();
    await pi.prompt("more?");
    expect([world.childRequests.length, pi.pushes().length]).toEqual([2, Number(background)]);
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
