import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { apartFromSandbox, expect, readFixture, statuses, test } from "../harness.ts";

const run = (pi, agent) => pi.delegate({ agent, task: "go" });

test("/subagents lists each role's model, thinking level, tools and source, on stderr in print mode", async ({
  world,
}) => {
  world.roles([{ name: "mine", model: "scripted/other", thinkingLevel: "high", tools: ["read"] }]);
  const { stdout, stderr } = await world.run({ args: ["--thinking", "low", "-p", "/subagents"] });
  expect(stdout).toBe("");
  expect(stderr).toMatch(
    /scout \(built-in\)\n.*\n {2}scripted\/main · thinking low\n {2}tools: read, grep, find, ls, bash \(read-only\)/,
  );
  expect(stderr).toContain(
    "mine (~/.pi/piex-dev/subagent/agents.yaml)\n  scripted/other · thinking high\n  tools: read",
  );
  expect(apartFromSandbox(stderr)).not.toMatch(/^Problems|^- /m);
  expect(world.requests).toEqual([]);
});

test("Markdown roles from pi and Claude Code work unchanged, in nested and linked folders", async ({
  world,
}) => {
  const claude = join(world.home, ".claude/agents");
  world.settings({ roleDirs: ["~/.claude/agents"] });
  world.write(join(claude, "team/claude-style.md"), readFixture("inputs/claude-style.md"));
  world.write(join(claude, "README.md"), "# My roles\n");
  world.write(join(claude, "guarded.md"), "---\ndisallowedTools: Write, Bash(rm:*)\n---\nCareful.");
  symlinkSync(claude, join(claude, "loop"));
  for (const name of ["colon-in-description.md", "no-name.md"])
    world.write(join(world.agentDir, "agents", name), readFixture(`inputs/${name}`));
  const pi = await world.local();
  const sent = async (agent) => ({ ...(await run(pi, agent)), ...world.childRequests.at(-1) });

  const checker = await sent("API Checker");
  expect(checker.tools.sort()).toEqual(["bash", "edit", "find", "grep", "read"]);
  expect(checker.body.model).toBe("claude-sonnet-4");
  expect(checker.system).toMatch(
    /^Compare each handler with its contract\.\n\n---\n\nList every mismatch/,
  );
  expect(checker.results[0].notes).toEqual([expect.stringContaining('"WebFetch" has no match')]);
  expect((await sent("release_notes")).tools).toEqual(["read", "write"]);
  expect(await sent("no-name")).toMatchObject({ tools: [], body: { reasoning_effort: "low" } });
  expect((await sent("guarded")).tools).toEqual(["read", "edit", "ask_parent"]);
  expect(apartFromSandbox(await pi.command("/subagents"))).not.toMatch(
    /^Problems|^- |agents\/README|^README/m,
  );
});

test("one bad role is reported with its line, and does not stop the others", async ({ world }) => {
  world.roles(readFixture("inputs/agents-one-bad.yaml"));
  const pi = await world.local();
  expect(statuses(await run(pi, "good"))).toEqual(["completed"]);
  expect((await run(pi, "bad")).text).toMatch(
    /agents\.yaml:6: role "bad": thinkingLevel must be one of off, minimal, low.*but is "extreme"/,
  );
  expect((await run(pi, "typo")).text).toMatch(/agents\.yaml:9: .*did you mean tools/);
  expect(world.childRequests).toHaveLength(1);
});

test("broken YAML names file and line, hides the role that it overrides, and is read again once mended", async ({
  world,
}) => {
  world.roles("- name: worker\n  tools: [read]\n  description: a: b\n");
  const pi = await world.local();
  expect(await pi.command("/subagents")).toMatch(/agents\.yaml:3: not valid YAML/);
  expect((await run(pi, "worker")).text).toMatch(/"worker" is broken.*agents\.yaml:3/);
  expect((await run(pi, "scout")).text).toMatch(/completed.*\nConfig problem: .*agents\.yaml:3/);

  rmSync(join(world.configDir, "agents.yaml"));
  world.write(join(world.configDir, "agents.yml"), readFixture("inputs/agents-map.yaml"));
  expect((await run(pi, "auditor")).results).toMatchObject([
    { agent: "Auditor", status: "completed", notes: [] },
  ]);
  expect(JSON.stringify(world.parentRequests.at(-1).body.tools)).toContain(
    "Auditor: Looks for unchecked errors.",
  );
});

test("later sources replace a whole role", async ({ world }) => {
  const pi = await world.local({ args: ["--approve"] });
  const markdown = (prompt) => `---\nname: Scout\n---\n${prompt}`;
  world.settings({ roleDirs: ["extra"] });
  const sources = [
    [join(world.configDir, "extra/s.md"), markdown("one")],
    [join(world.agentDir, "agents/s.md"), markdown("two")],
    [join(world.configDir, "agents.yaml"), "- {name: scout, systemPrompt: three}"],
    [".pi/agents/s.md", markdown("four")],
    [".pi/agents.yaml", "- {name: scout, systemPrompt: five}"],
  ];
  for (const [path, content] of sources) {
    world.write(path, content);
    await run(pi, "scout");
  }
  expect(world.childRequests.map(({ system }) => system.split("\n")[0])).toEqual([
    "one",
    "two",
    "three",
    "four",
    "five",
  ]);
  expect(world.childRequests[0].tools).toEqual(["read", "bash", "edit", "write", "ask_parent"]);
});

test("broken settings fall back with a warning, unless they may hold a restriction", async ({
  world,
}) => {
  world.settings('{\n"timeoutMs": "soon",\n"maxConcurent": 2}');
  const pi = await world.local();
  expect((await run(pi, "scout")).text).toMatch(
    /completed.*settings\.json:2: timeoutMs must be a whole number.*did you mean maxConcurrent/s,
  );
  for (const broken of [
    '{"denyTools": ["bash"',
    '{"denyTool": ["bash"]}',
    '{"allowAgents": 3}',
    " ".repeat(2 ** 20 + 1),
  ]) {
    world.settings(broken);
    expect(await run(pi, "scout")).toMatchObject({
      isError: true,
      text: expect.stringMatching(/must be mended.*settings\.json/),
    });
  }
  expect(await pi.command("/subagents")).toContain("over the limit of 1 MB");
});

test("200 roles are all listed, and stay under 5 KB in the prompt", async ({ world }) => {
  const bytes = async (pi) => {
    await pi.prompt("hello");
    return world.parentRequests.at(-1).bytes;
  };
  const before = await bytes(await world.local());
  const names = Array.from({ length: 200 }, (_, index) => `specialist-in-rare-subject-${index}`);
  for (const name of names)
    world.write(
      join(world.agentDir, `agents/${name}.md`),
      `---\ndescription: ${"Knows it all. ".repeat(40)}\n---\nHelp.`,
    );
  const pi = await world.local();
  expect((await bytes(pi)) - before).toBeLessThan(4700);
  expect(JSON.stringify(world.parentRequests.at(-1).body.tools)).toContain('action \\"roles\\"');
  const [forUser, forModel] = [await pi.command("/subagents"), (await pi.control("roles")).text];
  expect(
    names.filter((name) => !forUser.includes(`${name} (`) || !forModel.includes(`${name}: Knows`)),
  ).toEqual([]);
  expect(statuses(await run(pi, names[199]))).toEqual(["completed"]);
});

test("the tools add under 4,000 bytes to a request, plainly and the same each turn", async ({
  world,
}) => {
  await (await world.local({ bare: true })).prompt("hello");
  const pi = await world.local();
  await pi.prompt("hello");
  await run(pi, "scout");
  const [bare, first, ...later] = world.parentRequests;
  expect(first.bytes - bare.bytes).toBeLessThanOrEqual(4000);
  const ours = JSON.stringify(first.body.tools.slice(-2));
  expect(ours).toMatch(/scout: .*planner: .*reviewer: .*worker: /);
  expect(ours).not.toMatch(/anyOf|oneOf|allOf|\$ref|"const"|"type":\[|"enum":\[[^"]/);
  expect(
    new Set([first, ...later].map(({ body, system }) => JSON.stringify(body.tools) + system)).size,
  ).toBe(1);
});

test("a misspelt name field is reported with the run, and foreign front matter is no misspelling", async ({
  world,
}) => {
  world.roles("- nmae: dated\n  tools: [read]\n");
  world.write(
    join(world.agentDir, "agents/dated.md"),
    "---\ndate: 2025-01-01\nthinking: low\n---\nBody",
  );
  const pi = await world.local({ args: ["--thinking", "high"] });
  const { text } = await pi.delegate({ agent: "dated", task: "go", thinkingLevel: "inherit" });
  expect(text).toMatch(/completed.*\nConfig problem: .*"nmae" \(did you mean name\?\)/);
  expect(world.childRequests[0].body.reasoning_effort).toBe("high");
});
