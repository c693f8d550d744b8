import { isolated, local, read, repository } from "../changes-kit.ts";
import { bash, expect, test } from "../harness.ts";

const run = (pi, agent, more = {}) => pi.delegate({ agent, task: "go", ...more });
const models = (world) => world.childRequests.map(({ body }) => body.model);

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

test("ignored files that the first model changed are named beside Passed", async ({ world }) => {
  repository(world, { ".gitignore": "secret\n" });
  world.child = ({ body, toolResults }) => {
    if (toolResults.length === 0) return bash("touch secret made; sleep 0.1");
    return body.model === "main" ? { status: 400, text: "no" } : "done";
  };
  const task = isolated("go", { verify: "[ -e secret ]", fallbackModels: ["other"] });
  const { text } = await (await local(world)).delegate(task);
  expect(text).toContain("The check passed with its changes to secret");
});
