import { vi } from "vitest";
import {
  bash,
  calling,
  clockHand,
  expect,
  expectNoChildren,
  gate,
  LONG_TIMEOUT_MS,
  never,
  statuses,
  steps,
  tasks,
  test,
  timesSeen,
  tool,
  until,
} from "../harness.ts";
import { outcomes } from "../rig/rpc.ts";

const inBackground = (...texts) => ({ tasks: tasks("scout", ...texts), background: true });
const pushedIds = (pi) => pi.pushes().map(({ results }) => results.map(({ id }) => id).sort());
const ended = (pi, amount) =>
  until(async () => (await pi.command("/subagents list")).match(/ completed /g)?.length === amount);

/** Children wait for the returned gate. The prompt "busy" keeps the parent in a model call until `free` opens. */
function choreograph(world) {
  const [answer, free] = [gate(), gate()];
  const obedient = world.parent;
  world.child = ({ last }) => answer.then(() => `FOUND-${last.text}`);
  world.parent = (request) =>
    request.last.text === "busy"
      ? { text: "working", holdText: free, ...bash("true") }
      : obedient(request);
  return { answer, free };
}

async function keepBusy(world, pi) {
  const finish = await pi.begin("busy");
  await until(() => world.parentRequests.at(-1).last.text === "busy");
  return finish;
}

test("the call returns ids at once, and endings of every kind wake the parent once", async ({
  world,
}) => {
  const { answer, free } = choreograph(world);
  world.child = ({ last }) =>
    answer.then(
      () =>
        ({ good: "FOUND-it", bad: { status: 400, text: "refused" }, quiet: "ANNOUNCE_SKIP" })[
          last.text
        ] ?? never,
    );
  const pi = await world.start({ args: ["-e", clockHand(world)] });
  const started = await pi.delegate({
    background: true,
    tasks: [
      ...tasks("scout", "good", "bad", "quiet"),
      { agent: "scout", task: "slow", timeoutMs: LONG_TIMEOUT_MS },
    ],
  });
  expect(started.text).toMatch(/scout-1, scout-2, scout-3, scout-4.*Do not poll/);
  const finish = await keepBusy(world, pi);
  await until(() => world.childRequests.length === 4);
  answer.open();
  await pi.command("/time-up");
  await until(async () => !/running|queued/.test(await pi.command("/subagents list")));
  expect(pi.pushes()).toEqual([]);
  free.open();
  await finish();

  await until(() => world.parentRequests.at(-1).last.text.includes("FOUND-it"));
  await pi.idle();
  await pi.prompt("anything else?");
  expect(pi.pushes().map(statuses)).toEqual([["completed", "failed", "timed_out"]]);
  expect(pi.pushes()[0].text).toMatch(
    /\[scout-1\] completed · scripted\/main.*\[scout-2\] failed.*refused.*\[scout-4\] timed_out/s,
  );
  expect([timesSeen(world, "FOUND-it"), timesSeen(world, "ANNOUNCE_SKIP")]).toEqual([1, 0]);
  expect(await pi.command("/subagents info scout-3")).toContain("Result: recorded, not pushed");
  const { tokens } = await pi.request("get_session_stats");
  expect(tokens.total).toBe((world.parentRequests.length + 2) * 1100);
});

test("the debounce gathers endings, and past the cap they shrink to headers", async ({ world }) => {
  world.settings({ deliveryDebounceMs: 2000, deliveryCap: 2 });
  const { answer } = choreograph(world);
  const pi = await world.local();
  await pi.delegate(inBackground("a", "b", "c"));
  await until(() => world.childRequests.length === 3);
  answer.open();
  const [{ text }] = await until(() => pi.pushes().length > 0 && pi.pushes());
  expect(pushedIds(pi)).toEqual([["scout-1", "scout-2", "scout-3"]]);
  expect(text).toMatch(
    /FOUND-a.*FOUND-b\n\n\[scout-3\] completed [^\n]*\n\[Cut\. The whole answer/s,
  );
});

test("a result that wait took does not use up the debounce of later ones", async ({
  world,
  onTestFinished,
}) => {
  world.settings({ deliveryDebounceMs: 2000 });
  const pi = await world.local();
  const obedient = world.parent;
  world.parent = (request) =>
    request.last.text.includes("background: scout-1")
      ? ended(pi, 1).then(() => tool("subagents", { action: "wait", target: "scout-1" }))
      : obedient(request);
  await pi.delegate(inBackground("a"));

  const { now } = Date;
  const later = vi.spyOn(Date, "now").mockImplementation(() => now() + 60_000);
  onTestFinished(() => later.mockRestore());
  const last = gate();
  world.child = (request) => (request.last.text === "c" ? last.then(() => "C") : "B");
  await pi.delegate(inBackground("b", "c"));
  await ended(pi, 2);
  last.open();
  await until(() => pi.pushes().length > 0);
  expect(pushedIds(pi)).toEqual([["scout-2", "scout-3"]]);
});

test("followup gives each result a turn of its own", async ({ world }) => {
  world.settings({ delivery: "followup", deliveryDebounceMs: 0 });
  const { answer, free } = choreograph(world);
  const pi = await world.local();
  await pi.delegate(inBackground("a", "b"));
  await keepBusy(world, pi);
  answer.open();
  await ended(pi, 2);
  free.open();
  await until(() => world.parentRequests.at(-1).last.text.includes("FOUND-b"));
  expect(pushedIds(pi)).toEqual([["scout-1"], ["scout-2"]]);
  expect(world.parentRequests.at(-2).last.text).toContain("FOUND-a");
});

test("steer lands before the parent's next model call", async ({ world }) => {
  world.settings({ delivery: "steer" });
  const { answer, free } = choreograph(world);
  const pi = await world.local();
  await pi.delegate(inBackground("a"));
  const finish = await keepBusy(world, pi);
  answer.open();
  await ended(pi, 1);
  const before = world.parentRequests.length;
  free.open();
  await finish();
  expect(world.parentRequests[before].messages.slice(-2)).toMatchObject([
    { role: "tool" },
    { text: expect.stringContaining("FOUND-a") },
  ]);
  await pi.prompt("more?");
  expect(timesSeen(world, "FOUND-a")).toBe(1);
});

test("interrupt stops the parent's turn", async ({ world }) => {
  world.settings({ delivery: "interrupt" });
  const { answer } = choreograph(world);
  const pi = await world.local();
  await pi.delegate(inBackground("a"));
  await keepBusy(world, pi);
  answer.open();
  await until(() => world.parentRequests.at(-1).last.text.includes("FOUND-a"));
  expect(pushedIds(pi)).toEqual([["scout-1"]]);
});

test.for(["backlog", "collect", "steer", "followup"])(
  "with %s, a held result comes with the next prompt and wakes nobody",
  async (delivery, { world }) => {
    world.settings({ delivery, deliveryDebounceMs: 0 });
    const { answer } = choreograph(world);
    const pi = await world.local();
    await pi.delegate(inBackground("a"));
    if (delivery !== "backlog") await keepBusy(world, pi);
    answer.open();
    await ended(pi, 1);
    if (delivery !== "backlog") await pi.request("abort");
    const before = world.parentRequests.length;
    await until(() =>
      pi.events.some(
        ({ statusText }) => statusText === "1 subagent result kept for your next prompt",
      ),
    );
    await pi.prompt("back again");
    expect(world.parentRequests.slice(before).map(({ messages }) => messages.at(-2).text)).toEqual([
      "back again",
    ]);
    await pi.prompt("and again");
    expect(timesSeen(world, "FOUND-a")).toBe(1);
  },
);

test("an abort stops blocking runs and waits, and leaves background runs", async ({ world }) => {
  const { answer } = choreograph(world);
  const pi = await world.local();
  await pi.delegate(inBackground("a"));
  const finish = await pi.begin(
    calling(
      ["subagent", { agent: "planner", task: "b" }],
      ["subagents", { action: "wait", target: "scout-1" }],
    ),
  );
  await until(() => world.childRequests.length === 2);
  await pi.request("abort");
  await finish();
  expect(await pi.command("/subagents list")).toMatch(
    /1\. scout-1 running.*\n2\. planner-1 killed/,
  );
  answer.open();
  await ended(pi, 1);
  await pi.prompt("well?");
  expect(pushedIds(pi)).toEqual([["scout-1"]]);
});

test("wait takes the place of the push", async ({ world }) => {
  world.settings({ deliveryDebounceMs: 0, delivery: "steer" });
  const { answer } = choreograph(world);
  const pi = await world.local();
  await pi.delegate(inBackground("a", "b"));
  const finish = await pi.begin(calling(["subagents", { action: "wait", target: "all" }]));
  await until(() =>
    pi.events.some(({ toolName, partialResult }) => toolName === "subagents" && partialResult),
  );
  answer.open();
  expect((await finish())[0].text).toMatch(/FOUND-a.*FOUND-b/s);
  await pi.prompt("more?");
  expect([timesSeen(world, "FOUND-a"), pi.pushes()]).toEqual([1, []]);
  expect((await pi.control("wait", "all")).text).toBe("No run is live, and no result is waiting.");
});

test.for([["-p"], ["--mode", "json"]])(
  "pi %s waits for background runs, answers and exits",
  async (mode, { world }) => {
    world.settings({ delivery: "backlog" });
    world.parent = ({ last }) =>
      last.text === "go"
        ? tool("subagent", inBackground("a"))
        : last.role === "tool"
          ? "started"
          : `heard ${last.text.split("\n").at(-1)}`;
    const { stdout, exitCode } = await world.run({ args: [...mode, "go"] });
    expect(exitCode).toBe(0);
    expect(stdout).toContain("heard answer to: a");
    expect(world.parentRequests).toHaveLength(3);
    if (mode[0] !== "-p")
      expect(
        outcomes(
          stdout.split("\n").map((line) => JSON.parse(line)),
          "custom",
        ),
      ).toHaveLength(1);
    expect(world.children()).toEqual([]);
  },
);

test("SIGTERM ends a pi -p that is waiting for background runs", async ({ world }) => {
  world.child = () => never;
  const pi = world.run({ args: ["-p", calling(["subagent", inBackground("a")])] });
  await until(() => world.childRequests.length === 1 && world.parentRequests.length === 2);
  pi.kill("SIGTERM");
  expect((await pi).signal).not.toBe("SIGKILL");
  await expectNoChildren(world);
});

test("backgroundTools holds, also for a call that is detached", async ({ world }) => {
  world.settings({ backgroundTools: ["read", "Grep"] });
  const pi = await world.local();
  await pi.delegate({ agent: "worker", task: "a", background: true });
  await until(() => pi.pushes().length === 1);
  expect(world.childRequests[0].tools.sort()).toEqual(["grep", "read"]);
  await pi.idle();

  const detached = gate();
  world.child = steps({ holdText: detached, ...bash("echo ran") });
  const finish = await pi.begin(calling(["subagent", { agent: "worker", task: "b" }]));
  await until(() => world.childRequests.length === 2);
  expect(await pi.command("/subagents detach")).toBe("Moved to the background.");
  expect((await finish())[0].text).toContain("Running in the background: worker-2");
  detached.open();
  await until(() => pi.pushes().length === 2);
  expect(pi.pushes()[1].text).toContain("tools said: Refused: your role may not use bash");
  expect(world.childRequests).toHaveLength(3);
});

test("autoBackgroundMs moves a long call without restarting it", async ({ world }) => {
  world.settings({ autoBackgroundMs: 300 });
  const { answer } = choreograph(world);
  const pi = await world.local();
  expect((await pi.delegate({ agent: "scout", task: "a" })).text).toContain(
    "Running in the background: scout-1",
  );
  answer.open();
  await until(() => pi.pushes().length === 1);
  expect([pi.pushes()[0].results[0].output, world.childRequests.length]).toEqual(["FOUND-a", 1]);
  expect(await pi.command("/subagents detach")).toMatch(/nothing to move/);
});

test("/subagents run spends no parent turn, and the widget lasts as long as the run", async ({
  world,
}) => {
  const { answer } = choreograph(world);
  const pi = await world.local();
  const widgets = () =>
    pi.events.filter(({ method }) => method === "setWidget").map(({ widgetLines }) => widgetLines);
  expect(await pi.command("/subagents run worker look  around")).toBe(
    "Started worker-1 in the background.",
  );
  await until(
    () =>
      world.childRequests.length === 1 &&
      /worker-1 thinking +[\d.]+s · \$0\.00/.test(widgets().at(-1)[0]),
  );
  expect(world.parentRequests).toEqual([]);
  answer.open();
  await until(() => pi.pushes().length === 1);
  expect([pi.pushes()[0].results[0].output, widgets().at(-1)]).toEqual([
    "FOUND-look  around",
    undefined,
  ]);
  expect((await world.run({ args: ["-p", "/subagents run worker b"] })).stderr).toMatch(
    /\[worker-1\] completed.*\nFOUND-b/s,
  );
});
