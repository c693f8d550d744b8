// Role files written for other agents.
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parseMarkdownRole } from "../../extensions/subagent/config/role-files.ts";
import { rolesBelow } from "../../extensions/subagent/config/role-folders.ts";
import { findModel } from "../../extensions/subagent/planning/model-names.ts";
import { asPiTools } from "../../extensions/subagent/planning/tool-names.ts";
import { expect, readFixture, test } from "../harness.ts";

const FOREIGN = join(import.meta.dirname, "../fixtures/inputs/foreign");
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

test("limits, models and memory carry over", () => {
  const entries = rolesBelow(FOREIGN).flatMap((file) => file.entries);
  expect(entries).toHaveLength(readdirSync(FOREIGN).length - 1);
  expect(Object.fromEntries(entries.map(({ name, role }) => [name, role]))).toMatchObject({
    log_reader: { maxTurns: 12, timeoutMs: 480_000 },
    "opencode-style": { maxTurns: 6 },
    "api-reader": { readOnly: true },
    "fact-checker": { readOnly: true, maxTurns: undefined, inheritTools: false, unused: [] },
    migrator: {
      isolation: "worktree",
      model: "lab/big",
      fallbackModels: ["lab/cheap"],
      memory: "user",
      allowAgents: ["scout"],
    },
  });
});

test.for([
  ["permission: {edit: deny}", { denyTools: ["edit", "write"], cautions: [] }],
  [
    "permission: {edit: ask, write: allow}",
    { denyTools: ["edit"], cautions: [expect.any(String)] },
  ],
  ['permission: {bash: {"*": allow, "rm *": deny}}', { denyTools: ["bash"] }],
  ['permission: {"*": deny, read: allow, glob: allow}', { tools: ["read", "find"] }],
  [
    'permission: {"*": deny, read: allow, bash: {"git log*": allow}}',
    { tools: ["read"], cautions: [expect.stringContaining("allows bash only in part")] },
  ],
  ['permission: {"*": ask, read: {"*": allow}, edit: {"docs/*": allow}}', { tools: ["read"] }],
  ['permission: {bash: {"git log*": allow}}', { denyTools: [] }],
  ["toolsets: [a]\nrequired_tools: [b]", { unused: ["toolsets", "required_tools"] }],
  ["permission: deny", { tools: [] }],
  ['tools: read, bash\npermission: {"*": deny, read: allow}', { denyTools: ["bash"] }],
  ["mcp_servers: {db: {enabled: false}}", { denyTools: ["mcp__db"] }],
  ['permissions: [{action: shell, resource: "*", effect: deny}]', { denyTools: ["bash"] }],
  ["tools: {write: true}\npermission: {edit: deny}", { denyTools: ["edit", "write"] }],
  [
    "tools: {grep: true, docs_*: false}",
    { tools: expect.arrayContaining(["read", "grep"]), denyTools: ["docs_*", "mcp__docs__*"] },
  ],
  ["denyTools: write\nexcludeTools: bash", { denyTools: ["write", "bash"] }],
  ["model: lab/big#high", { model: "lab/big", thinkingLevel: "high" }],
  ["effort: 9000\ncolor: red\nhandoffs: [b]", { unused: ["effort", "handoffs"] }],
  ["disable-model-invocation: true", { isUnlisted: true }],
  ["allowNestedSubagents: true\nallowedAgents: []", { allowAgents: [] }],
])("%s", ([fields, expected]) => {
  expect(entryOf(fields).role).toMatchObject(expected);
});

test.for([
  "hooks: {PreToolUse: [{matcher: Bash}]}",
  "permission: {external_directory: deny}",
  "permission: {bash: maybe}",
  "permission: ask",
  'permission: {"*": deny, bash: {"git log*": allow}}',
  "kind: remote",
  "launcher: jail",
  "toolBudget: {hard: 3}",
  "sandbox_mode: readonyl",
  "enabled: later",
  "steps: few",
])("%s is refused, naming the field", (fields) => {
  const { role, problems } = entryOf(fields);
  expect(role).toBeUndefined();
  expect(problems).toEqual([expect.stringContaining(`a.md:2: role "a": ${fields.split(":")[0]} `)]);
});

test.for([
  ["excludedTools: bash", "denyTools"],
  ["denied_tools: bash", "denyTools"],
  ["blockedTools: bash", "denyTools"],
  ["tools_deny: bash", "denyTools"],
  ["allowTools: read", "tools"],
  ["permisionMode: plan", "permissionMode"],
  ["sandbox_mod: read-only", "sandbox_mode"],
  ["maxCost: 1", "maxCostUsd"],
])("%s is taken for a misspelt %s", ([fields, meant]) => {
  const { role, problems } = entryOf(fields);
  expect(role).toBeUndefined();
  expect(problems).toEqual([expect.stringContaining(`(did you mean ${meant}?)`)]);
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

test("a model is found under another agent's spelling, but not at another version", () => {
  const all = ["claude-sonnet-4", "claude-sonnet-4-5", "gpt-5.1-codex"].map((id) => ({
    provider: "lab",
    id,
  }));
  const models = { available: () => all, current: () => all[0], isInScope: () => true };
  const idOf = (name) => findModel(name, models)?.model.id;
  for (const name of [
    "Claude Sonnet 4.5 (copilot)",
    "lab/claude-sonnet-4.5",
    "claude-sonnet-4-5-20250929",
  ])
    expect(idOf(name), name).toBe("claude-sonnet-4-5");
  expect(idOf("GPT-5.1-Codex (Preview)")).toBe("gpt-5.1-codex");
  for (const name of ["Claude Sonnet 5.4", "other/claude-sonnet-4.5"])
    expect(idOf(name)).toBeUndefined();
});

test("a role that would get none of its tools is refused", async ({ world }) => {
  world.roles([{ name: "surfer", tools: ["web/fetch", "ask_user"] }]);
  const pi = await world.local();
  expect((await pi.delegate({ agent: "surfer", task: "go" })).text).toMatch(
    /none of its tools.*"web\/fetch" has no match/,
  );
  expect(world.childRequests).toEqual([]);
});

test("skills, pages and other TOML are no roles, while a wrong fence or broken TOML is a problem", ({
  world,
}) => {
  const files = {
    "a/SKILL.md": "---\nname: skill\n---\n",
    "guide.md": "# Guide\n\nWrite this:\n\n```\n---\nname: example\n---\n```",
    "pyproject.toml": '[project]\nname = "x"\ndescription = "y"',
    "marked.md": "---\n---\nA \ufffd stands for a lost byte.",
    "open.md": "name: no-fence\ntools: read\n---\n",
    "cut.toml": 'name = "half"\ndeveloper_instructions = "Read',
  };
  for (const [name, text] of Object.entries(files)) world.write(`roles/${name}`, text);
  const entries = rolesBelow(join(world.project, "roles")).flatMap((file) => file.entries);
  expect(entries.map(({ name, problems }) => [name, ...problems])).toEqual([
    ["half", expect.stringMatching(/cut\.toml:2: not valid TOML/)],
    ["marked"],
    ["no-fence", expect.stringMatching(/open\.md:1: the front matter must open/)],
  ]);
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
