// Tasks that come after others.
import { local, read, repository } from "../changes-kit.ts";
import { bash, expect, gate, statuses, test, tool, until } from "../harness.ts";

const task = (label, more = {}) => ({ agent: "planner", label, task: label, ...more });
const nameOf = ({ messages }) => messages[0].text.split("\n").at(-1);

test("a task starts once those before it complete, and a failure holds back only what follows it", async ({
  world,
}) => {
  const joined = gate();
  let isBroken = true;
  world.child = async (request) => {
    const name = nameOf(request);
    if (name === "join") joined.open();
    if (name === "slow") await joined;
    return name === "bad" && isBroken ? { status: 400, text: "broke" } : `${name} says hi`;
  };
  const pi = await world.local({ session: true });
  const tasks = [
    task("join", { after: ["a"], needs: "B" }),
    ...["slow", "a", "b", "bad"].map((label) => task(label)),
    task("next", { dependsOn: ["bad", "a"] }),
    task("last", { after: "next" }),
  ];
  const outcome = await pi.delegate({ label: "feature", tasks });
  expect(statuses(outcome).join()).toBe(
    "completed,completed,completed,completed,failed,killed,killed",
  );
  expect(outcome.job).toMatchObject({ id: "job-1", state: "done", counts: { killed: 2, lost: 0 } });
  expect(outcome.text).toContain(
    "Skipped, as they come after it: next (planner-6), last (planner-7).",
  );
  expect(world.childRequests.find((request) => nameOf(request) === "join").last.text).toMatch(
    /The answer of a:.*a says hi.*The answer of b:.*b says hi/s,
  );

  isBroken = false;
  world.requests = [];
  const resumed = await pi.control("resume", "feature", "It works now.");
  expect(resumed.job.counts.completed).toBe(7);
  expect(world.childRequests.map(nameOf)).toEqual(["bad", "next", "last"]);
  expect(world.childRequests[0].last.text).toMatch(/did not complete.*broke.*It works now\.$/s);

  for (const [wrong, cause] of [
    [[task("plan"), task("b", { after: "plam" })], "no task has that label (did you mean plan?)"],
    [
      [task("a", { after: "b" }), task("b", { after: "a" })],
      'a cycle, so these could never start: "a", "b"',
    ],
    [[task("a"), task("a"), task("b", { after: "a" })], "several tasks have that label"],
  ]) {
    expect((await pi.delegate({ tasks: wrong })).text).toContain(cause);
  }
  expect(world.childRequests).toHaveLength(3);
});

test("a question comes at once, and its answer frees what waits while the rest still runs", async ({
  world,
}) => {
  repository(world);
  world.settings({ deliveryDebounceMs: 0 });
  const freed = gate();
  world.child = async (request) => {
    const name = nameOf(request);
    if (name === "slow") return freed.then(() => "done");
    if (request.last.role === "tool") return request.last.text;
    if (name === "later") return freed.open() ?? bash("cat made");
    return request.last.text === "asker"
      ? tool("ask_parent", { question: "How?" })
      : bash("echo kept >made");
  };
  const pi = await local(world);
  const asker = task("asker", { agent: "worker", isolation: "worktree", apply: false });
  const tasks = [asker, task("slow"), task("later", { agent: "worker", after: ["asker"] })];
  await pi.delegate({ tasks, background: true });
  expect(statuses(await until(() => pi.pushes()[0]))).toEqual(["needs_input"]);
  await pi.idle();
  expect((await pi.control("info", "job-1")).text).toMatch(/later\) queued.*waits for asker/);

  await pi.control("send", "asker", "so");
  const { job, results } = await pi.control("wait", "job-1");
  expect([job.state, results[2].output.trim(), read(world, "made")]).toEqual([
    "done",
    "kept",
    undefined,
  ]);
});
