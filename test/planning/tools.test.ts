import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, expectNoChildren, fixture, gate, steps, test, tool, until } from "../harness.ts";

const scout = { agent: "scout", task: "go" };
const lastTools = (world) => world.childRequests.at(-1).tools.sort();

test("a listed extension that does not exist is named", async ({ world }) => {
  const pi = await world.local();
  world.settings({ extensions: ["./gone.ts"] });
  expect((await pi.delegate(scout)).text).toMatch(/gone\.ts does not exist/);
});

test.for(["direct", "codemode"])(
  "MCP tools with %s exposure pass a role's tools list",
  async (exposure, { world }) => {
    const docs = { command: process.execPath, args: [fixture("mcp-server.mjs")], exposure };
    world.write(join(world.agentDir, "mcp.json"), { mcpServers: { docs } });
    world.roles([
      {
        name: "librarian",
        extensions: ["builtin:mcp"],
        tools: ["read", "mcp__docs__lookup", "lokup"],
      },
    ]);
    world.child = steps(tool("mcp__docs__lookup", {}), tool("mcp__docs__erase", {}));
    const { text } = await (await world.start({ args: ["--no-extensions"] })).delegate({
      agent: "librarian",
      task: "go",
    });
    expect(lastTools(world)).toEqual(["mcp__docs__lookup", "read"]);
    expect(text).toContain("lookup ran");
    expect(text).not.toMatch(/erase ran|leftover/);
    expect(text).toContain('the tool "lokup", which none of its extensions provides');
    await expectNoChildren(world);
  },
);

test("a child never gets a changing tool that the parent has switched off", async ({ world }) => {
  const limited = await world.local({ args: ["--tools", "read,edit,subagent"] });
  expect((await limited.delegate({ agent: "worker", task: "go" })).text).toContain(
    "Ran without bash, write: switched off in the parent.",
  );
  expect(lastTools(world)).toEqual(["ask_parent", "edit", "find", "grep", "ls", "read"]);

  world.roles([{ name: "plain" }]);
  world.child = steps(tool("write", { path: "made.txt", content: "x" }));
  const planMode = world.extension(
    "plan",
    'pi.registerCommand("plan", { handler: async () => pi.setActiveTools(["read", "subagent"]) });',
  );
  const pi = await world.local({ args: ["-e", planMode] });
  await pi.command("/plan");
  expect((await pi.delegate({ agent: "plain", task: "go" })).text).toContain(
    "Ran without bash, edit, write",
  );
  expect(lastTools(world)).toEqual(["ask_parent", "read"]);
  expect(existsSync(join(world.project, "made.txt"))).toBe(false);
});

test("denyTools and allowAgents hold, and a misspelt tool is named", async ({ world }) => {
  world.settings({ denyTools: ["write"], allowAgents: ["Care-ful", "typo", "leaky", "mute"] });
  world.roles([
    { name: "careful", tools: "*", denyTools: ["Bash"] },
    { name: "typo", tools: ["raed", "ls"] },
    { name: "leaky", denyTools: ["bsah"] },
    { name: "mute", tools: [] },
  ]);
  const pi = await world.local();
  await pi.delegate({ agent: "careful", task: "go" });
  expect(lastTools(world)).toEqual(["edit", "find", "grep", "ls", "read"]);
  await pi.delegate({ agent: "mute", task: "go" });
  expect(lastTools(world)).toEqual([]);
  expect((await pi.delegate({ agent: "typo", task: "go" })).text).toContain(
    '"raed" has no match in pi (did you mean read?)',
  );
  expect(await pi.delegate({ agent: "leaky", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("did you mean bash?"),
  });
  expect((await pi.delegate(scout)).text).toContain('"scout" is not allowed here (allowAgents)');
  expect(JSON.stringify(world.parentRequests[0].body.tools)).not.toContain("scout: ");
});

test("a queued run loses the tools that the parent switches off meanwhile", async ({ world }) => {
  const plan =
    'pi.registerCommand("plan", { handler: async () => pi.setActiveTools(["read", "bash"]) });';
  const first = gate();
  world.child = () => first;
  const pi = await world.local({ args: ["-e", world.extension("plan", plan)] });
  await pi.delegate({
    background: true,
    chain: true,
    tasks: [scout, { agent: "worker", task: "then" }],
  });
  await pi.command("/plan");
  first.open("done");
  expect((await until(() => pi.pushes()[0])).text).toMatch(
    /worker-1\] completed.*\nRan without edit, write/,
  );
  expect(lastTools(world)).toEqual(["ask_parent", "bash", "find", "grep", "ls", "read"]);
});
