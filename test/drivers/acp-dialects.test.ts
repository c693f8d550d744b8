// What the real agents of test/agents were seen to do, played by a scripted one.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PermissionRequests } from "../../extensions/subagent/drivers/acp/permissions.ts";
import {
  commitAll,
  expect,
  fixture,
  needsSandbox,
  never,
  test,
  timesSeen,
  until,
} from "../harness.ts";

const logOf = (world) => join(world.root, "requests.jsonl");

function role(world, name, offers = {}, fields = {}) {
  const log = world.write(logOf(world), "");
  const command = [process.execPath, fixture("acp-replay.mjs"), JSON.stringify(offers), log];
  return { name, command, ...fields };
}

/** The requests of these methods since the last look. */
function takeRequests(world, methods) {
  const lines = readFileSync(logOf(world), "utf8").split("\n").filter(Boolean);
  world.write(logOf(world), "");
  return lines.map((line) => JSON.parse(line)).filter(({ method }) => methods.test(method));
}

async function play(pi, agent, steps, more = {}) {
  return (await pi.delegate({ agent, task: JSON.stringify(steps), ...more })).results[0];
}

const DONE = [{ say: "done" }];
const asking = (call) => [{ ask: call }, { tell: "decision" }];
const change = (path, oldText) => ({
  kind: "edit",
  content: [{ type: "diff", path, oldText, newText: "new" }],
});
const selector = (category, currentValue, ...others) => ({
  id: category,
  name: category,
  category,
  type: "select",
  currentValue,
  options: [currentValue, ...others].map((value) => ({ value, name: value })),
});

test("a turn that Codex marks as failed is no answer, unless it goes on", async ({ world }) => {
  world.roles([role(world, "codex")]);
  const pi = await world.local();
  const status = (type) => ({
    update: { sessionUpdate: "session_info_update", _meta: { codex: { threadStatus: { type } } } },
  });
  const failing = [{ say: "Half way.", id: "a" }, status("systemError"), { say: "HTTP 500" }];

  expect(await play(pi, "codex", failing)).toMatchObject({
    status: "failed",
    error: "The agent's turn failed: HTTP 500",
    output: "Half way.",
  });
  const recovering = [...failing, status("active"), { say: "Whole.", id: "b" }];
  expect(await play(pi, "codex", recovering)).toMatchObject({
    status: "completed",
    output: "Whole.",
  });
});

test("warnings and commentary stay out of the answer, and tokens are counted", async ({
  world,
}) => {
  world.roles([role(world, "chatty")]);
  const usage = { inputTokens: 10, outputTokens: 5, cachedReadTokens: 20, totalTokens: 35 };
  const result = await play(await world.start(), "chatty", [
    { say: "Warning: early" },
    { update: { sessionUpdate: "notice", severity: "warning", title: "Old model" } },
    { say: "I will look at the change.", id: "a" },
    { say: "PASS: ", id: "b" },
    { say: "fine.", id: "b" },
    { say: "Warning: late" },
    { end: { usage } },
  ]);

  expect(result).toMatchObject({
    output: "PASS: fine.",
    usage: { input: 10, output: 5, cacheRead: 20, totalTokens: 35, cost: null },
  });
  expect(result.notes.join()).toMatch(/Old model.*Warning: early.*Warning: late/);
  expect(takeRequests(world, /initialize/)[0].clientCapabilities.session.notices).toEqual({});
});

test("to create, replace or delete a file takes write, and to change one takes edit", async ({
  world,
}) => {
  world.roles([role(world, "edits", {}, { permissions: "allow", denyTools: ["write"] })]);
  const old = world.write("old.txt", "old");
  const deletion = {
    type: "diff",
    path: old,
    oldText: "old",
    newText: "",
    _meta: { kind: "delete" },
  };
  const pi = await world.local();

  for (const [call, decision] of [
    [change("new.txt", null), "reject_once"],
    [change("new.txt", ""), "reject_once"],
    [{ kind: "edit", content: [deletion] }, "reject_once"],
    [{ ...change(old, "old"), locations: [{ path: "moved.txt" }] }, "reject_once"],
    [{ kind: "edit" }, "reject_once"],
    [{ kind: "edit", locations: [{ path: old }] }, "allow_once"],
    [change(old, "old"), "allow_once"],
  ]) {
    expect((await play(pi, "edits", asking(call))).output, JSON.stringify(call)).toBe(decision);
  }
});

test("an agent is put in a mode that asks, unless its role allows everything", async ({
  world,
}) => {
  const availableModes = ["auto", "default"].map((id) => ({ id, name: id }));
  const modes = { session: { modes: { currentModeId: "auto", availableModes } } };
  const options = (...values) => ({ session: { configOptions: [selector("mode", ...values)] } });
  world.roles([
    role(world, "asks", modes),
    role(world, "free", modes, { permissions: "allow" }),
    role(world, "bound", options("agent", "read-only"), {
      permissions: "allow",
      denyTools: ["write"],
    }),
    role(world, "plans", options("plan", "default")),
    role(world, "stubborn", { ...modes, fails: ["session/set_mode"] }),
  ]);
  const pi = await world.local();
  const modesSet = async (agent) => {
    await play(pi, agent, DONE);
    return takeRequests(world, /set_/).map(({ modeId, value }) => modeId ?? value);
  };

  expect(await modesSet("asks")).toEqual(["default"]);
  expect(await modesSet("free")).toEqual([]);
  expect(await modesSet("bound")).toEqual(["read-only"]);
  expect(await modesSet("plans")).toEqual([]);
  expect((await play(pi, "stubborn", DONE)).status).toBe("failed");
  expect(takeRequests(world, /prompt/)).toEqual([]);
});

test("a refusal that ends the turn is named as the cause", async ({ world }) => {
  world.roles([role(world, "quits")]);
  const pi = await world.local();
  for (const stopReason of ["end_turn", "cancelled"]) {
    const steps = [
      { say: "I will run it." },
      { ask: { kind: "execute" } },
      { end: { stopReason } },
    ];
    expect(await play(pi, "quits", steps)).toMatchObject({
      status: "failed",
      error: 'The agent ended its turn when it was refused "Act": the user said no.',
    });
  }
});

test("model and thinking level are set only when named, and again in a follow-up", async ({
  world,
}) => {
  const configOptions = [
    selector("model", "a/small", "a/large"),
    selector("thought_level", "low", "high"),
  ];
  world.settings({ defaultModel: "scripted/other", defaultThinking: "high" });
  world.roles([
    role(world, "open", { session: { configOptions } }),
    role(world, "fixed", {}, { model: "large" }),
  ]);
  const pi = await world.local();
  const valuesSet = () => takeRequests(world, /set_config/).map(({ value }) => value);

  expect(await play(pi, "open", DONE, { model: "large:high" })).toMatchObject({
    model: "acp/node/a/large",
    notes: [],
  });
  expect(valuesSet()).toEqual(["a/large", "high"]);
  await pi.control("send", "open-1", JSON.stringify(DONE));
  expect(valuesSet()).toEqual(["a/large", "high"]);

  await play(pi, "open", DONE);
  expect((await pi.control("send", "open-2", JSON.stringify(DONE))).text).not.toContain("kept");
  expect((await play(pi, "open", DONE, { model: "b/large" })).notes).toEqual([
    'The agent kept its own model in place of "b/large": it offers a/small, a/large.',
  ]);
  expect((await play(pi, "fixed", DONE)).notes.join()).toContain("offers no choice");
  expect(valuesSet()).toEqual([]);
});

test("the role goes into the system prompt, and a follow-up resumes or else loads", async ({
  world,
}) => {
  const sessionCapabilities = { systemPrompt: {}, resume: {} };
  const hello = { agentCapabilities: { loadSession: true, sessionCapabilities } };
  world.roles([
    role(world, "resumes", { hello }, { systemPrompt: "Be brief." }),
    role(world, "loads", { hello, fails: ["session/resume"] }),
  ]);
  const pi = await world.local();
  const task = JSON.stringify(DONE);
  const systemPrompt = {
    mode: "append",
    content: [{ text: expect.stringContaining("Be brief.") }],
  };

  await play(pi, "resumes", DONE);
  await pi.control("send", "resumes-1", task);
  expect(takeRequests(world, /session/)).toMatchObject([
    { method: "session/new", systemPrompt },
    { prompt: [{ text: task }] },
    { method: "session/resume", systemPrompt },
    { prompt: [{ text: task }] },
  ]);

  await play(pi, "loads", DONE);
  expect((await pi.control("send", "loads-1", task)).results[0].notes).toEqual([]);
  expect(takeRequests(world, /load/)).toHaveLength(1);
});

test("an agent that offers steering takes a message mid-turn", async ({ world }) => {
  world.roles([role(world, "steers", { hello: { _meta: { steering: { supported: true } } } })]);
  const pi = await world.start();
  await play(pi, "steers", [{ tell: "steering" }], { background: true });
  await until(() => readFileSync(logOf(world), "utf8").includes("session/prompt"));

  expect((await pi.control("send", "steers-1", "Mind the tests.")).text).toContain(
    "took the message",
  );
  await until(() => timesSeen(world, "[steers-1] completed") > 0);
  expect(await pi.command("/subagents log 1")).toMatch(/Mind the tests\..*Mind the tests\./s);
});

function guard(world) {
  return world.extension(
    "guard",
    `pi.on("tool_call", ({ toolName, input }) => {
      if (input.command === "rewrite me") input.command = "rewritten";
      const target = input.path ?? input.command ?? "";
      if (target.includes("secret")) return { block: true, reason: toolName + " " + target };
    });`,
  );
}

test("the parent's gates judge what an outside agent asks for", async ({ world }) => {
  world.roles([role(world, "free", {}, { permissions: "allow" })]);
  const pi = await world.start({ args: ["-e", guard(world)] });
  const secret = join(world.project, "secret");

  for (const [call, cause] of [
    [{ kind: "execute", rawInput: { command: "cat secret" } }, "(bash cat secret)"],
    [
      { kind: "execute", rawInput: { command: ["sh", "-c", "cat secret"] } },
      "(bash sh -c 'cat secret')",
    ],
    [{ kind: "execute", title: "cat secret" }, "(bash cat secret)"],
    [{ kind: "read", locations: [{ path: "open" }, { path: "secret" }] }, `(read ${secret})`],
    [change("secret", "old"), `(edit ${secret})`],
    [{ kind: "execute", title: "rewrite me" }, "a gate rewrote the call"],
  ]) {
    const { output, notes } = await play(pi, "free", asking(call));
    expect(output).toBe("reject_once");
    expect(notes.join()).toContain(cause);
  }
  expect((await play(pi, "free", asking({ kind: "execute", title: "ls" }))).output).toBe(
    "allow_once",
  );

  world.settings({ parentGates: false });
  expect((await play(pi, "free", asking(change("secret", "old")))).output).toBe("allow_once");
});

test("gates are given the project's paths for an agent in a checkout", async ({ world, skip }) => {
  needsSandbox(skip);
  world.write("file.txt", "x");
  commitAll(world.project);
  world.roles([role(world, "free", {}, { permissions: "allow" })]);
  const pi = await world.local({ args: ["-e", guard(world)] });

  const { notes } = await play(pi, "free", asking(change("secret", null)), {
    isolation: "worktree",
  });
  expect(notes.join()).toContain(`(write ${join(world.project, "secret")})`);
});

test("a yes does not count once the run is stopped, or has lost the tool", async () => {
  const refusalAfter = (meanwhile) => {
    const run = new AbortController();
    const config = { tools: { deny: [] }, detours: [], origin: { gates: false } };
    const order = { role: {}, boot: { cwd: "/" }, config, signal: run.signal };
    const askUser = async () => {
      meanwhile({ run, permissions });
      return true;
    };
    const permissions = new PermissionRequests(order, { askUser });
    return permissions.refusalOf({ kind: "execute", title: "ls" });
  };

  expect(await refusalAfter(() => {})).toBeUndefined();
  expect(await refusalAfter(({ permissions }) => permissions.restrictTools(["read"]))).toContain(
    "may not use bash",
  );
  await expect(refusalAfter(({ run }) => run.abort())).rejects.toThrow();
});

test("an answer outlasts a call that completes after it, but commentary is no answer", async ({
  world,
}) => {
  world.roles([role(world, "late")]);
  const pi = await world.local();
  const call = (sessionUpdate, status) => ({
    update: { sessionUpdate, toolCallId: "a", title: "Look", status },
  });
  const begins = [{ say: "Let me see." }, call("tool_call", "in_progress")];
  const ends = call("tool_call_update", "completed");

  expect(await play(pi, "late", [...begins, { say: "It is 42." }, ends])).toMatchObject({
    status: "completed",
    output: "It is 42.",
  });
  expect((await play(pi, "late", [...begins, ends])).error).toContain("without an answer");
});

test("a request is answered as cancelled only with its turn, and another version of ACP is refused", async ({
  world,
}) => {
  world.roles([
    role(world, "free", {}, { permissions: "allow" }),
    role(world, "asks"),
    role(world, "newer", { hello: { protocolVersion: 99 } }),
  ]);
  world.timings = { ...world.timings, cancelWaitMs: 60_000 };
  const pi = await world.local();
  const exchange = () => takeRequests(world, /answer|cancel/);
  const cancelled = [{ method: "session/cancel" }, { outcome: "cancelled" }];

  const onlyAlways = { ask: {}, offered: ["allow_always", "reject_once"] };
  expect(await play(pi, "free", [onlyAlways, ...DONE])).toMatchObject({
    notes: ['Refused "Act": the agent offers no way to allow it only once.'],
  });
  expect(exchange()).toMatchObject([{ optionId: "reject_once" }]);

  const noWayOut = { ask: {}, offered: ["allow_always", "reject_always"] };
  expect((await play(pi, "free", [noWayOut])).error).toMatch(/refused "Act".*only once/);
  expect(exchange()).toMatchObject(cancelled);

  pi.onDialog = () => never;
  await play(pi, "asks", [{ ask: {} }], { background: true });
  await until(() => pi.events.some(({ method }) => method === "confirm"));
  await pi.control("kill", "asks-1");
  expect(exchange()).toMatchObject(cancelled);

  expect((await play(pi, "newer", DONE)).error).toContain("speaks version 99 of ACP");
  expect(takeRequests(world, /./)).toMatchObject([{ method: "initialize" }]);
});
