import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import {
  bash,
  calling,
  clockHand,
  expect,
  expectNoChildren,
  fixture,
  LONG_TIMEOUT_MS,
  needsSandbox,
  statuses,
  steps,
  tasks,
  test,
  tool,
  until,
} from "../harness.ts";
import { PI, ROOT } from "../rig/world.ts";

const scripted = (name, fields = {}) => ({
  name,
  command: [process.execPath, fixture("acp-agent.mjs")],
  ...fields,
});
const PI_ACP = join(ROOT, "node_modules/pi-acp/dist/index.js");

/** A PATH with node, pi and a shell's basics, and no npm: pi-acp would use that to look for updates. */
function quietPath(world) {
  const bin = join(world.root, "bin");
  mkdirSync(bin);
  const tools = ["bash", "sleep", "touch"].map((name) => [name, `/usr/bin/${name}`]);
  for (const [name, target] of [["node", process.execPath], ["pi", PI], ...tools])
    symlinkSync(target, join(bin, name));
  return bin;
}
const piAcp = (world) => ["env", `PATH=${quietPath(world)}`, "node", PI_ACP];

test("the real pi-acp does a task, and a follow-up loads its session", async ({ world }) => {
  world.roles([{ name: "outside", systemPrompt: "Be brief.", command: piAcp(world) }]);
  world.child = steps(
    { text: "Let me see.", ...bash("echo clue") },
    tool("write", { path: "made.txt", content: "x" }),
    "First answer.",
    "Second answer.",
  );
  const pi = await world.start();
  const { text, results } = await pi.delegate({ agent: "outside", task: "look" });
  expect(text).toMatch(
    /^\[outside-1\] completed · acp\/env · \w+ · cost unknown\nFiles changed: made\.txt\nFirst answer\.$/,
  );
  expect(results[0].usage.cost).toBeNull();
  expect(world.childRequests[0].last.text).toMatch(/^<role>\nBe brief\..*look$/s);
  expect(await pi.command("/subagents log 1 tools")).toMatch(
    /Let me see\.\n→ .*echo clue.*First answer\./s,
  );
  expect(
    (await world.run({ bare: true, args: ["--export", results[0].transcriptPath, "out.html"] }))
      .exitCode,
  ).toBe(0);

  expect((await pi.control("send", "outside-1", "/name more")).results).toMatchObject([
    { output: "Second answer.", notes: [] },
  ]);
  expect(world.childRequests.at(-1).toolResults).toHaveLength(2);
  await expectNoChildren(world);
});

test("pi-acp's failed turns are failures, and a read-only role cannot write through it", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  world.roles([{ name: "outside", readOnly: true, command: piAcp(world) }]);
  world.child = (request) => {
    const status = Number(request.messages[0].text.slice(-3));
    return status ? { status, text: "down" } : steps(bash("touch x && echo written"))(request);
  };
  const outcome = await (await world.local()).delegate({
    tasks: tasks("outside", "400", "500", "write"),
  });
  expect(statuses(outcome)).toEqual(["failed", "failed", "completed"]);
  expect(outcome.text).toMatch(/without an answer.*tools said: written/s);
  expect(existsSync(join(world.project, "x"))).toBe(false);
});

test("agents that crash, err, stop short or do not exist are failures with a cause", async ({
  world,
}) => {
  world.roles([scripted("odd"), { name: "absent", command: ["no-such-agent"] }]);
  const outcome = await (await world.local()).delegate({
    tasks: [
      ...tasks("odd", "crash", "throw", "stop max_tokens", "stop refusal", "spend"),
      ...tasks("absent", "x"),
    ],
  });
  expect(statuses(outcome)).toEqual([
    "failed",
    "failed",
    "failed",
    "failed",
    "completed",
    "failed",
  ]);
  expect(outcome.text).toMatch(
    /code 7.*out of cheese.*some text.*not logged in.*output limit.*refused to go on.*\$0\.25.*could not be started.*ENOENT/s,
  );
  await expectNoChildren(world);
});

test("an agent that hangs is ended by its deadline, its timeout, a kill, or its parent's death", async ({
  world,
}) => {
  world.roles([scripted("odd"), scripted("mute", { command: [...scripted().command, "mute"] })]);
  const pi = await world.start({ args: ["-e", clockHand(world)] });
  const finish = await pi.begin(
    calling(["subagent", { agent: "odd", task: "hang", timeoutMs: LONG_TIMEOUT_MS }]),
  );
  await until(() =>
    pi.events.some(({ partialResult }) => partialResult?.details.results[0].activity === "writing"),
  );
  await pi.command("/time-up");
  expect((await finish())[0].results).toMatchObject([{ status: "timed_out", output: "some text" }]);
  await expectNoChildren(world);

  const hangInBackground = async () => {
    await pi.delegate({ agent: "odd", task: "hang", background: true });
    await until(() => world.children().some(({ name }) => name === "sleep"));
  };
  await hangInBackground();
  expect((await pi.control("send", "odd-2", "hurry")).text).toContain("cannot be steered mid-turn");
  expect(statuses(await pi.control("kill", "odd-2"))).toEqual(["killed"]);
  await expectNoChildren(world);
  expect((await pi.delegate({ agent: "odd", task: "x", fork: true })).text).toContain(
    "ACP cannot fork",
  );

  world.settings({ startTimeoutMs: 500 });
  expect((await pi.delegate({ agent: "mute", task: "x" })).text).toContain("did not start");
  world.settings({});
  await hangInBackground();
  await pi.crash();
  await expectNoChildren(world);
});

test("permission requests follow the role, then the user", async ({ world }) => {
  world.roles([
    scripted("asks"),
    scripted("free", { permissions: "allow", denyTools: ["bash"] }),
    scripted("looks", { readOnly: true, permissions: "allow" }),
  ]);
  const pi = await world.local();
  const answer = async (agent, kind) =>
    (await pi.delegate({ agent, task: `ask ${kind}` })).results[0];
  expect(await answer("asks", "edit")).toMatchObject({
    output: "reject_once",
    changedFiles: [],
    notes: ['Refused "Do edit": the user said no.'],
  });
  pi.confirms = true;
  expect(await answer("asks", "edit")).toMatchObject({
    output: "allow_once",
    changedFiles: ["touched.txt"],
  });
  const unasked = [
    await answer("looks", "edit"),
    await answer("looks", "execute"),
    await answer("looks", "read"),
    await answer("free", "execute"),
  ];
  expect(unasked.map(({ output }) => output)).toEqual([
    "reject_once",
    "reject_once",
    "allow_once",
    "reject_once",
  ]);
  expect(pi.events.filter(({ method }) => method === "confirm")).toHaveLength(2);

  await world.run({
    args: [
      "-p",
      calling([
        "subagent",
        { tasks: [...tasks("asks", "ask edit"), ...tasks("free", "ask edit")] },
      ]),
    ],
  });
  expect(world.parentRequests.at(-1).last.text).toMatch(/nobody to ask.*reject_once.*allow_once/s);
});

test("an agent that cannot load a session gets the transcript as text", async ({ world }) => {
  world.roles([scripted("odd")]);
  const pi = await world.local();
  await pi.delegate({ agent: "odd", task: "first question" });
  expect((await pi.control("send", "odd-1", "echo")).text).toMatch(
    /could not load its session.*first question.*assistant: some text.*echo$/s,
  );
});

test("late updates are no new calls, and a cost that follows the answer does not undo it", async ({
  world,
}) => {
  world.roles([scripted("free", { maxCostUsd: 0.1 }), scripted("short", { maxTurns: 2 })]);
  const request = {
    tasks: [...tasks("free", "dawdle completed", "spend"), ...tasks("short", "dawdle")],
  };
  expect((await (await world.local()).delegate(request)).results).toMatchObject([
    { status: "completed", output: "after c" },
    { status: "completed", output: "some text" },
    { status: "killed", error: "Stopped at 2 turns (maxTurns)." },
  ]);
});

test("an outside agent does not run with tools that the parent has switched off", async ({
  world,
}) => {
  world.roles([scripted("writes"), scripted("looks", { readOnly: true, denyTools: ["bash"] })]);
  const pi = await world.local({ args: ["--tools", "read,bash,subagent,subagents"] });
  expect(await pi.delegate({ agent: "writes", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringMatching(/^writes cannot run now: the parent has switched off edit, write/),
  });
  expect((await pi.delegate({ agent: "looks", task: "go" })).text).toMatch(
    /completed.*refused bash only if it asks/s,
  );
});

const SSHD = "/usr/sbin/sshd";

/** A real sshd on loopback with throwaway keys. Each connection gets its own `sshd -i`, so the test can cut the line. */
async function startSshd(world) {
  const key = (name) => join(world.root, name);
  for (const name of ["host", "client"])
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key(name)]);
  const environment = Object.entries({
    ...world.env(),
    PATH: quietPath(world),
    PIEX_SUBAGENT_DEPTH: "1",
  }).map((pair) => pair.join("="));
  const config = world.write(
    key("sshd_config"),
    `HostKey ${key("host")}\nAuthorizedKeysFile ${key("client.pub")}\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n`,
  );
  const sockets = [];
  const server = createServer((socket) => {
    const sshd = spawn(SSHD, ["-i", "-e", "-f", config], { stdio: ["pipe", "pipe", "ignore"] });
    sshd.stdout
      .pipe(socket)
      .pipe(sshd.stdin)
      .on("error", () => {});
    sockets.push(socket.on("error", () => {}).on("close", () => sshd.stdin.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const options = [
    "BatchMode=yes",
    "IdentitiesOnly=yes",
    "StrictHostKeyChecking=no",
    "UserKnownHostsFile=/dev/null",
  ].flatMap((option) => ["-o", option]);
  return {
    command: [
      "ssh",
      "-F",
      "/dev/null",
      ...options,
      "-i",
      key("client"),
      "-p",
      server.address().port,
      "127.0.0.1",
      "/usr/bin/env",
      ...environment,
      "node",
      PI_ACP,
    ],
    drop: () => sockets.map((socket) => socket.destroy()),
    close: () => server.close(),
  };
}

test("pi-acp works over ssh, in the remote folder, and a dropped connection is a failure", async ({
  world,
  skip,
  onTestFinished,
}) => {
  const missing = !existsSync(SSHD) || (process.getuid() === 0 && !existsSync("/run/sshd"));
  skip(missing && !process.env.CI, "needs sshd (and /run/sshd as root); .ci/run sets it up");
  // Only the cancellation stops a remote agent, so it gets its real time.
  world.timings = undefined;
  const sshd = await startSshd(world);
  onTestFinished(sshd.close);
  const remoteCwd = join(world.root, "far away");
  mkdirSync(remoteCwd);
  world.roles([{ name: "remote", command: sshd.command, remoteCwd }]);
  world.child = steps(bash('pwd; test -n "$SSH_CLIENT" && echo over ssh'));
  const pi = await world.start();
  expect((await pi.delegate({ agent: "remote", task: "where" })).text).toMatch(
    /completed · acp\/ssh.*far away\nover ssh/s,
  );

  world.child = steps({ text: "half way", ...bash("sleep 600") });
  for (const [cut, cause] of [
    [sshd.drop, /failed.*exited with code 255.*half way/s],
    [() => pi.request("abort"), /killed.*half way/s],
  ]) {
    const finish = await pi.begin(calling(["subagent", { agent: "remote", task: "slow" }]));
    await until(() => world.children().some(({ name }) => name === "sleep"));
    await cut();
    expect((await finish())[0].text).toMatch(cause);
    await expectNoChildren(world);
  }
});
