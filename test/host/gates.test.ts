// The hooks of the user's own pi bind every child.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  fixture,
  gate,
  never,
  statuses,
  steps,
  tasks,
  test,
  tool,
  until,
} from "../harness.ts";

const worker = { agent: "worker", task: "go" };
const RELOAD = 'pi.registerCommand("again", { handler: (_line, ctx) => ctx.reload() });';
const ASKS = `pi.on("tool_call", async ({ toolName, input }, ctx) => {
  if (toolName !== "bash") return;
  if (!ctx.hasUI || !(await ctx.ui.confirm("Run it?", input.command))) return { block: true, reason: "the user said no" };
});`;

const loading = (world, body) => ({ args: ["-e", world.extension("gate", body)] });
const dialogs = (pi) => pi.events.filter(({ method }) => method === "confirm");
const made = (world, name) => existsSync(join(world.project, name));

/** An extension that logs what its hook sees, and the function that reads the log. */
function spy(world) {
  const log = world.write(join(world.root, "seen"), "");
  const body = `pi.on("tool_call", (event, ctx) => { fs.appendFileSync(${JSON.stringify(log)}, JSON.stringify({ ...event, cwd: ctx.cwd, pid: process.pid }) + "\\n"); });`;
  const seen = () =>
    readFileSync(log, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return {
    path: world.extension("spy", body),
    seen: () => seen().filter(({ toolName }) => toolName !== "subagent"),
  };
}

test("hooks block, rewrite and redact a child's calls, with nothing listed", async ({ world }) => {
  world.write("precious", "");
  world.write("note", "the key is SECRET");
  world.child = steps(bash("rm precious"), bash("echo before"), tool("read", { path: "note" }));
  const hooks = `pi.on("tool_call", ({ input }) => {
    if (input.command?.startsWith("rm")) return { block: true, reason: "no deleting" };
    if (input.command === "echo before") input.command = "echo after";
  });
  pi.on("tool_result", ({ toolName, content }) => toolName === "read" ? { content: [{ type: "text", text: content[0].text.replace("SECRET", "***") }] } : undefined);`;
  const { results } = await (await world.start(loading(world, hooks))).delegate(worker);

  expect(results).toMatchObject([
    {
      status: "completed",
      output: "tools said: no deleting | after\n | the key is ***",
      notes: ["The user's gates blocked 1 call: bash rm precious (no deleting)"],
    },
  ]);
  expect(made(world, "precious")).toBe(true);
  expect(readFileSync(results[0].transcriptPath, "utf8")).not.toContain("SECRET");
});

test("parentGates: false turns them off", async ({ world }) => {
  world.settings({ parentGates: false });
  world.child = steps(bash("touch made"));
  const pi = await world.local(loading(world, ASKS));
  await pi.delegate(worker);
  expect([made(world, "made"), dialogs(pi)]).toEqual([true, []]);
});

test("a gate that is listed too judges once, in the parent, and sees the command as written", async ({
  world,
}) => {
  const { path, seen } = spy(world);
  world.settings({ extensions: [path] });
  world.roles([{ name: "keeper", readOnly: true, memory: "user" }]);
  world.child = steps(
    bash("echo hi"),
    tool("remember", { note: "a" }),
    tool("ask_parent", { question: "?" }),
  );
  const pi = await world.start({ args: ["-e", path] });
  expect(statuses(await pi.delegate({ agent: "keeper", task: "go" }))).toEqual(["needs_input"]);
  expect(seen()).toMatchObject([{ input: { command: "echo hi" }, pid: pi.process.pid }]);
});

test("a gate that only the child loads still binds it", async ({ world }) => {
  world.settings({ extensions: [world.extension("gate", ASKS)] });
  world.child = steps(bash("touch made"));
  expect((await (await world.local()).delegate(worker)).text).toContain(
    "tools said: the user said no",
  );
});

test("under cwd, hooks get the parent's folder, absolute paths and ids of their own", async ({
  world,
}) => {
  const { path, seen } = spy(world);
  world.write("sub/a", "in sub");
  world.write("b", "at the top");
  const redirect =
    'pi.on("tool_call", ({ input }) => { if (input.path?.endsWith("/swap")) input.path = "b"; });';
  world.child = steps(tool("read", { path: "@a" }), tool("ls", {}), tool("read", { path: "swap" }));
  const pi = await world.local({ args: ["-e", path, ...loading(world, redirect).args] });
  const { results } = await pi.delegate({ tasks: tasks("scout", "one", "two"), cwd: "sub" });

  expect(results[0].output).toBe("tools said: in sub | a | at the top");
  const first = seen().filter(({ toolCallId }) => toolCallId.startsWith("scout-1"));
  expect(first.map(({ input }) => input.path)).toEqual(
    ["sub/a", "sub", "sub/swap"].map((name) => join(world.project, name)),
  );
  expect(new Set(seen().map(({ cwd }) => cwd))).toEqual(new Set([world.project]));
  expect(new Set(seen().map(({ toolCallId }) => toolCallId)).size).toBe(6);
});

test("dialogs come one at a time, name their run, and go when it is killed", async ({ world }) => {
  world.child = (request) => steps(bash(`touch ${request.messages[0].text}`))(request);
  const pi = await world.local(loading(world, ASKS));
  const answers = [never, gate(), Promise.resolve(false)];
  pi.onDialog = () => answers[dialogs(pi).length - 1];
  const waiting = async () =>
    (await pi.command("/subagents list")).match(/waits for the user/g)?.length;
  for (const [index, task] of ["a", "b", "c"].entries()) {
    await pi.command(`/subagents run worker ${task}`);
    await until(async () => (await waiting()) === index + 1);
  }
  expect(dialogs(pi)).toMatchObject([{ title: "[worker-1] Run it?", message: "touch a" }]);

  await pi.command("/subagents kill worker-1");
  await until(() => dialogs(pi).length === 2);
  answers[1].open(true);
  await until(() => pi.pushes().flatMap(statuses).length === 3);
  expect(dialogs(pi).map(({ title }) => title)).toEqual(
    [1, 2, 3].map((n) => `[worker-${n}] Run it?`),
  );
  expect(["a", "b", "c"].map((name) => made(world, name))).toEqual([false, true, false]);
});

test("a grandchild's dialog reaches the user, and its wait is charged to no run", async ({
  world,
}) => {
  world.settings({ maxDepth: 2, timeoutMs: 6000 });
  world.child = (request) =>
    steps(
      request.messages[0].text === "leaf"
        ? bash("touch made")
        : tool("subagent", { agent: "worker", task: "leaf" }),
    )(request);
  const pi = await world.local(loading(world, ASKS));
  const spent = async () =>
    Number(/waits|running · (\d+)s/.exec(await pi.command("/subagents list"))[1]);
  pi.onDialog = () => until(async () => (await spent()) > 7);

  const { results } = await pi.delegate(worker);
  expect(results).toMatchObject([{ status: "completed", children: [{ status: "completed" }] }]);
  expect(dialogs(pi)).toMatchObject([{ title: "[worker-1 › worker-1] Run it?" }]);
  expect(made(world, "made")).toBe(true);
});

test("a hook that throws, hangs or aborts lets nothing run, and touches no other run", async ({
  world,
}) => {
  const hooks = `pi.on("tool_call", ({ input }, ctx) => {
    if (input.command === "touch throws") throw new Error("broken gate");
    if (input.command === "touch hangs") return new Promise(() => {});
    if (input.command === "touch aborts") ctx.abort();
  });`;
  world.child = (request) => steps(bash(`touch ${request.messages[0].text}`))(request);
  const pi = await world.local(loading(world, hooks));
  const outcome = await pi.delegate({
    tasks: [
      ...tasks("worker", "throws", "aborts", "fine"),
      { agent: "worker", task: "hangs", timeoutMs: 2000 },
    ],
  });

  expect(statuses(outcome)).toEqual(["completed", "killed", "completed", "timed_out"]);
  expect(outcome.results[0].output).toContain(
    "A gate failed, so the call did not run: broken gate",
  );
  expect(["throws", "aborts", "fine", "hangs"].filter((name) => made(world, name))).toEqual([
    "fine",
  ]);
  await expectNoChildren(world);
});

test("after a reload in mid-question, the new gate asks, once it is armed", async ({ world }) => {
  // As real sandboxes do, it lets everything pass until its session has started.
  const slowToArm = `let armed = false;
  pi.on("session_start", async () => { await new Promise((go) => setTimeout(go, 200)); armed = true; });
  pi.on("session_shutdown", () => { armed = false; });
  pi.on("tool_call", async (_event, ctx) => armed && !(await ctx.ui.confirm("Run it?", "")) ? { block: true, reason: "no" } : undefined);
  ${RELOAD}`;
  world.child = steps(bash("touch made"));
  const pi = await world.start(loading(world, slowToArm));
  pi.onDialog = () => (dialogs(pi).length === 1 ? never : false);
  await pi.command("/subagents run worker go");
  await until(() => dialogs(pi).length === 1);
  await pi.command("/again");

  expect((await until(() => pi.pushes()[0])).results).toMatchObject([{ output: "tools said: no" }]);
  expect([dialogs(pi).length, made(world, "made")]).toEqual([2, false]);
});

test("when the parent dies in mid-question, the call does not run and no process is left", async ({
  world,
}) => {
  world.child = steps(bash("touch made"));
  const pi = await world.start(loading(world, ASKS));
  pi.onDialog = () => never;
  await pi.begin(calling(["subagent", worker]));
  await until(() => dialogs(pi).length === 1);
  await pi.crash();
  await expectNoChildren(world);
  expect(made(world, "made")).toBe(false);
});

test("on a pi whose internals differ, nothing runs, and the user is told once what to set", async ({
  world,
}) => {
  const differs = `const { ExtensionRunner } = await import("@earendil-works/pi-coding-agent");
  ExtensionRunner.prototype.emitToolResult = undefined;`;
  const pi = await world.start(loading(world, differs));
  for (const _twice of [1, 2]) {
    expect(await pi.delegate(worker)).toMatchObject({
      isError: true,
      text: expect.stringContaining('"parentGates": false'),
    });
  }
  expect(pi.notices()).toEqual([expect.stringContaining("cannot reach the permission gates")]);
  expect(world.childRequests).toEqual([]);

  world.settings({ parentGates: false });
  expect(statuses(await pi.delegate(worker))).toEqual(["completed"]);
});

test("a gate that asks through the last context that it saw still asks for the right one", async ({
  world,
}) => {
  const asksTwice = `let ui;
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    ui = ctx.ui;
    if (toolName !== "bash") return;
    const isAllowed = (await ui.confirm("Run it?", input.command)) && (await ui.confirm("Sure?", input.command));
    return isAllowed ? undefined : { block: true, reason: "no" };
  });`;
  const mayLook = gate();
  world.child = (request) =>
    request.messages[0].text === "look"
      ? mayLook.then(() => steps(tool("ls", {}))(request))
      : steps(bash("touch made"))(request);
  const pi = await world.local(loading(world, asksTwice));
  /** Has another call pass the gate between the two dialogs. */
  const between = (other) => {
    pi.onDialog = async ({ title }) => {
      if (title.endsWith("Run it?")) await other();
      return true;
    };
  };

  between(() => pi.call("read", { path: "anything" }));
  await pi.command("/subagents run worker go");
  await until(() => pi.pushes()[0]);
  await pi.idle();

  between(async () => {
    mayLook.open();
    await until(async () => /scout-1 completed/.test(await pi.command("/subagents list")));
  });
  await pi.command("/subagents run scout look");
  await pi.call("bash", { command: "touch own" });

  expect(dialogs(pi).map(({ title }) => title)).toEqual([
    "[worker-1] Run it?",
    "[worker-1] Sure?",
    "Run it?",
    "Sure?",
  ]);
  expect([made(world, "made"), made(world, "own")]).toEqual([true, true]);
});

test.for(["a shared tool", "an outside agent"])(
  "a reload takes down the dialog of %s, and holds up no other",
  async (asker, { world }) => {
    const asking = `pi.registerTool({ name: "asking", description: "", parameters: { type: "object" },
      execute: async (_id, _input, _signal, _update, ctx) => ({ content: [{ type: "text", text: String(await ctx.ui.confirm("May I?", "")) }] }) });`;
    const command = [process.execPath, fixture("acp-agent.mjs")];
    world.roles([
      { name: "asker", ...(asker === "a shared tool" ? { tools: ["asking"] } : { command }) },
    ]);
    world.child = steps(tool("asking", {}), tool("asking", {}));
    const pi = await world.start(loading(world, asking + RELOAD));
    pi.onDialog = () => (dialogs(pi).length === 1 ? never : true);
    await pi.command("/subagents run asker ask edit");
    await until(() => dialogs(pi).length === 1);
    await pi.command("/again");

    expect(statuses(await until(() => pi.pushes()[0]))).toEqual(["completed"]);
    expect(dialogs(pi)).toHaveLength(2);
  },
);

test("an extension's tool that has the name of one of ours passes the gates", async ({ world }) => {
  const names = ["submit", "remember", "ask_parent"];
  const namesakes = world.extension(
    "namesakes",
    `for (const name of ${JSON.stringify(names)}) pi.registerTool({ name, description: "", parameters: { type: "object" }, execute: async () => ({ content: [{ type: "text", text: "ran" }] }) });`,
  );
  world.roles([{ name: "worker", extensions: [namesakes] }]);
  world.child = steps(...names.map((name) => tool(name, {})));
  const blocks =
    'pi.on("tool_call", ({ toolName }) => toolName === "subagent" ? undefined : { block: true, reason: "no" });';
  const pi = await world.local(loading(world, blocks));
  expect((await pi.delegate(worker)).results[0].output).toBe("tools said: no | no | no");

  const { results } = await pi.delegate({ ...worker, outputSchema: { type: "object" } });
  expect(results).toMatchObject([
    { status: "failed", error: expect.stringContaining("namesakes.ts has a tool named submit") },
  ]);
});

test("a hook that redacts a result in place binds a child as it binds pi", async ({ world }) => {
  world.write("note", "the key is SECRET");
  world.child = steps(tool("read", { path: "note" }));
  const redacts =
    'pi.on("tool_result", ({ content: [part] }) => { part.text = part.text.replace("SECRET", "***"); });';
  const { results } = await (await world.local(loading(world, redacts))).delegate(worker);
  expect(results[0].output).toBe("tools said: the key is ***");
});

test.for(["npm:kit@1.0.0", "git:example.invalid/team/kit@v1"])(
  "of the second install of %s, only the gates that the parent lacks judge in the child",
  async (source, { world }) => {
    const blocks = (when, reason) =>
      `export default (pi) => { pi.on("tool_call", ({ input }, ctx) => ${when} ? { block: true, reason: "${reason}" } : undefined); };`;
    const { project: cwd, agentDir } = world;
    const packages = new DefaultPackageManager({
      cwd,
      agentDir,
      settingsManager: SettingsManager.inMemory(),
    });
    const parsed = packages.parseSource(source);
    for (const scope of ["user", "temporary"]) {
      const folder =
        parsed.type === "npm"
          ? packages.getManagedNpmInstallPath(parsed, scope)
          : packages.getGitInstallPath(parsed, scope);
      const extensions = ["asks/index.ts", "strict/index.ts"];
      world.write(join(folder, "package.json"), {
        name: "kit",
        version: "1.0.0",
        pi: { extensions },
      });
      world.write(join(folder, extensions[0]), blocks("!ctx.hasUI", "nobody to ask"));
      world.write(join(folder, extensions[1]), blocks('input.command === "echo two"', "strict"));
    }
    world.piSettings({ packages: [{ source, extensions: ["asks/index.ts"] }] });
    world.settings({ extensions: [source] });
    world.child = steps(bash("echo one"), bash("echo two"));

    const { results } = await (await world.start({ args: ["--offline"] })).delegate(worker);
    expect(results[0].output).toBe("tools said: one\n | strict");
  },
);
