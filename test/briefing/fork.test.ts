import { existsSync } from "node:fs";
import { join } from "node:path";
import { bash, expect, statuses, test, tool, until } from "../harness.ts";
import { modelEntry } from "../rig/world.ts";

const fork = { agent: "scout", task: "look", fork: true };
const HELPER =
  'pi.registerTool({ name: "helper", label: "h", description: "Helps", parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) });';

/** Anthropic's cache marker moves to the newest message, and is no part of what is cached. */
const unmarked = (value) =>
  JSON.stringify(value, (key, inner) =>
    key === "cache_control"
      ? undefined
      : key === "content" && typeof inner === "string"
        ? [{ type: "text", text: inner }]
        : inner,
  );

function expectPrefix(parent, child) {
  const { messages, ...rest } = child.body;
  expect(unmarked({ ...rest, messages: messages.slice(0, parent.body.messages.length) })).toBe(
    unmarked({ ...parent.body, messages: undefined }).replace(
      /}$/,
      `,"messages":${unmarked(parent.body.messages)}}`,
    ),
  );
}

/** The parent's request that made the call, and the child's first. */
const lastFork = (world) => {
  const index = world.requests.findLastIndex(({ last }) => last.text.startsWith("<role>"));
  return [
    world.requests
      .slice(0, index)
      .findLast(({ isChild, last }) => !isChild && last.text.startsWith("CALL")),
    world.requests[index],
  ];
};

test.for(["openai-completions", "anthropic-messages"])(
  "a fork's request starts with the parent's, on %s",
  async (api, { world }) => {
    const compat = { sendSessionAffinityHeaders: true, supportsLongCacheRetention: true };
    const baseUrl = api === "anthropic-messages" ? world.url : `${world.url}/v1`;
    world.providers({ cached: { api, baseUrl, apiKey: "k", compat, models: [modelEntry("big")] } });
    const pi = await world[api === "openai-completions" ? "start" : "local"]({
      args: ["--model", "cached/big", "-e", world.extension("helper", HELPER)],
      env: { PI_CACHE_RETENTION: "long" },
    });
    await pi.call("bash", { command: "echo the secret is 42" });
    const history = async () => (await pi.request("get_messages")).messages;
    const before = await history();
    expect(statuses(await pi.delegate(fork))).toEqual(["completed"]);

    const [parent, child] = lastFork(world);
    expectPrefix(parent, child);
    expect(child.tools).toContain("helper");
    expect(child.last.text).toMatch(/^<role>.*You are a scout.*<\/role>\n\nlook$/s);
    const { sessionId } = await pi.request("get_state");
    expect(child.headers["x-session-affinity"]).toBe(sessionId);
    if (api === "openai-completions") expect(child.body.prompt_cache_key).toBe(sessionId);
    const after = await history();
    expect([after.slice(0, before.length), after.length]).toEqual([before, before.length + 4]);

    await pi.control("send", "scout-1", "and more");
    expectPrefix(child, world.childRequests.at(-1));
  },
);

test("tools that the role may not use stay declared, and are refused", async ({ world }) => {
  world.child = ({ last, toolResults }) => {
    if (last.role === "tool") return toolResults.join(" | ");
    return {
      calls: [
        tool("write", { path: "x", content: "" }),
        tool("subagent", fork),
        bash("echo allowed"),
      ].flatMap(({ calls }) => calls),
    };
  };
  const pi = await world.local();
  await pi.delegate({ ...fork, background: true });
  const { text } = await until(() => pi.pushes()[0]);
  expect(world.childRequests.map(({ tools }) => tools)).toEqual(
    Array(2).fill(world.parentRequests[0].tools),
  );
  expect(text).toMatch(/may not use write.*may not use subagent.*allowed/s);
  expect(existsSync(join(world.project, "x"))).toBe(false);
});

test("the prefix holds after a compaction, and under a prompt that an extension replaced", async ({
  world,
}) => {
  world.piSettings({ compaction: { keepRecentTokens: 10 } });
  const rewriter = world.extension(
    "rewriter",
    'pi.on("before_agent_start", ({ systemPrompt, prompt }) => prompt.includes("rewrite") ? { systemPrompt: systemPrompt + "!" } : undefined);',
  );
  const pi = await world.local({ args: ["-e", rewriter] });
  for (const word of ["one", "two", "three"]) await pi.prompt(`${word} `.repeat(100));
  await pi.request("compact");
  await pi.delegate(fork);
  expect(lastFork(world)[1].messages[0].text).toContain("<summary>");
  expectPrefix(...lastFork(world));
  await pi.delegate({ ...fork, task: "rewrite" });
  expect(lastFork(world)[1].system).toMatch(/!$/);
  expectPrefix(...lastFork(world));
});

test("a long fork compacts, and its follow-up goes on from the summary", async ({ world }) => {
  world.piSettings({ compaction: { keepRecentTokens: 50, reserveTokens: 1000 } });
  const obedient = world.parent;
  let childTurns = 0;
  const child = () =>
    ++childTurns === 1 ? { ...bash("seq 100"), inputTokens: 49_999_900 } : "done";
  world.child = world.parent = (request) => {
    if (/summariz/i.test(request.system)) return "SUMMARY-TEXT";
    return request.isChild || request.messages[0].text.includes("SUMMARY-TEXT")
      ? child()
      : obedient(request);
  };
  const pi = await world.local();
  await pi.prompt("EARLY ".repeat(300));
  expect(statuses(await pi.delegate(fork))).toEqual(["completed"]);
  await pi.control("send", "scout-1", "more");

  const compacted = world.requests.filter(
    ({ messages }) =>
      messages[0].text.includes("SUMMARY-TEXT") && !messages[0].text.includes("<conversation>"),
  );
  expect(compacted.map(({ last }) => last.role)).toEqual(["tool", "user"]);
  expect(JSON.stringify(compacted[0].messages)).not.toContain("EARLY");
  expect([compacted[0].system, compacted[0].tools]).toEqual([
    world.requests[0].system,
    world.requests[0].tools,
  ]);
  expectPrefix(...compacted);
  expect(world.parentRequests.at(-1).messages[0].text).toContain("EARLY");
});

test("a fork on another model warns that it forfeits the cache", async ({ world }) => {
  const pi = await world.local();
  expect((await pi.delegate({ ...fork, model: "other" })).text).toContain(
    "forfeits the prompt cache",
  );
  expect((await pi.delegate({ ...fork, agent: "worker" })).results[0].notes).toEqual([]);
});

test("the follow-up of a fork that never started still has its role and task", async ({
  world,
}) => {
  world.settings({ extensions: [world.extension("bad", "process.exit(3);")] });
  const pi = await world.start();
  expect((await pi.delegate({ agent: "scout", task: "the task", fork: true })).isError).toBe(true);
  world.settings({});
  expect((await pi.control("send", "scout-1", "go on")).text).toMatch(
    /started over.*answer to: the task\n\ngo on$/s,
  );
  expect(world.childRequests[0].system).toContain("You are a scout");
});
