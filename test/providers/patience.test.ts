// Runs bear with a provider in trouble. The policy's variations are in pace.unit.test.ts.
import {
  bash,
  clockHand,
  expect,
  LONG_TIMEOUT_MS,
  statuses,
  steps,
  test,
  tool,
  until,
} from "../harness.ts";

const scout = { agent: "scout", task: "go" };
const overItems = (amount, more = {}) => ({
  agent: "scout",
  task: "{item}",
  each: Array.from({ length: amount }, (_, index) => `item ${index + 1}`),
  ...more,
});
/** pi's usual retries, with which a job waits for the whole of `providerDownMs`. */
const USUAL_RETRIES = { retry: { provider: { maxRetries: 0 } } };
const LIMITED = { status: 429, text: "slow down" };

const shows = (pi, text) => until(() => JSON.stringify(pi.events).includes(text));

test("a rate limit fails no run, even a nested one, and the wait shows and counts toward no limit", async ({
  world,
}) => {
  world.settings({ maxDepth: 2, maxTurns: 2 });
  let isLimited = true;
  const lead = steps(tool("subagent", { agent: "scout", task: "leaf" }));
  world.child = (request) => {
    if (request.messages[0].text !== "leaf") return lead(request);
    return isLimited ? { ...LIMITED, headers: { "retry-after-ms": "30" } } : "found";
  };
  const pi = await world.local({ args: ["-e", clockHand(world)] });
  const call = pi.delegate({ agent: "worker", task: "go", timeoutMs: LONG_TIMEOUT_MS });
  await shows(pi, "waits for scripted: rate limit");
  await until(() => world.childRequests.length > 8);
  await pi.command("/time-up");
  isLimited = false;

  expect((await call).results).toMatchObject([
    { status: "completed", children: [{ status: "completed" }] },
  ]);
});

test("a run that waits for a provider can be killed, and one that never gets through fails with the cause", async ({
  world,
}) => {
  world.timings = { ...world.timings, providerDownMs: 1500 };
  world.child = () => ({ ...LIMITED, headers: { "retry-after": "100" } });
  const pi = await world.local();
  await pi.delegate({ ...scout, background: true });
  await until(() => world.childRequests.length === 1);
  await pi.control("kill", "scout-1");
  expect((await pi.control("info", "scout-1")).text).toContain("killed");

  expect((await pi.delegate(scout)).results).toMatchObject([
    { status: "failed", error: expect.stringContaining("slow down") },
  ]);
  expect(world.childRequests).toHaveLength(1);
});

test("a run with a fallback moves on from a rate limit after pi's retries", async ({ world }) => {
  world.child = ({ body }) =>
    body.model === "main" ? { ...LIMITED, headers: { "retry-after": "100" } } : "done";
  const { results } = await (await world.local()).delegate({ ...scout, fallbackModels: ["other"] });
  expect(results).toMatchObject([{ status: "completed", model: "scripted/other" }]);
});

test("an outage fails no task of a job, and repeats no tool", async ({ world }) => {
  world.piSettings(USUAL_RETRIES);
  const troubles = [
    { status: 503, text: "away" },
    { text: "half", brokenBy: "overloaded" },
  ];
  let failed = 0;
  const work = steps(bash("echo once"));
  world.child = (request) =>
    world.childRequests.length > 3 && failed < 40 ? troubles[failed++ % 2] : work(request);
  const { results } = await (await world.local()).delegate(overItems(6));
  expect(failed).toBe(40);
  expect(results.map(({ status, output }) => [status, output.trim()])).toEqual(
    Array(6).fill(["completed", "tools said: once"]),
  );
});

test("a job file of one task is as patient as any job", async ({ world }) => {
  world.piSettings(USUAL_RETRIES);
  world.write("one.json", JSON.stringify(scout));
  world.child = () => (world.childRequests.length > 6 ? "done" : { status: 503, text: "away" });
  expect(statuses(await (await world.local()).delegate({ job: "one.json" }))).toEqual([
    "completed",
  ]);
});

test("a single run fails in an outage after pi's retries", async ({ world }) => {
  world.settings({ waitForProviderMs: 600_000 });
  world.child = () => ({ status: 503, text: "away" });
  expect(statuses(await (await world.local()).delegate(scout))).toEqual(["failed"]);
  expect(world.childRequests).toHaveLength(3);
});

test("with waitForProviderMs, a job goes on by itself once there is credit", async ({ world }) => {
  world.settings({ waitForProviderMs: 600_000, maxParallel: 2 });
  let hasCredit = false;
  world.child = () => (hasCredit ? "done" : { status: 402, text: "pay up" });
  const pi = await world.local();
  const call = pi.delegate(overItems(3));
  await shows(pi, "waits for scripted: out of credit");
  await until(() => world.childRequests.length > 10);
  expect(world.childRequests.map(({ last }) => last.text)).not.toContain("item 3");
  hasCredit = true;
  expect(statuses(await call)).toEqual(Array(3).fill("completed"));
});

test.for([
  [{ status: 503, text: "away" }, "is down"],
  [{ status: 429, text: "insufficient_quota" }, "is out of credit"],
])(
  "after %j a job pauses, and resume takes up the runs that failed",
  async ([trouble, cause], { world }) => {
    world.timings = { ...world.timings, providerDownMs: 500 };
    world.settings({ maxParallel: 2 });
    let isBack = false;
    const work = steps(bash("echo once"));
    world.child = (request) =>
      isBack || request.toolResults.length === 0 ? work(request) : trouble;
    const pi = await world.local();

    const paused = await pi.delegate(overItems(4));
    expect(statuses(paused)).toEqual(["failed", "failed", "queued", "queued"]);
    expect(paused.text).toContain("paused");
    expect(paused.text).toContain(`The provider scripted ${cause}`);

    isBack = true;
    expect(statuses(await pi.control("resume", "job-1"))).toEqual(Array(4).fill("completed"));
    expect(world.childRequests.filter(({ toolResults }) => toolResults.length === 0)).toHaveLength(
      4,
    );
  },
);
