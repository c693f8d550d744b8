// How the fields of other agents' role files are read.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parseMarkdownRole } from "../../extensions/subagent/config/role-files.ts";
import { rolesBelow } from "../../extensions/subagent/config/role-folders.ts";
import { findModel } from "../../extensions/subagent/planning/model-names.ts";
import { expect, fixture, test } from "../harness.ts";

const FOREIGN = fixture("inputs/foreign");
const entryOf = (fields, file = "a.md") =>
  parseMarkdownRole(`---\n${fields}\n---\nPrompt.`, file).entries[0];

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
