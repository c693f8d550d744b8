// Fallback models, the warning before a limit, skills and extends.
import { join } from "node:path";
import { read } from "../changes-kit.ts";
import { bash, expect, statuses, test, until } from "../harness.ts";

const run = (pi, agent, more = {}) => pi.delegate({ agent, task: "go", ...more });
const models = (world) => world.childRequests.map(({ body }) => body.model);
const isWarned = ({ last }) => last.text.includes("report what is done and what is left");

test("when a provider fails after pi's retries, the conversation goes on with the next model", async ({
  world,
}) => {
  world.roles([{ name: "hardy", model: ["scripted/main", "scripted/gone", "other:low"] }]);
  world.child = ({ body, toolResults }) => {
    if (toolResults.length === 0) return bash("echo once >> log");
    return body.model === "main" ? { status: 529, text: "overloaded" } : "done";
  };
  const pi = await world.start();
  const { results, text } = await run(pi, "hardy");
  expect(results).toMatchObject([{ status: "completed", output: "done", model: "scripted/other" }]);
  expect(text).toMatch(
    /"scripted\/gone" is not available.*Went on with scripted\/other, as scripted\/main failed.*overloaded/s,
  );
  expect([models(world), read(world, "log")]).toEqual([
    ["main", "main", "main", "main", "other"],
    "once\n",
  ]);
  expect(world.childRequests.at(-1)).toMatchObject({
    messages: world.childRequests[1].messages,
    body: { reasoning_effort: "low" },
  });

  await pi.control("send", "hardy-1", "more");
  expect(world.childRequests.at(-1).messages.map(({ role }) => role)).toEqual([
    "user",
    "assistant",
    "tool",
    "assistant",
    "user",
  ]);
});

test("the setting's fallbacks are tried once each, and only for a provider's fault", async ({
  world,
}) => {
  world.settings({ fallbackModels: ["other", "main", "third"] });
  world.child = ({ messages }) =>
    messages[0].text === "empty" ? " " : { status: 400, text: "no" };
  const pi = await world.local();
  expect((await run(pi, "scout")).results).toMatchObject([
    { status: "failed", model: "scripted/third" },
  ]);
  expect(world.childRequests.at(-1).messages).toEqual([{ role: "user", text: "go" }]);
  await run(pi, "scout", { task: "empty" });
  expect(models(world)).toEqual(["main", "other", "third", "main"]);
});

test("a follow-up has the fallbacks of its task", async ({ world }) => {
  world.child = ({ body, messages }) =>
    body.model === "main" && messages.length > 1 ? { status: 400, text: "no" } : "done";
  const pi = await world.local();
  await run(pi, "scout", { fallbackModels: ["other"] });
  expect((await pi.control("send", "scout-1", "more")).results).toMatchObject([
    { status: "completed", model: "scripted/other" },
  ]);
});

test("before its last turn or dollar, a child is told to report, and the result says so", async ({
  world,
}) => {
  world.roles([
    { name: "turns", maxTurns: 3 },
    { name: "cost", maxCostUsd: 0.1 },
    { name: "roomy", maxTurns: 9 },
  ]);
  world.child = (request) =>
    isWarned(request) || request.toolResults.length === 5 ? "Half is left." : bash("true");
  const pi = await world.local();
  for (const [agent, cutShort, turns] of [
    ["turns", "maxTurns", 3],
    ["cost", "maxCostUsd", 5],
    ["roomy", undefined, 6],
  ]) {
    world.requests = [];
    const { results, text } = await run(pi, agent);
    expect([
      results[0].status,
      results[0].cutShort,
      text.includes("Cut short"),
      world.childRequests.length,
    ]).toEqual(["completed", cutShort, Boolean(cutShort), turns]);
  }
});

test("shortly before its time is up, too", async ({ world }) => {
  world.child = (request) => (isWarned(request) ? "Half is left." : bash("sleep 0.1"));
  const { results } = await run(await world.local(), "worker", { timeoutMs: 5000 });
  // On a busy machine the report itself may come too late.
  await until(() => world.childRequests.some(isWarned));
  expect(results[0].cutShort).toBe("timeoutMs");
});

test("a role starts with the text of its skills, and an unknown one is its problem", async ({
  world,
}) => {
  world.write(
    join(world.agentDir, "skills/tidy-up/SKILL.md"),
    "---\nname: tidy-up\ndescription: Tidies.\n---\nSort the imports.",
  );
  world.write(join(world.agentDir, "agents/foreign.md"), "---\nskills: theirs\n---\nHelp.");
  world.roles([
    { name: "neat", skills: ["Tidy Up"], tools: [] },
    { name: "lost", skills: "tidy-op" },
  ]);
  const pi = await world.local();
  await run(pi, "neat");
  expect(world.childRequests[0].system).toMatch(
    /<skill name="tidy-up" folder=".*tidy-up">\nSort the imports\.\n<\/skill>/,
  );
  expect(await run(pi, "lost")).toMatchObject({
    isError: true,
    text: expect.stringContaining('no skill "tidy-op" (did you mean tidy-up?)'),
  });
  expect(await pi.command("/subagents")).toMatch(/^lost .*\n.*no skill "tidy-op"/m);
  expect((await run(pi, "foreign")).text).toMatch(/completed.*no skill "theirs"/s);
});

test("extends changes only the fields given, of another role or of the one replaced", async ({
  world,
}) => {
  world.roles([
    { name: "scout", extends: "scout", model: "other" },
    { name: "quiet", extends: "Scout", tools: ["read", "write"] },
    { name: "egg", extends: "hen" },
    { name: "hen", extends: "egg" },
    { name: "stray", extends: "workr" },
  ]);
  const pi = await world.local();
  expect(statuses(await run(pi, "quiet"))).toEqual(["completed"]);
  expect(world.childRequests[0]).toMatchObject({
    tools: ["read"],
    body: { model: "other" },
    system: expect.stringMatching(/^You are a scout/),
  });
  expect((await run(pi, "egg")).text).toContain("extends goes in a circle: egg → hen → egg");
  expect(await pi.command("/subagents")).toContain(
    'no role "workr" to extend (did you mean worker?)',
  );
  expect(world.childRequests).toHaveLength(1);
});
