// Many runs in one call.
import { readFileSync } from "node:fs";
import { bash, expect, gate, statuses, tasks, test, until } from "../harness.ts";

const items = (amount) => Array.from({ length: amount }, (_, index) => `file-${index + 1}`);

test("each runs one task for every item, and the result opens with what matters", async ({
  world,
}) => {
  world.settings({ maxParallel: 6 });
  const full = gate();
  world.child = ({ last }) =>
    full.then(() =>
      /-(7|31) /.test(last.text) ? { status: 400, text: "no" } : `about ${last.text}`,
    );
  const pi = await world.local();
  const delegated = pi.delegate({ agent: "planner", task: "{item} $&", each: items(40) });
  const progress = await until(
    () => pi.events.findLast((event) => event.partialResult)?.partialResult.details,
  );
  expect([progress.tally, progress.results.length]).toEqual([{ running: 6, queued: 34 }, 6]);
  full.open();

  const { text, results } = await delegated;
  expect(results.map(({ label }) => label)).toEqual(items(40));
  expect(text).toMatch(
    /^40 runs: 38 completed, 2 failed\.\nfailed: planner-7, planner-31\nAll answers, whole, are in /,
  );
  expect(readFileSync(/are in (\S+)/.exec(text)[1], "utf8")).toMatch(
    /\[planner-40\] completed.* · file-40\nabout file-40 \$&$/,
  );
});

test("without {item}, the item joins the context, and a background fan-out arrives whole", async ({
  world,
}) => {
  world.settings({ deliveryDebounceMs: 0, maxParallel: 1 });
  const pi = await world.local();
  await pi.delegate({
    agent: "planner",
    task: "sum up",
    context: "shared",
    each: ["a", 2],
    background: true,
  });
  expect(statuses(await until(() => pi.pushes()[0]))).toEqual(["completed", "completed"]);
  expect(world.childRequests.map(({ last }) => last.text)).toEqual(
    ["a", "2"].map((item) => `<context>\nshared\n\n${item}\n</context>\n\nsum up`),
  );
});

test("forty calls from one script wait their turn", async ({ world }) => {
  const code = `const all = await Promise.all(${JSON.stringify(items(40))}.map((task) => tools.subagent({ agent: "planner", task })));
  return all.filter(({ results }) => results[0].status === "completed").length + " completed";`;
  expect(
    (await (await world.local({ args: ["--tools", "+codemode"] })).call("codemode", { code })).text,
  ).toContain("40 completed");
});

test("when the call's budget is spent, running runs stop and the rest do not start", async ({
  world,
}) => {
  world.settings({ maxParallel: 2 });
  world.child = ({ messages }) =>
    messages[0].text === "endless"
      ? bash("sleep 600")
      : until(() => world.childRequests.length > 1).then(() => "done");
  const outcome = await (await world.local()).delegate({
    tasks: tasks("worker", "endless", "a", "b", "c", "d"),
    maxCostUsd: 0.05,
  });
  expect(statuses(outcome)).toEqual(["killed", "completed", "completed", "killed", "killed"]);
  expect(outcome.results[4].error).toContain(
    "the call's budget of $0.05 (maxCostUsd) is used up, at $0.06",
  );
  expect(world.childRequests).toHaveLength(3);
});

test("calls at odds with themselves, or with a restriction that is no parameter, are refused at once", async ({
  world,
}) => {
  const pi = await world.local();
  const one = { agent: "scout", task: "go" };
  const refusals = [
    [{ ...one, each: items(1001) }, "1001 items are over the limit of 1000"],
    [{ tasks: tasks("scout", ...items(1001)) }, "1001 tasks are over the limit of 1000"],
    [{ ...one, each: ["a", " "] }, "Item 2 of each is empty"],
    [{ tasks: [one], each: ["a"] }, "each and tasks do not go together"],
    [{ tasks: [one, one], race: true, chain: true }, "race and chain do not go together"],
    [{ ...one, task: `{item}${"x".repeat(20_000)}`, each: items(1000) }, "over the limit of 16 MB"],
    [{ ...one, maxCostUsd: -1 }, "maxCostUsd must be"],
    [{ ...one, readOnly: true }, '"readOnly" is no parameter'],
    [{ tasks: [{ ...one, tools: ["read"] }] }, '"tools" is no parameter'],
    [{ ...one, allowWrites: false }, '"allowWrites" is no parameter'],
    [{ ...one, network: false }, '"network" is no parameter'],
    [{ ...one, maxCost: 1 }, '"maxCost" is no parameter'],
    [{ ...one, isolate: true }, '"isolate" is no parameter'],
    [{ ...one, max_cost_usd: -1 }, "maxCostUsd must be"],
    [{ ...one, isolated: true }, "cannot run with isolation"],
    [{ ...one, isolation: "none", worktree: true }, "cannot run with isolation"],
  ];
  for (const [request, cause] of refusals) {
    expect(await pi.delegate(request)).toMatchObject({
      isError: true,
      text: expect.stringContaining(cause),
    });
  }
  expect((await pi.call("subagents", one)).text).toContain("call the subagent tool");
  expect(world.childRequests).toEqual([]);
});

test("the names that models bring from other agents work", async ({ world }) => {
  const pi = await world.local();
  const { results } = await pi.delegate({
    tasks: [{ subagent_type: "planner", prompt: "go", description: "look" }],
    async: true,
    inherit_context: true,
  });
  expect(results).toMatchObject([{ id: "planner-1", label: "look", notes: [] }]);
  await until(() => pi.pushes()[0]);
  expect(world.childRequests[0].last.text).toContain("forked from the conversation above");
});

test("a parameter works in any case and with any separators, and one that is overruled is named", async ({
  world,
}) => {
  const { results } = await (await world.local()).delegate({
    Agent: "planner",
    task: "go",
    prompt: "the details",
    thinking_level: "high",
    timeout_ms: 60_000,
    readOnly: false,
  });
  expect(results).toMatchObject([
    {
      status: "completed",
      notes: [expect.stringContaining("Ignored unknown parameters: prompt, readOnly.")],
    },
  ]);
  expect(world.childRequests[0].body.reasoning_effort).toBe("high");
});
