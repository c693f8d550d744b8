// A job that pauses, and the sessions that go on with it.
import { calling, expect, filesBelow, gate, never, statuses, test, until } from "../harness.ts";

const items = (amount) => Array.from({ length: amount }, (_, index) => `f${index + 1}`);
const each = (amount, more) => ({ agent: "planner", task: "{item}", each: items(amount), ...more });
const asked = (world) => world.childRequests.map(({ messages }) => messages[0].text);
const resume = (pi, more) => pi.call("subagents", { action: "resume", target: "job-1", ...more });

test("a pilot, failures in a row and a budget each stop a job, and no resume pays twice", async ({
  world,
}) => {
  world.settings({ maxParallel: 1 });
  world.child = ({ messages, body }) =>
    /f[34]/.test(messages[0].text) && body.model === "main" ? { status: 400, text: "no" } : "fine";
  const pi = await world.local({ session: true });

  const pilot = await pi.delegate(each(7, { pilot: 2, maxFailures: 2, maxCostUsd: 0.09 }));
  expect(pilot).toMatchObject({ isError: false, job: { state: "paused", counts: { queued: 5 } } });
  expect(pilot.results.map(({ label }) => label)).toEqual(items(7));
  expect(pilot.job.reason).toMatch(/pilot of 2 tasks.*5 tasks left would cost about \$0\.10/);
  pi.confirms = true;
  expect(await pi.command("/subagents prune 0")).toContain("No stored run");

  const failing = await resume(pi);
  expect(statuses(failing).join()).toBe("completed,completed,failed,failed,queued,queued,queued");
  expect(failing.job.reason).toContain("2 failures in a row");

  const spent = await resume(pi, { model: "scripted/other" });
  expect(statuses(spent).slice(2).join()).toBe("completed,completed,completed,killed,killed");
  expect((await resume(pi)).text).toContain("has spent $0.10");
  expect((await resume(pi, { maxCostUsd: 1 })).job).toMatchObject({ counts: { completed: 7 } });
  expect(asked(world).join()).toBe("f1,f2,f3,f4,f3,f4,f5,f6,f7");
  expect(world.childRequests.at(-1).body.model).toBe("other");
  expect((await resume(pi)).text).toContain("nothing to resume");
});

test("a resume of failures that pauses again is paused, and keeps their causes", async ({
  world,
}) => {
  world.settings({ maxParallel: 1 });
  world.child = () => ({ status: 400, text: "no" });
  const pi = await world.local();
  expect((await pi.delegate(each(2, { maxFailures: 1 }))).job.counts).toMatchObject({ queued: 1 });
  await pi.control("send", "planner-2", "try");
  const { job, results } = await resume(pi);
  expect([job.state, job.counts.failed]).toEqual(["paused", 2]);
  expect(results.map(({ round }) => round)).toEqual([2, 1]);
});

test("one pi runs a job at a time, and after a crash another session goes on with it", async ({
  world,
}) => {
  world.settings({ maxParallel: 1 });
  world.child = ({ last }) => (last.text === "f2" ? never : `about ${last.text}`);
  const first = await world.start({ session: true });
  await first.delegate(each(3, { background: true, label: "sweep" }));
  await until(() => world.childRequests.length === 2);

  const second = await world.local({ session: true });
  await second.delegate({ agent: "planner", task: "own" });
  for (const action of ["resume", "kill", "wait"])
    expect((await second.control(action, "sweep")).text).toContain(
      `process id ${first.process.pid}`,
    );
  expect((await second.control("info", "job-1")).text).toContain(
    "1 completed, 1 running, 1 queued",
  );

  await first.crash();
  world.requests = [];
  const { results, job } = await resume(second, { background: false });
  // The first run's id is taken in this session.
  expect(results.map(({ id, round }) => `${id}.${round}`)).toEqual([
    "planner-4.1",
    "planner-2.2",
    "planner-3.1",
  ]);
  expect([job.counts.completed, asked(world)]).toEqual([3, ["f2", "f3"]]);
  expect((await second.control("log", "planner-1")).text).toContain("about own");
  expect(second.pushes()).toEqual([]);
  expect((await second.control("send", "planner-4", "more")).results).toMatchObject([{ round: 2 }]);
  await until(() => second.pushes()[0]);
  expect(await second.command("/subagents cost")).toContain("so far: $0.10");
});

test("a quit pauses a job, the next session names it, and kill ends it", async ({ world }) => {
  world.settings({ maxParallel: 1 });
  world.child = () => never;
  const first = await world.local({ session: true });
  await first.delegate(each(3, { background: true }));
  await until(() => world.childRequests.length === 1);
  await first.quit();

  const second = await world.local({ session: true });
  expect(await until(() => second.notices().join())).toContain(
    "job-1 paused: 1 killed, 2 queued. To go on: /subagents resume job-1",
  );
  expect((await second.control("kill", "job-1")).job).toMatchObject({
    state: "done",
    counts: { killed: 3 },
  });
  await second.quit();
  expect((await world.local({ session: true })).notices()).toEqual([]);
  expect(world.childRequests).toHaveLength(1);
});

test("a quit during a blocking job has it named too, unlike an Esc that the user went on from", async ({
  world,
}) => {
  world.settings({ maxParallel: 1 });
  world.child = () => never;
  const first = await world.local({ session: true });
  const finish = await first.begin(calling(["subagent", each(2)]));
  await until(() => world.childRequests.length === 1);
  await first.request("abort");
  await finish();
  await first.begin(calling(["subagent", each(3)]));
  await until(() => world.childRequests.length === 2);
  await first.quit();

  const second = await world.local({ session: true });
  expect(await until(() => second.notices().join())).toBe(
    "Unfinished subagent jobs:\njob-2 done: 3 killed. To go on: /subagents resume job-2",
  );
});

test("no resume is promised for a job that ends with its session", async ({ world }) => {
  world.child = () => never;
  const pi = await world.local();
  await pi.delegate(each(2, { background: true }));
  await pi.request("new_session");
  expect(pi.notices()).toEqual(["Stopped 2 subagent runs: job-1."]);
});

test("with cleanup: delete, a resume still knows what completed, and the job goes with its last run", async ({
  world,
}) => {
  const pi = await world.local({ session: true });
  await pi.delegate(each(3, { pilot: 1, cleanup: "delete" }));
  const stored = () => filesBelow(world.configDir).filter((file) => /record-|job\.json/.test(file));
  expect(stored()).toHaveLength(1);
  await pi.quit();

  expect((await resume(await world.local({ session: true }))).job.counts.completed).toBe(3);
  expect([asked(world).sort(), stored()]).toEqual([items(3), []]);
});

test("a large job in the background wakes the main agent once, with under 4 KB", async ({
  world,
}) => {
  world.settings({ deliveryDebounceMs: 0, maxChildren: 12 });
  const all = gate();
  world.child = ({ last }) => all.then(() => `${last.text} `.repeat(600));
  const pi = await world.local();
  const tasks = items(9).map((task) => ({ agent: "planner", task }));
  expect((await pi.delegate({ tasks, background: true })).text).toContain("job-1, with 9 tasks");
  all.open();
  const { text, results, job } = await until(() => pi.pushes()[0]);
  await pi.idle();
  expect([results.length, job.state, pi.pushes().length]).toEqual([9, "done", 1]);
  expect(Buffer.byteLength(text)).toBeLessThan(4000);

  const paused = await pi.delegate({
    agent: "planner",
    task: "{item}",
    eachFrom: "seq 10000",
    pilot: 1,
  });
  expect([paused.job.counts.queued, paused.results.at(-1).label]).toEqual([9999, "10000"]);
  expect(Buffer.byteLength((await pi.control("info", "job-2")).text)).toBeLessThan(4000);
});
