// Role files written for other agents.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parseMarkdownRole } from "../../extensions/subagent/config/role-files.ts";
import { asPiTools } from "../../extensions/subagent/planning/tool-names.ts";
import { expect, fixture, readFixture, test } from "../harness.ts";

const FOREIGN = fixture("inputs/foreign");
const entryOf = (fields, file = "a.md") =>
  parseMarkdownRole(`---\n${fields}\n---\nPrompt.`, file).entries[0];

test("each agent's file runs with the tools that its author meant, or is refused", async ({
  world,
}) => {
  world.settings({ roleDirs: [FOREIGN] });
  world.roles(readFixture("inputs/foreign/no-prompts.yaml"));
  const pi = await world.start();
  const run = (agent) => pi.delegate({ agent, task: "go" });
  const sent = async (agent) => ({ ...(await run(agent)), ...world.childRequests.at(-1) });

  const gemini = await sent("log_reader");
  expect(gemini.tools.sort()).toEqual(["bash", "find", "grep", "ls", "read"]);
  expect(gemini.results[0].notes).toContainEqual(
    expect.stringContaining('"web_fetch" has no match'),
  );
  expect((await sent("Test Doctor")).tools.sort()).toEqual([
    "bash",
    "edit",
    "find",
    "grep",
    "ls",
    "read",
    "write",
  ]);
  expect((await sent("opencode-style")).tools).toEqual(["read", "ask_parent"]);
  const codex = await sent("api-reader");
  expect(codex).toMatchObject({
    tools: ["read", "bash", "ask_parent"],
    body: { reasoning_effort: "high" },
  });
  expect(codex.system).toMatch(/^List each public function/);
  expect((await sent("fact-checker")).tools).toEqual(["read", "ask_parent"]);
  expect((await run("keeper")).text).toMatch(/completed.*looks like a path/s);

  const requests = world.childRequests.length;
  expect((await run("worker")).text).toMatch(/switched off in .*switched-off\.md/);
  expect((await run("outside-check")).text).toMatch(/runner .*use command/);
  expect((await run("gatherer")).text).toMatch(/none of its fields \(role, goal, backstory\)/);
  expect(world.childRequests).toHaveLength(requests);
  expect(JSON.stringify(world.parentRequests.at(-1).body.tools)).not.toContain("worker: ");

  const listing = await pi.command("/subagents");
  expect(listing).toContain("! Not honoured: temperature.");
  expect(listing).toMatch(/two-dashes\.md:1: .*must open with a line of just ---/);
});

test("tool names are translated, unless an extension has taken the name", () => {
  const typed = [
    "execute/runInTerminal",
    "read/problems",
    "github/*",
    "mcp_docs_*",
    "mcp:db/query",
    "replace",
  ];
  expect(asPiTools(typed, (name) => name === "replace")).toEqual([
    "bash",
    "read/problems",
    "mcp__github__*",
    "mcp__docs__*",
    "mcp__db__query",
    "replace",
  ]);
  expect(entryOf("tools: [edit]", "b.agent.md").role).toMatchObject({
    name: "b",
    tools: ["edit", "write"],
  });
  expect(entryOf("tools: [edit]").role.tools).toEqual(["edit"]);
});

test("a role that would get none of its tools is refused", async ({ world }) => {
  world.roles([{ name: "surfer", tools: ["web/fetch", "ask_user"] }]);
  const pi = await world.local();
  expect((await pi.delegate({ agent: "surfer", task: "go" })).text).toMatch(
    /none of its tools.*"web\/fetch" has no match/,
  );
  expect(world.childRequests).toEqual([]);
});

test("/subagents says how to add other agents' folders, and a project's still needs trust", async ({
  world,
}) => {
  world.write(
    join(world.home, ".codex/agents/a.toml"),
    readFixture("inputs/foreign/codex-style.toml"),
  );
  world.write(".gemini/agents/a.md", readFixture("inputs/foreign/gemini-style.md"));
  const trusting = await world.local({ args: ["--approve"] });
  const before = await trusting.command("/subagents");
  expect(before).toContain('Add "~/.codex/agents" to roleDirs');
  expect(before).toContain("ln -s ../../.gemini/agents .pi/agents/gemini-agents");

  world.settings({ roleDirs: ["~/.codex/agents"] });
  mkdirSync(join(world.project, ".pi/agents"), { recursive: true });
  symlinkSync("../../.gemini/agents", join(world.project, ".pi/agents/gemini-agents"));
  const after = await trusting.command("/subagents");
  expect(after).toMatch(/api-reader \(.*log_reader \(/s);
  expect(after).not.toContain("not loaded");
  const wary = await world.local({ args: ["--no-approve"] });
  expect(await wary.command("/subagents")).not.toContain("log_reader");
});
