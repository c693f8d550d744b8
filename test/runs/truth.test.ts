import { readFileSync } from "node:fs";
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
  tool,
  until,
} from "../harness.ts";

const scout = { agent: "scout", task: "go" };

test("a provider error followed by a good retry is completed", async ({ world }) => {
  world.child = () =>
    world.childRequests.length === 1 ? { status: 500, text: "overloaded" } : "second try";
  const { results } = await (await world.start()).delegate(scout);
  expect(results).toMatchObject([{ status: "completed", output: "second try" }]);
  expect(results[0].error).toBeUndefined();
});

test("each way of not answering is a failure with its cause, and costs no other answer", async ({
  world,
}) => {
  const replies = {
    400: { status: 400, text: "malformed thing" },
    401: { status: 401, text: "bad key scripted-key" },
    500: { status: 500, text: "still down" },
    cut: { text: "half an ans", cutOff: true },
    empty: { text: " \n" },
    good: "FAILED is only a word",
  };
  world.child = ({ last }) => replies[last.text];
  const outcome = await (await world.local()).delegate({
    tasks: tasks("scout", ...Object.keys(replies)),
  });
  expect(statuses(outcome)).toEqual([...Array(5).fill("failed"), "completed"]);
  expect(outcome.isError).toBe(false);
  const read = world.parentRequests.at(-1).last.text;
  for (const cause of [
    "malformed thing",
    "bad key [key]",
    "still down",
    "output limit",
    "empty answer",
    "FAILED is only a word",
  ]) {
    expect(read).toContain(cause);
  }
  expect(read).toContain("Partial output, not a finished answer:\nhalf an ans");
  expect(readFileSync(outcome.results[1].transcriptPath, "utf8")).not.toContain("scripted-key");
});

test("a crash, a quiet exit and a signal are failures that name the cause", async ({ world }) => {
  const saboteur = `pi.on("before_agent_start", ({ prompt }) => {
    if (prompt === "crash") { fs.writeSync(2, "x".repeat(50_000) + "\\nheap on fire"); process.exit(3); }
    if (prompt === "quit") process.exit(0);
    process.kill(process.pid, "SIGSEGV");
  });`;
  world.settings({ extensions: [world.extension("saboteur", saboteur)] });
  const outcome = await (await world.start()).delegate({
    tasks: tasks("scout", "crash", "quit", "signal"),
  });
  expect(outcome.isError).toBe(true);
  expect(statuses(outcome)).toEqual(["failed", "failed", "failed"]);
  expect(outcome.text).toMatch(
    /exited with code 3.*heap on fire.*exited with code 0.*killed by SIGSEGV/s,
  );
});

test("a timeout hands over the text that was streaming, the last calls and the changed files", async ({
  world,
}) => {
  const pi = await world.local({ args: ["-e", clockHand(world)] });
  world.child = steps(
    { text: "First I write.", ...tool("write", { path: "a.txt", content: "a" }) },
    { text: "And then I was say", holdText: never },
  );
  const finish = await pi.begin(
    calling(["subagent", { agent: "worker", task: "go", timeoutMs: LONG_TIMEOUT_MS }]),
  );
  await until(() =>
    pi.events.some(({ partialResult }) => {
      const run = partialResult?.details.results[0];
      return run?.changedFiles.length === 1 && run.activity === "writing";
    }),
  );
  await pi.command("/time-up");
  const [{ text, results, isError }] = await finish();
  expect(isError).toBe(true);
  expect(results).toMatchObject([
    {
      status: "timed_out",
      output: "First I write.\n\nAnd then I was say",
      changedFiles: ["a.txt"],
    },
  ]);
  expect(text).toMatch(
    /Timed out after 59s \(timeoutMs\)\.\nFiles changed: a\.txt\nLast tool calls: write a\.txt\nPartial output/,
  );
});

test("an abort keeps finished answers and partial text, and empties the queue", async ({
  world,
}) => {
  world.settings({ maxConcurrent: 1 });
  world.child = ({ last }) =>
    last.text === "quick" ? "done" : { text: "so far", holdText: never };
  const pi = await world.start();
  const finish = await pi.begin(
    calling([
      "subagent",
      { tasks: tasks("scout", "quick", "slow", "queued", "queued", "queued", "queued") },
    ]),
  );
  await until(() =>
    pi.events.some((event) => event.partialResult?.details.results[1].activity === "writing"),
  );
  await pi.request("abort");
  const [outcome] = await finish();
  expect(statuses(outcome)).toEqual(["completed", ...Array(5).fill("killed")]);
  expect(outcome.text).toMatch(/done.*the call was aborted.*so far/s);
  await expectNoChildren(world);
  expect(world.childRequests).toHaveLength(2);
});

test("maxTurns and maxCostUsd stop a child before its next model call", async ({ world }) => {
  world.roles([
    { name: "turns", maxTurns: 3 },
    { name: "cost", maxCostUsd: 0.03 },
    { name: "exact", maxTurns: 1, maxCostUsd: 0.01 },
  ]);
  world.child = ({ messages }) =>
    messages[0].text === "answer" ? "within bounds" : { text: "looking", ...bash("true") };
  const outcome = await (await world.start()).delegate({
    tasks: [...tasks("turns", "turns"), ...tasks("cost", "cost"), ...tasks("exact", "answer")],
  });
  expect(statuses(outcome)).toEqual(["killed", "killed", "completed"]);
  expect(outcome.text).toMatch(
    /3 turns \(maxTurns\).*looking.*\$0\.03 \(maxCostUsd\), having spent \$0\.04/s,
  );
  const made = (task) =>
    world.childRequests.filter(({ messages }) => messages[0].text === task).length;
  expect([made("turns"), made("cost")]).toEqual([3, 2]);
});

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

test("long answers share 50 KB fairly, and are whole on disk", async ({ world }) => {
  const answers = {
    huge: "line of text\n".repeat(160_000),
    large: "é".repeat(100_000),
    small: "short and whole",
  };
  world.child = ({ last }) => answers[last.text];
  const { text } = await (await world.local()).delegate({
    tasks: tasks("scout", ...Object.keys(answers)),
  });
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50_000);
  const [huge, large, small] = text.split(/^(?=\[scout-)/m).map((part) => Buffer.byteLength(part));
  expect(Math.min(huge, large)).toBeGreaterThan(24_000);
  expect(small).toBeLessThan(200);
  expect(text).toContain("short and whole");
  const files = [...text.matchAll(/The whole answer .* is in (\S+)/g)].map(([, path]) =>
    readFileSync(path, "utf8"),
  );
  expect(files[0] === answers.huge && files[1] === answers.large).toBe(true);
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

test("eight children start together, and maxConcurrent holds across calls", async ({ world }) => {
  const pi = await world.local();
  const twoCalls = calling(
    ...["a", "b"].map((call) => [
      "subagent",
      { tasks: tasks("scout", ...[1, 2, 3, 4].map((n) => call + n)) },
    ]),
  );
  for (const limit of [8, 3]) {
    world.settings({ maxConcurrent: limit });
    const full = gate();
    let running = 0;
    let most = 0;
    world.child = async () => {
      most = Math.max(most, ++running);
      await full;
      running--;
      return "done";
    };
    const from = pi.events.length;
    const finish = await pi.begin(twoCalls);
    const shownRunning = () => {
      const latest = new Map(
        pi.events
          .slice(from)
          .filter((event) => event.partialResult)
          .map((event) => [event.toolCallId, event.partialResult.details]),
      );
      return [...latest.values()].flatMap(statuses).filter((status) => status === "running");
    };
    // Progress comes on a timer, so it can lag behind the children's requests.
    await until(() => running >= limit && shownRunning().length >= limit);
    expect(shownRunning()).toHaveLength(limit);
    full.open();
    expect((await finish()).flatMap(statuses)).toEqual(Array(8).fill("completed"));
    expect(most).toBe(limit);
  }
});

test("results list changed files, and warn only when overlapping runs share one", async ({
  world,
}) => {
  const both = gate();
  world.child = async ({ messages, toolResults }) => {
    const own = messages[0].text;
    if (toolResults.length === 0) {
      const writes = ["shared.txt", `./${own}.txt`].map((path) => ({
        name: "write",
        args: { path, content: own },
      }));
      return {
        calls: [
          ...writes,
          { name: "edit", args: { path: "absent.txt", edits: [{ oldText: "a", newText: "b" }] } },
        ],
      };
    }
    if (world.childRequests.length >= 4) both.open();
    await both;
    return "written";
  };
  const pi = await world.local();
  const { results, text } = await pi.delegate({ tasks: tasks("worker", "a", "b") });
  expect(results.map(({ changedFiles }) => changedFiles.sort())).toEqual([
    ["a.txt", "shared.txt"],
    ["b.txt", "shared.txt"],
  ]);
  expect(text).toMatch(/Warning: worker-\d ran at the same time and also changed shared\.txt\./);
  expect((await pi.delegate({ agent: "worker", task: "c" })).text).not.toContain("Warning");
});

test("an answer that fills the context is handed over without a compaction", async ({ world }) => {
  world.piSettings({ compaction: { keepRecentTokens: 1 } });
  world.child = steps(bash("true"), { text: "the answer", inputTokens: 49_999_000 });
  const { results } = await (await world.local()).delegate(scout);
  expect(results).toMatchObject([{ status: "completed", output: "the answer" }]);
  expect(world.requests).toHaveLength(4);
});

test("another tool's results are not taken for runs", async ({ world }) => {
  const execute = "async () => ({ content: [], details: { results: [{ id: 7, round: 1 }] } })";
  const games = `pi.registerTool({ name: "games", description: "", parameters: { type: "object" }, execute: ${execute} });`;
  world.roles([{ name: "player", extensions: [world.extension("games", games)] }]);
  world.child = steps(tool("games", {}));
  const { results } = await (await world.local()).delegate({ agent: "player", task: "go" });
  expect(results).toMatchObject([{ status: "completed", children: [], changedFiles: [] }]);
});
