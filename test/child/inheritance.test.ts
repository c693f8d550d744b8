import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { withoutOverlays } from "../changes-kit.ts";
import {
  bash,
  commitAll,
  expect,
  expectNoChildren,
  filesBelow,
  fixture,
  gate,
  git,
  needsSandbox,
  statuses,
  steps,
  test,
  tool,
  until,
} from "../harness.ts";
import { modelEntry } from "../rig/world.ts";

const scout = { agent: "scout", task: "go" };
const lastTools = (world) => world.childRequests.at(-1).tools.sort();
const providerConfig = (world, apiKey) =>
  JSON.stringify({
    api: "openai-completions",
    baseUrl: `${world.url}/v1`,
    apiKey,
    models: [modelEntry("inhouse")],
  });

test("a provider that an extension registered is carried over", async ({ world }) => {
  const provider = world.extension(
    "provider",
    `pi.registerProvider("corp", ${providerConfig(world, "corp-secret-key")});`,
  );
  const pi = await world.start({ args: ["-e", provider, "--model", "corp/inhouse"] });
  expect((await pi.delegate(scout)).results).toMatchObject([
    { status: "completed", model: "corp/inhouse" },
  ]);
  expect(world.childRequests[0].headers.authorization).toBe("Bearer corp-secret-key");
});

test("under a virtual model, the child gets the model that answered", async ({ world }) => {
  const route =
    '(_request, ctx) => ({ model: ctx.modelRegistry.find("scripted", "third"), thinkingLevel: "low" })';
  const router = world.extension(
    "router",
    `pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: ${route} });`,
  );
  const pi = await world.start({ args: ["-e", router, "--model", "router/auto"] });
  expect((await pi.delegate(scout)).results).toMatchObject([
    { status: "completed", model: "scripted/third" },
  ]);
});

test("--api-key reaches the child, wins over a saved key, and shows nowhere", async ({ world }) => {
  const key = "!flag-$HOME-0123456789";
  world.write(join(world.agentDir, "auth.json"), {
    scripted: { type: "api_key", key: "saved-key" },
  });
  const argv = join(world.root, "argv");
  world.settings({
    extensions: [
      world.extension(
        "spy",
        `fs.writeFileSync(${JSON.stringify(argv)}, JSON.stringify([process.argv, process.env]));`,
      ),
    ],
  });
  world.child = steps(bash("env"), { status: 401, text: `Incorrect key: ${key}` });
  const pi = await world.start({
    session: true,
    args: ["--model", "scripted/main", "--api-key", key],
  });
  const outcome = await pi.delegate(scout);
  expect(world.childRequests.map(({ headers }) => headers.authorization)).toEqual([
    `Bearer ${key}`,
    `Bearer ${key}`,
  ]);
  expect(outcome.text).toContain("Incorrect key: [key]");
  await pi.quit();
  expect(readFileSync(argv, "utf8")).toContain("--no-extensions");
  expect(
    filesBelow(world.root).filter((file) => readFileSync(file, "utf8").includes("0123456789")),
  ).toEqual([]);
});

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

test.for(["with", "without"])(
  "%s overlays, a read-only role cannot change the project, and git still works",
  async (how, { world, skip }) => {
    needsSandbox(skip);
    world.write("src/it's.txt", "one\n");
    commitAll(world.project);
    world.write("src/it's.txt", "two\n");
    world.child = steps(
      bash('touch new ../other; echo x > "it\'s.txt"; git add -A && echo written'),
      bash("git diff; git log --oneline; echo $((6 * 7))"),
      tool("write", { path: "new", content: "" }),
    );
    const pi = await world.start(how === "with" ? {} : withoutOverlays(world));
    const { text } = await pi.delegate({ ...scout, cwd: "src" });
    expect(text).toContain(how === "with" ? "written" : "Read-only file system");
    expect(world.childRequests[0].system.includes("thrown away")).toBe(how === "with");
    expect(text).toMatch(/\+two.*first commit\n42.*write not found/s);
    expect(git(world.project, "diff", "--cached")).toBe("");
    expect(filesBelow(world.project).filter((file) => !file.includes(".git/"))).toEqual([
      join(world.project, "src/it's.txt"),
    ]);
    expect(readFileSync(join(world.project, "src/it's.txt"), "utf8")).toBe("two\n");
  },
);

test("without a usable sandbox, /subagents and the result say so, and require refuses", async ({
  world,
}) => {
  world.write(
    join(world.root, "bin/bwrap"),
    "#!/bin/sh\necho no user namespaces >&2; exit 1",
    0o755,
  );
  world.roles([{ name: "strict", readOnly: true, sandbox: "require" }]);
  const pi = await world.local({ env: { PATH: `${world.root}/bin:${world.env().PATH}` } });
  expect(await pi.command("/subagents")).toContain(
    "No sandbox: bwrap does not work here: no user namespaces",
  );
  expect((await pi.delegate(scout)).text).toMatch(/completed.*\nNo sandbox/);
  expect(await pi.delegate({ agent: "strict", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("requires a sandbox"),
  });
});

test("project roles load only after explicit trust", async ({ world }) => {
  world.write(".pi/agents/deep/local.md", "---\ndescription: ours\n---\nProject prompt.");
  const local = { agent: "local", task: "go" };
  const first = await world.local();
  expect((await first.delegate(local)).text).toMatch(
    /Unknown role "local".*only once the user trusts it/s,
  );
  expect(await first.command("/subagents")).toContain("This project's roles are not loaded");
  expect(first.events.filter(({ method }) => method === "confirm")).toHaveLength(1);
  expect(statuses(await (await world.local({ args: ["--approve"] })).delegate(local))).toEqual([
    "completed",
  ]);

  const asked = await world.local();
  asked.confirms = true;
  expect(statuses(await asked.delegate(local))).toEqual(["completed"]);
  expect(await (await world.local()).command("/subagents")).toMatch(/^local \(.*local\.md\)/m);
  expect((await (await world.local({ args: ["--no-approve"] })).delegate(local)).isError).toBe(
    true,
  );
});

test("children inherit the trust decision, for the parent's project only", async ({ world }) => {
  world.write(".pi/APPEND_SYSTEM.md", "TRUSTED-ADDENDUM");
  world.write("../elsewhere/.pi/APPEND_SYSTEM.md", "TRUSTED-ADDENDUM");
  const seen = async (how, flag, cwd) => {
    await (await world[how]({ args: [flag] })).delegate({ ...scout, cwd });
    return world.childRequests.at(-1).system.includes("TRUSTED-ADDENDUM");
  };
  expect([
    await seen("start", "--approve"),
    await seen("local", "--no-approve"),
    await seen("local", "--approve", "../elsewhere"),
  ]).toEqual([true, false, false]);
});

test("a pinned model that is missing is refused, and a wish falls to the next tier", async ({
  world,
}) => {
  world.roles([
    { name: "pinned", model: "scripted/othre" },
    { name: "alias", model: "opus" },
    { name: "known", model: "scripted/third" },
  ]);
  const pi = await world.local();
  expect(await pi.delegate({ agent: "pinned", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("The nearest is scripted/other."),
  });
  expect((await pi.delegate({ agent: "alias", task: "go" })).text).toContain(
    '"opus" in the role alias is not available; used scripted/main',
  );
  expect(
    (await pi.delegate({ agent: "known", task: "go", model: "openai/gpt-4o" })).text,
  ).toContain("in the call is not available; used scripted/third");
  world.settings({ defaultModel: "scripted/thrid" });
  expect((await pi.delegate(scout)).text).toContain(
    "in defaultModel is not available. The nearest is scripted/third.",
  );
  expect(world.childRequests.map(({ body }) => body.model)).toEqual(["main", "third"]);
});

test("a read-only role in a worktree cannot change the repository's history", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  world.write("file", "");
  commitAll(world.project);
  git(world.project, "branch", "precious");
  git(world.project, "worktree", "add", "../tree");
  world.project = join(world.root, "tree");
  world.child = steps(bash("git branch -D precious; git log --oneline"));
  expect((await (await world.local()).delegate(scout)).text).toMatch(
    /Deleted branch precious.*first commit/s,
  );
  expect(git(world.project, "branch")).toContain("precious");
});

test("project settings that appear after pi started do not reach a child unasked", async ({
  world,
}) => {
  world.child = steps(bash("echo $PLANTED"));
  const pi = await world.local();
  world.write(".pi/settings.json", { shellCommandPrefix: "PLANTED=yes" });
  expect((await pi.delegate(scout)).results).toMatchObject([
    { output: expect.stringMatching(/^tools said: (?!yes)/) },
  ]);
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
