// escalate, maxRepeats, and switching a run's model.
import { readFileSync } from "node:fs";
import { isolated, local, read, repository } from "../changes-kit.ts";
import { bash, expect, fixture, gate, steps, test, tool, until } from "../harness.ts";

const models = (world) => world.childRequests.map(({ body }) => body.model);
const firstOf = (world, model) => world.childRequests.find(({ body }) => body.model === model);

/** Each model has a script of its own. */
function scripts(world, byModel) {
  world.child = (request) => byModel[request.body.model](request);
}

test("once the retries are used up, the next model starts afresh with the task, the edits and the objection", async ({
  world,
}) => {
  repository(world);
  scripts(world, {
    main: steps({ text: "MUSING", ...bash("echo cheap > b.txt") }, "Done.", "Done."),
    other: () => "I cannot.",
    third: steps("Not yet.", bash("echo strong >> b.txt"), "Mended.", "Still mended."),
  });
  const pi = await local(world, { session: true });
  const { results, text } = await pi.delegate(
    isolated("THE-TASK", {
      context: "THE-CONTEXT",
      attachments: [{ name: "plan.md", content: "a plan" }],
      verify: "grep strong b.txt || { echo TOO-$((1+1))-WEAK; false; }",
      retries: 1,
      escalate: "other, scripted/third",
    }),
  );

  expect(models(world).join(" ")).toBe("main main main other other third third third");
  expect(read(world, "b.txt")).toBe("cheap\nstrong\n");
  const reason = expect.stringContaining("TOO-2-WEAK");
  expect(results).toMatchObject([
    {
      id: "worker-1",
      status: "completed",
      model: "scripted/third",
      output: "Mended.",
      verify: { passed: true, attempts: 6 },
      escalations: [
        { from: "scripted/main", to: "scripted/other", reason },
        { from: "scripted/other", to: "scripted/third", reason },
      ],
    },
  ]);
  expect(text).toContain("Escalated from scripted/main to scripted/other. The check failed");
  for (const model of ["other", "third"]) {
    const { messages } = firstOf(world, model);
    expect(messages).toHaveLength(1);
    expect(messages[0].text).toMatch(/THE-CONTEXT.*plan\.md.*THE-TASK.*\+cheap.*TOO-2-WEAK/s);
    expect(messages[0].text.match(/MUSING|THE-TASK|TOO-2-WEAK/g)).toHaveLength(2);
  }

  expect((await pi.command("/subagents cost")).split("\n").slice(-3)).toEqual([
    "  scripted/main: $0.06 for no landed change · 0 landed, 1 escalated of 1 run",
    "  scripted/other: $0.04 for no landed change · 0 landed, 1 escalated of 1 run",
    "  scripted/third: $0.06 per landed change · 1 landed, 0 escalated of 1 run",
  ]);

  // A follow-up has the last model and its conversation, and the transcript has all three.
  await pi.control("send", "worker-1", "more");
  expect(world.childRequests.at(-1).body.model).toBe("third");
  expect(JSON.stringify(world.childRequests.at(-1).messages)).not.toContain("MUSING");
  expect(world.childRequests.at(-1).messages.at(-2).text).toBe("Mended.");
  expect(readFileSync(results[0].transcriptPath, "utf8")).toContain("MUSING");
});

test("a role's escalate outlasts a question, and the next model is told all that the first was", async ({
  world,
}) => {
  repository(world);
  world.roles([{ name: "frugal", escalate: "other:low", retries: 0, verify: "test -e right" }]);
  const steered = gate();
  scripts(world, {
    main: steps(
      { ...bash("touch early"), holdCalls: steered },
      tool("ask_parent", { question: "WHICH-WAY?" }),
      bash("echo wrong > late"),
      "Done.",
    ),
    other: steps(bash("touch right"), "Mended."),
  });
  const pi = await world.local();
  await pi.command("/subagents run frugal THE-TASK");
  await until(() => world.childRequests.length === 1);
  await pi.command("/subagents send frugal-1 THE-STEER");
  await pi.command("/subagents list");
  steered.open();
  await until(() => pi.pushes()[0]);
  await pi.idle();
  await pi.command("/subagents send frugal-1 THE-ANSWER");

  const { results } = await until(() => pi.pushes()[1]);
  expect(results).toMatchObject([{ status: "completed", round: 2, model: "scripted/other" }]);
  const { messages, body } = firstOf(world, "other");
  expect([messages.length, body.reasoning_effort]).toEqual([1, "low"]);
  expect(messages[0].text).toMatch(
    /^THE-TASK.*THE-STEER.*WHICH-WAY.*THE-ANSWER.*: early.*\+wrong.*The check failed/s,
  );
});

test("a child that repeats itself is told, and is then killed or hands over, also as a fork", async ({
  world,
}) => {
  world.settings({ maxRepeats: 7 });
  world.write("a.txt", "same");
  scripts(world, {
    main: () => ({ text: "Once more.", ...tool("read", { path: "a.txt" }) }),
    other: () => ({ status: 400, text: "no credit" }),
    third: () => "Unstuck.",
  });
  const pi = await world.local();
  const killed = await pi.delegate({ agent: "scout", task: "EARLIER-CALL" });
  expect(killed.results).toMatchObject([
    {
      status: "killed",
      error: expect.stringMatching(/stuck \(maxRepeats\).* 7 times.*read a\.txt/),
      output: "Once more.",
    },
  ]);
  const isTold = world.childRequests.map(({ last }) => last.text.includes("repeating yourself"));
  expect(isTold).toEqual([false, false, false, false, false, true, false]);

  const fork = { agent: "scout", task: "THE-TASK", fork: true };
  const { results } = await pi.delegate({ ...fork, escalate: "other", fallbackModels: "third" });
  expect(results).toMatchObject([
    {
      status: "completed",
      model: "scripted/third",
      output: "Unstuck.",
      escalations: [{ to: "scripted/other", reason: expect.stringContaining("stuck") }],
    },
  ]);
  const { messages, last } = firstOf(world, "third");
  expect(last.text).toMatch(/^<role>.*THE-TASK.*read a\.txt/s);
  expect(last.text).not.toContain("repeating yourself");
  expect(messages.slice(0, -1)).toEqual(world.childRequests[7].messages.slice(0, -1));
});

test("escalation resets no limit, and what cannot be honoured is refused before anything starts", async ({
  world,
}) => {
  world.roles([
    { name: "brief", maxTurns: 3 },
    { name: "astray", escalate: ["other", "thrid"] },
    { name: "outside", command: [process.execPath, fixture("acp-agent.mjs")] },
  ]);
  world.child = () => "Done.";
  const pi = await world.local();
  const refusals = [
    [
      { agent: "scout", escalate: "scripted/nope" },
      /"scripted\/nope" in escalate is not available/,
    ],
    [{ agent: "astray" }, /"thrid" in escalate.*nearest is scripted\/third/],
    [{ agent: "outside", escalate: "other" }, /escalate is refused for outside/],
  ];
  for (const [task, text] of refusals) {
    const tasks = [{ agent: "scout" }, task].map((fields) => ({ ...fields, task: "go" }));
    expect(await pi.delegate({ tasks })).toMatchObject({
      results: [],
      text: expect.stringMatching(text),
    });
  }
  expect(world.childRequests).toEqual([]);
  expect(await pi.command("/subagents")).toMatch(/^astray .*\n.*"thrid" in escalate/m);

  const failing = { task: "go", verify: "false", retries: 1, model: "other", escalate: "inherit" };
  const { results } = await pi.delegate({ agent: "brief", ...failing });
  expect(results).toMatchObject([{ status: "killed", error: "Stopped at 3 turns (maxTurns)." }]);
  expect(models(world)).toEqual(["other", "other", "main"]);
});

test("an outside agent that repeats itself is killed", async ({ world }) => {
  world.roles([{ name: "outside", command: [process.execPath, fixture("acp-agent.mjs")] }]);
  const { results } = await (await world.local()).delegate({ agent: "outside", task: "loop" });
  expect(results).toMatchObject([
    { status: "killed", error: expect.stringMatching(/stuck.* 20 times.*Look/) },
  ]);
});

test("model in send switches the run, with its conversation, or is refused", async ({ world }) => {
  const held = gate();
  world.child = steps("First.", "Second.", { text: "Third.", holdText: held });
  const pi = await world.local();
  const send = (model) =>
    pi.call("subagents", { action: "send", target: "scout-1", message: "more", model });
  await pi.delegate({ agent: "scout", task: "go" });

  expect((await send("nope")).text).toContain('"nope" to switch to is not available');
  expect((await send("other:low")).results).toMatchObject([{ round: 2, model: "scripted/other" }]);
  await pi.command("/subagents send scout-1 again");
  await until(() => world.childRequests.length === 3);
  expect((await send("third")).text).toContain("its model cannot be switched");
  held.open();

  expect(models(world)).toEqual(["main", "other", "other"]);
  const { messages, body } = world.childRequests[2];
  expect([messages.length, body.reasoning_effort]).toEqual([5, "low"]);
});

test("a job escalates after a resume too, goes on with the model reached, and sums each model up", async ({
  world,
}) => {
  repository(world);
  const down = new Set(["main", "third"]);
  world.child = ({ body: { model }, messages, last }) => {
    const item = /Do (easy|hard)/.exec(messages[0].text)[1];
    if (item === "hard" && down.has(model)) return { status: 400, text: "no" };
    const work = item === "easy" || model === "third" ? "right" : "wrong";
    return last.role === "tool" ? "Done." : bash(`echo ${work} > ${item}`);
  };
  const pi = await local(world);
  const options = { verify: "grep right {item}", retries: 0, escalate: "third" };
  await pi.delegate(isolated("Do {item}", { each: ["easy", "hard"], ...options }));
  const resume = async (more) =>
    (await pi.call("subagents", { action: "resume", target: "job-1", ...more })).results[1];

  expect(await resume({ model: "other" })).toMatchObject({
    status: "failed",
    escalations: [{ from: "scripted/other", to: "scripted/third" }],
  });
  expect(firstOf(world, "third").last.text).toMatch(/^Do hard.*\+wrong.*The check failed/s);
  down.clear();
  expect(await resume()).toMatchObject({ status: "completed", model: "scripted/third" });
  expect(models(world).filter((model) => model === "other")).toHaveLength(2);

  const { text } = await pi.control("info", "job-1");
  expect(text.match(/^scripted.*/gm)).toEqual([
    "scripted/main: $0.04 per landed change · 1 landed, 0 escalated of 2 runs",
    "scripted/other: $0.04 for no landed change · 0 landed, 1 escalated of 1 run",
    "scripted/third: $0.04 per landed change · 1 landed, 0 escalated of 1 run",
  ]);
});
