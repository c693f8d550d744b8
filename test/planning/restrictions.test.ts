// What configures or restricts the parent does the same to its children.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import {
  bash,
  calling,
  commitAll,
  expect,
  fixture,
  gate,
  git,
  needs,
  needsSandbox,
  steps,
  test,
  tool,
  until,
} from "../harness.ts";
import { Terminal } from "../rig/terminal.ts";

const run = (pi, agent, more = {}) => pi.delegate({ agent, task: "go", ...more });
const lastTools = (world) => world.childRequests.at(-1).tools.sort();
const leafRequest = (world) =>
  world.childRequests.findLast(({ messages }) => messages[0].text === "leaf");

/** Each child hands a task to a scout, which plays `leaf`. */
function nest(world, leaf = () => "done") {
  world.settings({ maxDepth: 2 });
  const lead = steps(tool("subagent", { agent: "scout", task: "leaf" }));
  world.child = (request) => (request.messages[0].text === "leaf" ? leaf : lead)(request);
}

function brokenSandbox(world, complaint) {
  world.write(join(world.root, "bin/bwrap"), `#!/bin/sh\necho ${complaint} >&2; exit 1`, 0o755);
  return { env: { PATH: `${world.root}/bin:${world.env().PATH}` } };
}

test("pi's flags reach every level, from another folder", async ({ world }) => {
  world.write("kit/SKILL.md", "---\nname: knots\ndescription: Ties knots\n---\nPull.");
  world.write("rules.md", "RULE FROM A FILE");
  world.write("sub/rules.md", "THE WRONG FILE");
  world.roles([{ name: "lead", allowAgents: ["scout"] }]);
  nest(world);
  const args = [
    ["--skill", "kit"],
    ["--system-prompt", "OWN PERSONA"],
    ["--append-system-prompt", "rules.md"],
    ["--append-system-prompt", "RULE AS TEXT"],
    ["--exclude-tools", "gr*,ls"],
  ].flat();
  const pi = await world.start({ args });

  const { text } = await run(pi, "lead", { cwd: "sub" });
  expect(text).toContain("Ran without ls, grep");
  expect(text).not.toContain("none of its extensions");
  expect(world.childRequests[0].system).toContain("OWN PERSONA");
  for (const { system } of [world.childRequests[0], leafRequest(world)]) {
    expect(system).toMatch(/RULE FROM A FILE\s+RULE AS TEXT/);
    expect(system).toContain("Ties knots");
  }
  expect(leafRequest(world).tools.sort()).toEqual(["bash", "find", "read"]);
});

test("--tools -read takes the tool from a child too, and the result says so", async ({ world }) => {
  const { text } = await run(await world.start({ args: ["--tools", "-read"] }), "scout");
  expect(text).toMatch(/Ran without .*read/);
  expect(lastTools(world)).toEqual(["bash", "find", "grep", "ls"]);
});

test("--no-builtin-tools refuses a role that would have no tool left", async ({ world }) => {
  const { text } = await run(await world.start({ args: ["--no-builtin-tools"] }), "scout");
  expect(text).toMatch(/none of its tools.*switched off in the parent/);
  expect(world.childRequests).toEqual([]);
});

test("--no-mcp holds for a role that loads MCP itself", async ({ world }) => {
  const log = join(world.root, "mcp.log");
  const desk = {
    command: process.execPath,
    args: [fixture("mcp-server.mjs")],
    env: { MCP_LOG: log },
    exposure: "direct",
  };
  world.write(join(world.agentDir, "mcp.json"), { mcpServers: { desk } });
  world.roles([{ name: "clerk", extensions: ["builtin:mcp"], tools: ["read", "mcp__desk"] }]);
  await run(await world.start({ args: ["--no-mcp"] }), "clerk");
  expect(lastTools(world)).toEqual(["read"]);
  expect(existsSync(log)).toBe(false);
});

test("--offline reaches a child", async ({ world }) => {
  world.child = steps(bash("echo offline=$PI_OFFLINE"));
  const pi = await world.start({ args: ["--offline"], env: { PI_OFFLINE: "" } });
  expect((await run(pi, "worker")).text).toContain("offline=1");
});

test("shellCommandPrefix runs once and inside the sandbox, also nested and for verify", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  const log = join(world.root, "prefix.log");
  world.piSettings({ shellCommandPrefix: `echo ran >> ${log}; touch leak 2>/dev/null; MARK=set` });
  world.roles([{ name: "lead", readOnly: true, allowAgents: ["scout"] }]);
  nest(world, steps(bash("echo mark=$MARK")));

  const { results } = await run(await world.start(), "lead", { verify: 'test "$MARK" = set' });
  expect(results).toMatchObject([
    { status: "completed", output: expect.stringContaining("mark=set") },
  ]);
  expect(readFileSync(log, "utf8")).toBe("ran\nran\n");
  expect(existsSync(join(world.project, "leak"))).toBe(false);
});

test("a denial holds as people type it, or the role is refused", async ({ world }) => {
  world.roles(`
- { name: split, denyTools: [Bash(rm:*, mv:*)] }
- { name: joined, denyTools: ["edit, write"] }
- { name: curly, denyTools: [“bash”] }
- { name: quoted, denyTools: '["Write", "Edit"]' }
- { name: pattern, denyTools: [write_*] }`);
  const pi = await world.local();
  for (const [role, tools] of [
    ["split", ["ask_parent", "edit", "read", "write"]],
    ["joined", ["ask_parent", "bash", "read"]],
    ["pattern", ["ask_parent", "bash", "edit", "read", "write"]],
  ]) {
    expect((await run(pi, role)).isError, role).toBe(false);
    expect(lastTools(world), role).toEqual(tools);
  }
  for (const role of ["curly", "quoted"])
    expect((await run(pi, role)).text).toMatch(/cannot run: denyTools lists .* plain name/);
});

test("what cannot hold on another machine is refused, and remoteCwd never runs here", async ({
  world,
}) => {
  world.roles([
    { name: "far", command: ["false"], remoteCwd: "/srv" },
    { name: "near", remoteCwd: "/srv" },
  ]);
  const pi = await world.local();
  expect((await run(pi, "far", { apply: false })).text).toMatch(/apply: false .* another machine/);
  const rivals = { race: true, agent: "far", task: "{item}", each: ["a", "b"] };
  expect((await pi.delegate(rivals)).text).toMatch(/race .* another machine/);
  expect((await run(pi, "near")).text).toContain("remoteCwd needs command");
  expect(world.childRequests).toEqual([]);
});

test("sandbox: require binds the roles below", async ({ world }) => {
  world.roles([{ name: "lead", sandbox: "require", tools: ["bash"], allowAgents: ["scout"] }]);
  nest(world);
  const pi = await world.local(brokenSandbox(world, "no namespaces"));
  expect((await run(pi, "lead")).text).toContain("scout requires a sandbox");
  expect(leafRequest(world)).toBeUndefined();
});

test("a sandbox that AppArmor blocks comes with the remedy", async ({ world }) => {
  const pi = await world.local(brokenSandbox(world, "setting up uid map: Permission denied"));
  expect((await run(pi, "scout")).text).toContain("give bwrap a profile");
});

test("a sandbox that was too slow once is tried again", async ({ world }) => {
  world.timings = { probeMs: 2000 };
  const options = brokenSandbox(world, "tried again");
  const bwrap = join(world.root, "bin/bwrap");
  const broken = readFileSync(bwrap, "utf8");
  world.write(bwrap, "#!/bin/sh\nexec sleep 60", 0o755);
  const pi = await world.local(options);
  expect((await run(pi, "scout")).text).toContain("bwrap did not start within 2");
  world.write(bwrap, broken, 0o755);
  expect((await run(pi, "scout")).text).toContain("tried again");
});

test("gitDiff runs clean filters in the sandbox, and lists new files above its folder", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  world.write(".gitattributes", "*.txt filter=loud\n");
  world.write("sub/a.txt", "old\n");
  commitAll(world.project);
  git(world.project, "config", "filter.loud.clean", "touch leak; tr a-z A-Z");
  world.write("sub/a.txt", "new\n");
  world.write("above.md", "");
  world.roles([
    { name: "checker", readOnly: true, autoContext: ["gitDiff"] },
    { name: "reader", readOnly: true, tools: ["read"], autoContext: ["gitDiff"] },
  ]);
  const pi = await world.local();

  for (const role of ["checker", "reader"]) {
    await run(pi, role, { cwd: "sub" });
    expect(world.childRequests.at(-1).last.text).toMatch(/\+NEW.*New files:.*above\.md/s);
    expect(existsSync(join(world.project, "leak")), role).toBe(false);
  }
});

test("where powershell stands in for bash, roles get it or are denied it as bash", async ({
  world,
}) => {
  world.roles([{ name: "plain" }, { name: "careful", denyTools: ["bash"] }]);
  const pi = await world.start({ args: ["--tools", "read,edit,write,powershell,subagent"] });
  for (const role of ["worker", "plain"]) {
    expect((await run(pi, role)).text).not.toContain("Ran without");
    expect(lastTools(world)).toContain("powershell");
  }
  await run(pi, "careful");
  expect(lastTools(world)).not.toContain("powershell");
});

test.for([
  [[], "ok"],
  [["--mode", "json"], '"agent_settled"'],
  [["@notes.md"], "ok"],
])("the prompt after --coordinator runs once, with %j", async ([more, printed], { world }) => {
  world.write("notes.md", "some notes");
  const { stdout, exitCode } = await world.run({ args: ["--coordinator", "do this", ...more] });
  expect({ stdout, exitCode }).toEqual({ stdout: expect.stringContaining(printed), exitCode: 0 });
  expect(world.parentRequests).toMatchObject([
    { tools: ["subagent", "subagents"], last: { text: expect.stringMatching(/do this$/) } },
  ]);
});

test("the prompt after --coordinator runs in the terminal", async ({ world, skip }) => {
  needs(skip, "tmux", "-V");
  world.parent = ({ last }) => `heard: ${last.text}`;
  const terminal = await Terminal.open(world, 80, 30, { args: ["--coordinator", "do this"] });
  await terminal.shows(/heard: do this/);
  expect(world.parentRequests).toHaveLength(1);
  terminal.tmux("kill-server");
});

test("the prompt after --coordinator joins piped text, and fails aloud without a login", async ({
  world,
}) => {
  const args = ["--coordinator", "do this"];
  const how = { cwd: world.project, env: world.env(), extendEnv: false, input: "piped" };
  await execa(process.execPath, world.command({ args }), how);
  expect(world.parentRequests.map(({ last }) => last.text)).toEqual(["piped\ndo this"]);

  world.write(join(world.agentDir, "models.json"), { providers: {} });
  expect(await world.run({ args })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/API key|model/),
  });
});

test("a role with extensions fails if it gets none of its tools", async ({ world }) => {
  const late = `pi.on("before_agent_start", () => pi.registerTool({ name: "late", description: "", parameters: { type: "object" }, execute: async () => ({ content: [] }) }));`;
  const extensions = [world.extension("late", late)];
  const empty = { typo: ["lait"], forgetful: ["remember"], barred: ["ed*", "ask_parent"] };
  const lists = { ...empty, patient: ["late"], thinker: [] };
  world.roles(
    Object.entries(lists).map(([name, tools]) => ({
      name,
      tools,
      extensions,
      denyTools: ["edit"],
    })),
  );
  const pi = await world.start();

  for (const [name, [first]] of Object.entries(empty)) {
    expect((await run(pi, name)).results, name).toMatchObject([
      { status: "failed", error: expect.stringContaining(`none of its tools (${first})`) },
    ]);
  }
  expect(world.childRequests).toEqual([]);
  for (const name of ["patient", "thinker"]) {
    expect((await run(pi, name)).results, name).toMatchObject([{ status: "completed", notes: [] }]);
  }
});

test("backgroundTools binds the runs that a detached run has started", async ({ world }) => {
  world.settings({ maxDepth: 2, backgroundTools: ["read"] });
  const detached = gate();
  const lead = steps(tool("subagent", { agent: "worker", task: "leaf" }));
  const leaf = steps({ holdText: detached, ...bash("echo ran") });
  world.child = (request) => (request.messages[0].text === "leaf" ? leaf : lead)(request);
  const pi = await world.local();
  const finish = await pi.begin(calling(["subagent", { agent: "worker", task: "go" }]));
  await until(() => world.childRequests.length === 2);
  await pi.command("/subagents detach");
  await finish();
  detached.open();
  expect((await until(() => pi.pushes()[0])).text).toContain("your role may not use bash");
});
