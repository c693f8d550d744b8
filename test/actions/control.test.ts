import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  gate,
  never,
  statuses,
  steps,
  tasks,
  test,
  until,
} from "../harness.ts";

const texts = ({ messages }) => messages.map(({ text }) => text);

test("send lands before a live run's next model call, and is confirmed only then", async ({
  world,
}) => {
  world.child = steps(bash("until [ -e ../go ]; do sleep 0.05; done"));
  const pi = await world.start();
  await pi.delegate({ agent: "scout", task: "look", label: "Auth Search", background: true });
  await until(async () => (await pi.command("/subagents list")).includes("bash until"));
  expect(await pi.command("/subagents send 1 first thought")).toMatch(/^Waiting for scout-1/);
  const finish = await pi.begin(
    calling(["subagents", { action: "steer", target: "auth-search", message: "/second thought" }]),
  );
  await until(() =>
    pi.events.some(({ toolName, partialResult }) => toolName === "subagents" && partialResult),
  );
  expect(pi.notices()).not.toContain("scout-1 took the message.");
  world.write("../go", "");
  expect((await finish())[0].text).toBe("scout-1 took the message.");
  await until(
    () => world.childRequests.length === 2 && pi.notices().includes("scout-1 took the message."),
  );
  expect(world.childRequests[1].last).toEqual({
    role: "user",
    text: "first thought\n\n/second thought",
  });
});

test("a send that races with the ending becomes a follow-up", async ({ world }) => {
  const [ending, sent] = ["ending", "sent"].map((name) => JSON.stringify(join(world.root, name)));
  const lingers = `pi.on("agent_end", async () => { fs.writeFileSync(${ending}, ""); while (!fs.existsSync(${sent})) await new Promise((go) => setTimeout(go, 20)); });`;
  world.settings({ extensions: [world.extension("lingers", lingers)] });
  const pi = await world.local();
  await pi.command("/subagents run scout first");
  await until(() => existsSync(JSON.parse(ending)));
  await pi.command("/subagents send scout-1 too late");
  world.write(JSON.parse(sent), "");
  const outputs = () => pi.pushes().flatMap(({ results }) => results.map(({ output }) => output));
  await until(() => outputs().length === 2);
  expect(outputs()).toEqual(["answer to: first", "answer to: too late"]);
  expect(world.childRequests.map(texts)).toEqual([
    ["first"],
    ["first", "answer to: first", "too late"],
  ]);
});

test("send to an ended run continues with its whole history, model and role", async ({ world }) => {
  world.child = (request) =>
    request.messages.length === 1 ? bash("echo clue") : `answer to: ${request.last.text.trim()}`;
  const pi = await world.local();
  await pi.delegate({ agent: "scout", task: "one", model: "scripted/other" });
  await pi.control("send", "scout-1", "two");
  const { results } = await pi.control("send", "scout-1", "three");
  expect(results).toMatchObject([
    {
      id: "scout-1",
      round: 3,
      status: "completed",
      output: "answer to: three",
      usage: { totalTokens: 1100 },
    },
  ]);
  const [first, last] = [world.childRequests[0], world.childRequests.at(-1)];
  expect(texts(last)).toEqual([
    "one",
    "",
    "clue\n",
    "answer to: clue",
    "two",
    "answer to: two",
    "three",
  ]);
  expect([last.body.model, last.system, last.tools]).toEqual(["other", first.system, first.tools]);
  expect(pi.pushes()).toEqual([]);
  await expectNoChildren(world);
});

test("list, info and log describe runs, and an unknown target lists the real ones", async ({
  world,
}) => {
  world.child = steps(
    { text: "Checking \x1b]0;owned\x07\x1b[31mnow", ...bash("echo clue") },
    "All done.",
  );
  const pi = await world.local();
  expect((await pi.control("info", "scout-1")).text).toContain("no runs yet");
  const { results } = await pi.delegate({ agent: "scout", task: "look around", label: "tour" });
  expect((await pi.control("list")).text).toMatch(
    /^1\. scout-1 \(tour\) completed · .* · look around$/,
  );
  const info = await pi.command("/subagents info #1");
  expect(info).toMatch(
    /\[scout-1\] completed · scripted\/main.*Started: .*Ended: .*Tokens: 2000 in, 200 out/s,
  );
  expect(info).toContain(`Transcript: ${results[0].transcriptPath}`);

  const log = async (options) =>
    (await pi.command(`/subagents log tour ${options}`)).split("\n").slice(1);
  expect(await log("")).toEqual(["> look around", "Checking now", "All done."]);
  expect(await log("3 tools")).toEqual(["→ bash echo clue", "  clue", "All done."]);
  expect((await pi.control("log", "tour")).text).toContain("→ bash echo clue");
  expect(await pi.control("send", "../scout-9", "hi")).toMatchObject({
    isError: true,
    text: 'No run matches "../scout-9". Runs: scout-1 (tour).',
  });
  expect(await pi.command("/subagents lsit")).toContain("did you mean list?");
});

test("kill stops runs, and each ending reaches the parent once", async ({ world }) => {
  world.settings({ maxConcurrent: 2, deliveryDebounceMs: 0 });
  world.child = () => ({ text: "partly", holdText: never });
  const pi = await world.start();
  await pi.delegate({ tasks: tasks("worker", "a", "b", "c"), background: true });
  await until(async () => (await pi.command("/subagents list")).match(/writing/g)?.length === 2);
  expect(await pi.command("/subagents kill 3")).toBe("Stopped worker-3.");
  await until(() => pi.pushes().length === 1);
  await pi.idle();
  const killed = await pi.control("kill", "all");
  expect(statuses(killed)).toEqual(["killed", "killed"]);
  expect(killed.text).toMatch(/Killed by the parent agent.*partly/s);
  expect((await pi.control("kill", "worker-1")).text).toBe("worker-1 has already ended.");
  expect(pi.pushes().map(({ text }) => text)).toEqual([
    expect.stringMatching(/\[worker-3\] killed.*\nKilled by the user\.$/),
  ]);
  await expectNoChildren(world);
});

test("a message to a queued run reaches its first model call", async ({ world }) => {
  world.settings({ maxConcurrent: 1 });
  const first = gate();
  world.child = () => first.then(() => "done");
  const pi = await world.local();
  await pi.delegate({ tasks: tasks("scout", "a", "b"), background: true });
  await pi.command("/subagents send scout-2 and also c");
  first.open();
  await until(() => world.childRequests.length === 2);
  expect(texts(world.childRequests[1])).toEqual(["b\n\nand also c"]);
});

test("in print mode, /subagents run and send wait and print the result", async ({ world }) => {
  const print = async (...args) => (await world.run({ session: true, args })).stderr;
  await print("-p", "hello");
  expect(await print("-c", "-p", "/subagents run planner first")).toMatch(
    /completed.*answer to: first/s,
  );
  expect(await print("-c", "-p", "/subagents send planner-1 second")).toMatch(
    /completed.*answer to: second/s,
  );
});

test("a follow-up is held to the cost limit and the retries of its task", async ({ world }) => {
  world.child = ({ messages }) =>
    messages[0].text === "spend" && messages.length < 12 ? bash("true") : "done";
  const pi = await world.local();
  await pi.delegate({
    tasks: [
      { agent: "worker", task: "spend", maxCostUsd: 0.01 },
      { agent: "worker", task: "fail", verify: "false", retries: 0 },
    ],
  });
  expect((await pi.control("send", "worker-1", "go on")).results).toMatchObject([
    { status: "killed", error: expect.stringContaining("$0.01 (maxCostUsd)") },
  ]);
  expect((await pi.control("send", "worker-2", "go on")).results).toMatchObject([
    { status: "failed", verify: { attempts: 1 } },
  ]);
});
