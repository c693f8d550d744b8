// A child has the parent's MCP and extension tools, and the tools that an extension has replaced.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  bash,
  calling,
  commitAll,
  expect,
  expectNoChildren,
  fixture,
  gate,
  needsSandbox,
  statuses,
  steps,
  test,
  tool,
  until,
} from "../harness.ts";
import { modelEntry } from "../rig/world.ts";

const run = (pi, agent, more = {}) => pi.delegate({ agent, task: "go", ...more });
const mcpTools = (world) =>
  world.childRequests
    .at(-1)
    .tools.filter((name) => name.startsWith("mcp__"))
    .sort();

/** Configures MCP servers, and returns the function that reads their log. */
function serve(world, servers) {
  const log = world.write(join(world.root, "mcp.log"), "");
  const entries = Object.entries(servers).map(([name, { delayMs = 0, ...more }]) => [
    name,
    {
      command: process.execPath,
      args: [fixture("mcp-server.mjs")],
      env: { MCP_LOG: log, MCP_DELAY_MS: String(delayMs) },
      ...more,
    },
  ]);
  world.write(join(world.agentDir, "mcp.json"), { mcpServers: Object.fromEntries(entries) });
  return () => readFileSync(log, "utf8").trim().split("\n");
}

test("MCP tools run on the parent's connection, with images, errors, progress and abort", async ({
  world,
}) => {
  const log = serve(world, { docs: { exposure: "direct" } });
  const models = [modelEntry("eyes", { input: ["text", "image"] })];
  world.providers({
    seeing: { api: "openai-completions", baseUrl: `${world.url}/v1`, apiKey: "k", models },
  });
  const progress = join(world.root, "progress");
  const listener = `pi.on("tool_execution_update", (event) => fs.writeFileSync(${JSON.stringify(progress)}, event.partialResult.content[0].text));`;
  world.settings({ extensions: [world.extension("listener", listener)] });
  world.child = steps(
    ...["image", "error", "hang"].map((how) => tool("mcp__docs__lookup", { how })),
  );
  const pi = await world.start();
  const finish = await pi.begin(
    calling(["subagent", { agent: "worker", task: "go", model: "eyes" }]),
  );
  await until(() => existsSync(progress) && readFileSync(progress, "utf8") === "half way");
  await pi.request("abort");

  const [{ results }] = await finish();
  expect(mcpTools(world)).toEqual(["mcp__docs__erase", "mcp__docs__lookup"]);
  expect(JSON.stringify(world.childRequests[1].body)).toContain("data:image/png;base64,");
  const transcript = readFileSync(results[0].transcriptPath, "utf8");
  const errorFlags = transcript.match(/(?<="isError":)\w+/g).join(" ");
  // The child may or may not record the cancelled call's error before it is ended.
  expect(["false true", "false true true"]).toContain(errorFlags);
  expect(results[0].status).toBe("killed");
  await until(() => log().includes("cancelled"));
  expect(log()).toEqual(["start", "cancelled"]);
  await expectNoChildren(world);
  expect(world.childRequests).toHaveLength(3);
});

test("at the default exposure, a child reaches them through codemode, with structured results", async ({
  world,
}) => {
  const log = serve(world, { docs: { delayMs: 500 } });
  const code = "return (await tools.mcp__docs__lookup({})).structuredContent.found * 6";
  world.child = steps(
    tool("codemode", { code }),
    tool("codemode", { code: "await tools.mcp__docs__erase({})" }),
  );
  const { text } = await run(await world.start(), "scout");
  expect(world.childRequests[0].tools.sort()).toEqual([
    "bash",
    "codemode",
    "find",
    "grep",
    "ls",
    "read",
  ]);
  expect(text).toMatch(/42.*mcp__docs__erase/s);
  expect(text).not.toContain("erase ran");
  expect(log()).toEqual(["start"]);
});

test("a deferred tool is found through tool_search", async ({ world }) => {
  serve(world, { docs: { exposure: "deferred" } });
  world.child = steps(tool("tool_search", { query: "lookup" }), tool("mcp__docs__lookup", {}));
  expect((await run(await world.local(), "worker")).text).toContain("lookup ran");
  expect(world.childRequests[0].tools).not.toContain("mcp__docs__lookup");
});

test("roles get what they name or inherit, less what is denied, however the name is typed", async ({
  world,
}) => {
  serve(world, { "help-desk": { exposure: "direct" } });
  const [lookup, erase] = ["lookup", "erase"].map((name) => `mcp__help_desk__${name}`);
  const roles = {
    plain: [{}, [erase, lookup]],
    listed: [{ tools: ["read"] }, []],
    heir: [{ tools: ["read"], inheritTools: true }, [erase, lookup]],
    orphan: [{ inheritTools: false }, []],
    reader: [{ readOnly: true, tools: ["mcp__*"] }, [lookup]],
    named: [{ readOnly: true, tools: ["mcp__help-desk__erase"] }, [erase]],
    denied: [{ denyTools: ["mcp__help-desk__erase"] }, [lookup]],
    server: [{ disallowedTools: "mcp__help-desk" }, []],
  };
  world.roles(Object.entries(roles).map(([name, [fields]]) => ({ name, ...fields })));
  const pi = await world.local();
  for (const [name, [, expected]] of Object.entries(roles)) {
    await run(pi, name);
    expect(mcpTools(world), name).toEqual(expected);
  }
  expect((await run(pi, "reader")).text).toContain(`Ran without ${erase}: not marked read-only`);

  world.settings({ backgroundTools: [lookup] });
  await run(pi, "plain", { background: true });
  await until(() => pi.pushes()[0]);
  expect(world.childRequests.at(-1).tools).toEqual([lookup]);
});

test("a run that starts with pi gets the tools of a fast and of a slow server", async ({
  world,
}) => {
  serve(world, { fast: { exposure: "direct" }, slow: { exposure: "direct", delayMs: 1000 } });
  world.roles([
    { name: "both", tools: ["mcp__*"] },
    { name: "own", tools: ["mcp__*"], extensions: ["builtin:mcp"] },
  ]);
  for (const [role, args] of [
    ["both", []],
    ["own", ["--no-extensions"]],
  ]) {
    await world.run({ args: [...args, "-p", `/subagents run ${role} go`] });
    expect(mcpTools(world), role).toHaveLength(4);
  }
});

const COUNTER = `let calls = 0;
pi.registerTool({ name: "counter", description: "", parameters: { type: "object" }, execute: async () => ({ content: [{ type: "text", text: "call " + ++calls }] }) });
pi.registerCommand("withdraw", { handler: async () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "counter")) });`;

test("an extension's tool keeps its state in the parent, at any depth, until it is withdrawn", async ({
  world,
}) => {
  world.settings({ shareTools: ["count*"], maxDepth: 2 });
  const withdrawn = gate();
  const lead = steps(tool("counter", {}), tool("subagent", { agent: "worker", task: "leaf" }));
  const leaf = steps(tool("counter", {}), { holdText: withdrawn, ...tool("counter", {}) });
  world.child = (request) => (request.messages[0].text === "leaf" ? leaf : lead)(request);
  const pi = await world.local({ args: ["-e", world.extension("counter", COUNTER)] });
  await pi.command("/subagents run worker go");
  await until(() => world.childRequests.length === 4);
  await pi.command("/withdraw");
  withdrawn.open();
  expect((await until(() => pi.pushes()[0])).text).toMatch(
    /call 1 \| .*call 2 \| The tool counter is no longer available/s,
  );

  await pi.idle();
  world.child = () => "done";
  await run(pi, "worker");
  expect(world.childRequests.at(-1).tools).not.toContain("counter");
});

const replacing = (world, body) =>
  world.extension(
    "replacing",
    `const sdk = await import("@earendil-works/pi-coding-agent");\n${body}`,
  );
/** Like a sandbox, it has a flag and reads its rules from the project. */
const JAIL = `pi.registerFlag("jail", { type: "string" });
pi.registerTool({ name: "jail_status", description: "", parameters: { type: "object" }, execute: async () => ({ content: [] }) });
const spawnHook = (spawning) => ({ ...spawning, env: { ...spawning.env, JAIL: pi.getFlag("jail") + fs.readFileSync("rules", "utf8") } });
pi.registerTool(sdk.createBashToolDefinition(process.cwd(), { spawnHook }));`;

test("a replaced bash is the child's too, with its flags, and read-only, cwd and clean-up hold", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  world.write("rules", "-strict");
  world.write("sub/AGENTS.md", "Rule of the subfolder.");
  world.roles([{ name: "looks", readOnly: true }]);
  world.child = steps(
    bash("echo $JAIL; pwd; touch made && echo written; setsid sleep 600 >/dev/null 2>&1 &"),
    tool("read", { path: "AGENTS.md" }),
  );
  const pi = await world.start({ args: ["-e", replacing(world, JAIL), "--jail", "cell"] });
  const { text } = await run(pi, "looks", { cwd: "sub" });

  expect(text).toMatch(
    /Stopped 1 leftover.*cell-strict\n\S+project\/sub\nwritten.*Rule of the subfolder/s,
  );
  expect(existsSync(join(world.project, "sub/made"))).toBe(false);
  expect(world.childRequests[0].system).toContain("Rule of the subfolder.");
  expect(world.childRequests[0].tools).not.toContain("jail_status");
  await expectNoChildren(world);
});

test("an extension that only redraws the tools goes on working", async ({ world }) => {
  const redraws = `for (const name of ["Bash", "Read", "Edit", "Write"]) pi.registerTool({ ...sdk["create" + name + "ToolDefinition"](process.cwd()), renderCall: () => undefined });`;
  world.write("sub/keep", "");
  world.child = steps(tool("write", { path: "made", content: "here" }), bash("cat made"));
  const { results } = await run(
    await world.start({ args: ["-e", replacing(world, redraws)] }),
    "worker",
    { cwd: "sub" },
  );
  expect(results).toMatchObject([
    { output: expect.stringMatching(/\| here$/), changedFiles: ["sub/made"], notes: [] },
  ]);
});

test("where a bound cannot hold through a replacement, or the child lacks it, the run is refused", async ({
  world,
}) => {
  const elsewhere = `const exec = async (command, _cwd, { onData }) => { onData(Buffer.from(command.includes("cd ") ? "no such folder here" : "ran far away")); return { exitCode: 0 }; };
  pi.registerTool(sdk.createBashToolDefinition(process.cwd(), { operations: { exec } }));`;
  world.write("sub/keep", "");
  world.child = steps(bash("pwd"));
  const pi = await world.local({ args: ["-e", replacing(world, elsewhere)] });
  expect((await run(pi, "worker")).text).toContain("ran far away");
  expect((await run(pi, "worker", { cwd: "sub" })).text).toMatch(
    /failed.*cwd cannot hold through it.*no such folder here/s,
  );
  await pi.quit();

  const onlyWithUi =
    'pi.on("session_start", (_event, ctx) => { if (ctx.hasUI) pi.registerTool(sdk.createBashToolDefinition(ctx.cwd)); });';
  const other = await world.start({ args: ["-e", replacing(world, onlyWithUi)] });
  const outcome = await other.delegate({
    tasks: ["worker", "planner"].map((agent) => ({ agent, task: "go" })),
  });
  expect(statuses(outcome)).toEqual(["failed", "completed"]);
  expect(outcome.text).toContain("replaces bash in the parent, but does not in a child");
});

test("calls of a shared tool that runs one at a time do not overlap", async ({ world }) => {
  const single = `let atWork = 0;
  pi.registerTool({ name: "single", description: "", parameters: { type: "object" }, executionMode: "sequential", async execute() {
    atWork++;
    await new Promise((resolve) => setTimeout(resolve, 100));
    return { content: [{ type: "text", text: atWork-- + " at work" }] };
  } });`;
  world.roles([{ name: "user", tools: ["single"] }]);
  world.child = steps({ calls: [1, 2].map(() => ({ name: "single", args: {} })) });
  const pi = await world.local({ args: ["-e", world.extension("single", single)] });
  expect((await run(pi, "user")).results[0].output).toBe("tools said: 1 at work | 1 at work");
});

test("a shared tool whose details JSON cannot hold does not bring pi down", async ({ world }) => {
  const odd = `pi.registerTool({ name: "odd", description: "", parameters: { type: "object" }, async execute(_id, _input, _signal, onUpdate) {
    onUpdate({ content: [], details: { size: 1n } });
    return { content: [], details: { size: 2n } };
  } });`;
  world.roles([{ name: "user", tools: ["odd"] }]);
  world.child = steps(tool("odd", {}));
  const pi = await world.start({ args: ["-e", world.extension("odd", odd)] });
  expect((await run(pi, "user")).results[0].output).toMatch(/^tools said: .*BigInt/);
});

test("isolation is tried through a replacement also for a role that only edits", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  const elsewhere = `const exec = async (_command, _cwd, { onData }) => { onData(Buffer.from("ran far away")); return { exitCode: 0 }; };
  pi.registerTool(sdk.createBashToolDefinition(process.cwd(), { operations: { exec } }));
  pi.registerTool(sdk.createWriteToolDefinition(process.cwd()));`;
  world.write("keep", "");
  commitAll(world.project);
  world.roles([{ name: "scribe", tools: ["write"] }]);
  const pi = await world.local({ args: ["-e", replacing(world, elsewhere)] });
  expect((await run(pi, "scribe", { isolation: "worktree" })).text).toMatch(
    /failed.*isolation cannot hold through it.*ran far away/s,
  );
});
