// A child's requests are those that pi itself would make, in each provider's format.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { bash, expect, never, statuses, test, tool, until } from "../harness.ts";
import { modelEntry } from "../rig/world.ts";

const scout = { agent: "scout", task: "go" };
const OVERFLOWS = {
  "anthropic-messages": "prompt is too long: 213462 tokens > 200000 maximum",
  "openai-responses": "Your input exceeds the context window of this model",
};
const COMPACTS_SOON = { compaction: { keepRecentTokens: 1, reserveTokens: 1000 } };

function offer(world, api, models = [modelEntry("big")]) {
  const baseUrl = api === "anthropic-messages" ? world.url : `${world.url}/v1`;
  const compat = api === "anthropic-messages" ? { sendSessionAffinityHeaders: true } : {};
  world.providers({ far: { api, baseUrl, apiKey: "far-secret-key", compat, models } });
}

/** Gives these replies in turn. A summary is no child's request, so the parent's script gets it. */
function script(world, ...replies) {
  const { parent } = world;
  world.child = () => replies.shift() ?? "done";
  world.parent = (request) => (/summariz/i.test(request.system) ? "THE SUMMARY" : parent(request));
}

const keyOf = ({ body, headers }) => body.prompt_cache_key ?? headers["x-session-affinity"];
const textOf = ({ messages }) => messages.map(({ text }) => text).join("\n");
const linesOf = (file) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test.for(Object.keys(OVERFLOWS))(
  "on %s, signatures and the cache key last through an overflow, a retry and a follow-up",
  async (api, { world }) => {
    offer(world, api);
    world.piSettings(COMPACTS_SOON);
    script(
      world,
      { ...bash("echo one"), signature: "SIGNED-1" },
      { ...bash("echo two"), signature: "SIGNED-2" },
      { status: 400, text: OVERFLOWS[api] },
      { text: "first try", signature: "SIGNED-3" },
    );
    const pi = await world.local();
    const call = { agent: "worker", task: "go", model: "far/big:high" };
    const verify = "test -e checked || { touch checked; false; }";
    expect(statuses(await pi.delegate({ ...call, verify }))).toEqual(["completed"]);
    expect(statuses(await pi.control("send", "worker-1", "more"))).toEqual(["completed"]);

    const requests = world.childRequests;
    expect(
      requests.map(({ body }) =>
        JSON.stringify(body)
          .match(/SIGNED-\d/g)
          ?.join(),
      ),
    ).toEqual([
      undefined,
      "SIGNED-1",
      "SIGNED-1,SIGNED-2",
      "SIGNED-2",
      "SIGNED-2,SIGNED-3",
      "SIGNED-2,SIGNED-3",
    ]);
    expect(textOf(requests[3])).toContain("THE SUMMARY");
    expect(requests.map(keyOf)).toEqual(Array(6).fill(expect.stringMatching(/^[\da-f-]{36}$/)));
    expect(new Set(requests.map(keyOf)).size).toBe(1);

    await pi.delegate(call);
    expect(keyOf(world.childRequests.at(-1))).not.toBe(keyOf(requests[0]));
  },
);

test("a request that is stopped or breaks off costs the input that its provider reported", async ({
  world,
}) => {
  offer(world, "anthropic-messages");
  world.settings({ maxDepth: 2 });
  const heard = join(world.root, "heard");
  const listener = world.extension(
    "listener",
    `pi.on("provider_stream_event", ({ provider, model, data }) => {
      if (provider === "far" && data.delta?.text) fs.appendFileSync(${JSON.stringify(heard)}, JSON.stringify([model, data.delta.text]) + "\\n");
    });`,
  );
  const endless = (text) => ({ text, holdText: never });
  const pi = await world.local({ args: ["-e", listener] });
  const usageOfKilled = async (id, text) => {
    const call = pi.delegate({ agent: "worker", task: "go", model: "far/big" });
    await until(() => readFileSync(heard, { encoding: "utf8", flag: "a+" }).includes(text));
    await pi.command(`/subagents kill ${id}`);
    return (await call).results[0].usage;
  };

  script(world, { text: "broken", brokenBy: "rate limit" }, endless("alone"));
  expect(await usageOfKilled("worker-1", "alone")).toMatchObject({
    input: 2000,
    cost: { total: 0.02 },
  });
  script(world, tool("subagent", scout), endless("nested"));
  expect(await usageOfKilled("worker-2", "nested")).toMatchObject({ input: 2000, output: 100 });
  expect(linesOf(heard)).toEqual(["broken", "alone", "nested"].map((text) => ["big", text]));
});

test("after an answer that was cut off, a follow-up still has its first half", async ({
  world,
}) => {
  world.piSettings(COMPACTS_SOON);
  offer(world, "openai-completions", [modelEntry("big", { maxTokens: 100 })]);
  script(world, { text: "the first half", cutOff: true });
  const pi = await world.local();
  expect(statuses(await pi.delegate({ ...scout, model: "far/big" }))).toEqual(["failed"]);
  await pi.control("send", "scout-1", "go on");
  expect(world.childRequests.at(-1).messages.map(({ text }) => text)).toEqual([
    "go",
    "the first half",
    "go on",
  ]);
});

/** A router that logs what it is asked, counts user turns in its state, and picks by `choice`. */
function router(world, choice) {
  const log = join(world.root, "routes");
  const path = world.extension(
    "router",
    `pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", thinkingLevels: ["low", "high"], route(request, ctx) {
      const { reason, state, previous, failed, thinkingLevel } = request;
      const asked = { reason, turns: state?.turns, previous: previous?.model.id, failed: failed?.model.id, thinkingLevel };
      fs.appendFileSync(${JSON.stringify(log)}, JSON.stringify(asked) + "\\n");
      const next = reason === "user" ? { turns: (state?.turns ?? 0) + 1 } : state;
      return { model: ctx.modelRegistry.find("far", ${choice}), thinkingLevel: "medium", state: next };
    } });`,
  );
  return { args: ["-e", path], asked: () => linesOf(log) };
}

test("a router hears of a child what it hears of pi itself, and its state lasts into a follow-up", async ({
  world,
}) => {
  offer(world, "anthropic-messages", [modelEntry("big"), modelEntry("spare")]);
  world.piSettings(COMPACTS_SOON);
  const { args, asked } = router(
    world,
    'failed?.message.errorMessage.includes("slow") ? "spare" : "big"',
  );
  const replies = () => [
    bash("echo one"),
    { status: 429, text: "slow down" },
    bash("echo two"),
    { status: 400, text: OVERFLOWS["anthropic-messages"] },
    "done",
    "done again",
  ];
  script(world, ...replies());
  const pi = await world.local({ args });
  expect(statuses(await pi.delegate({ ...scout, model: "router/auto:high" }))).toEqual([
    "completed",
  ]);
  await pi.control("send", "scout-1", "more");
  const ofChild = asked();
  expect(ofChild.map(({ reason, turns }) => `${reason} ${turns}`)).toEqual([
    "user undefined",
    "continuation 1",
    "retry 1",
    "continuation 1",
    "direct undefined",
    "retry 1",
    "user 1",
  ]);

  script(world, ...replies());
  world.parent = (request) => (/summariz/i.test(request.system) ? "THE SUMMARY" : world.child());
  const plain = await world.local({ args: [...args, "--model", "router/auto:high"] });
  await plain.prompt("go");
  await plain.prompt("more");
  expect(ofChild).toEqual(asked().slice(ofChild.length));
});

test("a child compacts before it is routed to a model that is too small, and a fork has its parent's router state", async ({
  world,
}) => {
  offer(world, "openai-responses", [
    modelEntry("big"),
    modelEntry("small", { contextWindow: 20_000 }),
  ]);
  world.piSettings(COMPACTS_SOON);
  const { args, asked } = router(world, 'reason === "continuation" ? "small" : "big"');
  script(world, { ...bash("echo one"), inputTokens: 30_000 });
  const pi = await world.local({ args: [...args, "--model", "router/auto"] });
  const { results } = await pi.delegate({ ...scout, model: "router/auto", fork: true });

  expect(results).toMatchObject([{ status: "completed", model: "router/auto" }]);
  expect(asked().slice(0, 2)).toMatchObject([{ reason: "user" }, { reason: "user", turns: 1 }]);
  const toSmall = world.requests.filter(({ body }) => body.model === "small");
  expect(textOf(toSmall[0])).toContain("THE SUMMARY");
});
