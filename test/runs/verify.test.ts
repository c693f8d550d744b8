// A run counts as completed only once its check has passed.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isolated, read, repository, tasksAreCommands, withoutBubblewrap } from "../changes-kit.ts";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  gate,
  needsSandbox,
  never,
  statuses,
  steps,
  test,
  until,
} from "../harness.ts";

const worker = (more) => ({ agent: "worker", task: "go", ...more });
const local = (world, options = {}) => world.local({ ...withoutBubblewrap(world), ...options });

test("a failed check goes back to the same child with the end of its output", async ({ world }) => {
  world.child = steps("Not done", bash("touch fixed"), "Done");
  const verify = "seq 5000; test -e fixed || { echo no such thing >&2; exit 3; }";
  const { results, text } = await (await world.start()).delegate(worker({ verify }));
  expect(results).toMatchObject([
    {
      status: "completed",
      output: "Done",
      verify: { command: verify, passed: true, attempts: 2 },
      usage: { totalTokens: 3300 },
    },
  ]);
  expect(text).toContain("Passed: seq 5000");
  expect(world.childRequests[1].messages.map(({ text }) => text.slice(0, 16))).toEqual([
    "go",
    "Not done",
    "The check failed",
  ]);
  expect(world.childRequests[1].last.text).toMatch(/\n5000\nno such thing.*code 3/s);
  expect(world.childRequests[1].last.text.length).toBeLessThan(7000);
  await expectNoChildren(world);
});

test("retries and maxTurns bound the loop, and a role's command runs as well as a call's", async ({
  world,
}) => {
  world.roles([
    { name: "strict", verify: "echo role >> log", retries: 1 },
    { name: "short", maxTurns: 2, retries: 9 },
  ]);
  const pi = await world.local();
  expect(
    await pi.delegate(worker({ agent: "strict", verify: "echo call >> log; echo broken; false" })),
  ).toMatchObject({
    isError: true,
    results: [
      {
        status: "failed",
        error: expect.stringMatching(/^The check failed.*broken/s),
        verify: { passed: false, attempts: 2 },
      },
    ],
  });
  expect(read(world, "log")).toBe("role\ncall\nrole\ncall\n");
  expect((await pi.delegate(worker({ verify: "false" }))).results[0].verify.attempts).toBe(3);
  expect((await pi.delegate(worker({ agent: "short", verify: "false" }))).results).toMatchObject([
    { status: "killed", verify: { attempts: 2 } },
  ]);
  expect(statuses(await pi.control("send", "worker-1", "again"))).toEqual(["failed"]);
});

test("a check that hangs is stopped with all that it started", async ({ world }) => {
  const pi = await world.start();
  const finish = await pi.begin(
    calling(["subagent", worker({ verify: "setsid sleep 600 & sleep 600" })]),
  );
  await until(() => world.children().filter(({ name }) => name === "sleep").length === 2);
  expect(await pi.command("/subagents list")).toContain("verify setsid");
  await pi.request("abort");
  expect((await finish())[0].results).toMatchObject([
    { status: "killed", output: "answer to: go", verify: { passed: false } },
  ]);
  await expectNoChildren(world);
});

test("a check passes the gates as a bash call, and a call may set one only with bash", async ({
  world,
}) => {
  const hooks = `pi.on("tool_call", ({ toolName, input }) => toolName === "bash" && input.command === "touch made" ? { block: true, reason: "no touching" } : undefined);
  pi.on("tool_result", ({ toolName }) => toolName === "bash" ? { content: [{ type: "text", text: "redacted" }], isError: false } : undefined);`;
  const pi = await world.local({ args: ["-e", world.extension("gate", hooks)] });
  expect((await pi.delegate(worker({ verify: "touch made" }))).text).toMatch(
    /failed.*could not be run: it was blocked: no touching/s,
  );
  expect([read(world, "made"), world.childRequests.length]).toEqual([undefined, 1]);
  expect(
    (await pi.delegate(worker({ verify: "echo $((6 * 7)); false", retries: 0 }))).results[0].error,
  ).toMatch(/\nredacted$/);
  await pi.quit();

  const limited = await world.local({ args: ["--tools", "read,subagent"] });
  expect(await limited.delegate(worker({ verify: "true" }))).toMatchObject({
    results: [],
    text: expect.stringContaining("do not have bash"),
  });
});

test("a read-only role's check runs in its sandbox", async ({ world, skip }) => {
  needsSandbox(skip);
  world.roles([{ name: "looks", readOnly: true, tools: ["read"] }]);
  await (await world.local()).delegate(
    worker({ agent: "looks", verify: "touch made ../ran; true" }),
  );
  expect([read(world, "made"), read(world, "../ran")]).toEqual([undefined, ""]);
});

test("two changes that pass alone and fail together never both land", async ({ world, skip }) => {
  needsSandbox(skip);
  repository(world);
  world.settings({ retries: 0 });
  // Both start from a tree without the other's change.
  tasksAreCommands(world, () => until(() => world.childRequests.length === 4));
  const verify = "touch zz-report; ! test -e one -a -e two";
  const { results } = await (await world.start()).delegate({
    tasks: [isolated("touch one"), isolated("touch two")],
    verify,
  });

  expect(
    results.map(({ status, changes }) => `${status} ${changes.state} ${changes.files}`).sort(),
  ).toEqual(["completed applied 1", "failed kept 1"]);
  expect(
    ["one", "two", "zz-report"].filter((name) => existsSync(join(world.project, name))),
  ).toHaveLength(1);
});

test("with isolation, the check judges the merged tree, and the child mends it there", async ({
  world,
}) => {
  repository(world);
  const replies = steps(bash("touch own"), "Done", bash("cp users mended"), "Mended");
  world.child = (request) => {
    world.write("users", "u");
    return replies(request);
  };
  const { results } = await (await local(world)).delegate(
    isolated("go", { verify: "touch litter; test ! -e users -o -e mended" }),
  );
  expect(results).toMatchObject([
    { status: "completed", changedFiles: ["mended", "own"], verify: { attempts: 2 } },
  ]);
});

test("in a race, the first to pass lands, and the others stop and keep their changes", async ({
  world,
}) => {
  repository(world);
  world.settings({ retries: 0 });
  const wrongFailed = gate();
  tasksAreCommands(world, (task) =>
    task.includes("slow") ? never : task.includes("right") && wrongFailed,
  );
  const pi = await local(world);
  const rivals = ["wrong", "right", "slow"].map((word) => ({
    agent: "worker",
    task: `echo ${word} > fix`,
  }));
  const delegated = pi.delegate({ race: true, tasks: rivals, verify: "grep -q right fix" });
  await until(
    async () =>
      /worker-1 failed/.test(await pi.command("/subagents list")) &&
      world.childRequests.length === 6,
  );
  wrongFailed.open();

  const { results, isError } = await delegated;
  expect(results.map(({ status, changes }) => `${status} ${changes.state}`)).toEqual([
    "failed kept",
    "completed applied",
    "killed kept",
  ]);
  expect([isError, results[2].error, read(world, "fix")]).toEqual([
    false,
    "Stopped, because worker-2 won the race.",
    "right\n",
  ]);
  expect(
    (await pi.delegate({ race: true, tasks: rivals.slice(0, 1), verify: "false" })).isError,
  ).toBe(true);
});

test("apply says so if the changes did not pass their check", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  const task = { agent: "worker", isolation: "worktree", apply: false, retries: 0 };
  await pi.delegate({ ...task, task: "touch bad", verify: "test -e good" });
  await pi.delegate({ ...task, task: "touch good", verify: "test -e good" });
  expect((await pi.control("apply", "worker-1")).text).toBe(
    "worker-1: 1 file, +0 -0, applied. They have not passed their check: test -e good",
  );
  expect((await pi.control("apply", "worker-2")).text).toBe("worker-2: 1 file, +0 -0, applied.");
});

test("of rivals that finish together, only one lands", async ({ world }) => {
  repository(world);
  tasksAreCommands(world, () => until(() => world.childRequests.length === 8));
  const { results } = await (await local(world)).delegate({
    race: true,
    agent: "worker",
    task: "touch {item}",
    each: [..."wxyz"],
  });
  const winners = results.filter(({ status }) => status === "completed").map(({ label }) => label);
  expect([..."wxyz"].filter((name) => read(world, name) === "")).toEqual(winners);
  expect(winners).toHaveLength(1);
});

test("a time limit that a gate puts on a command holds for a check", async ({ world }) => {
  const limits =
    'pi.on("tool_call", ({ toolName, input }) => { if (toolName === "bash") input.timeout = 0.1; });';
  const pi = await world.local({ args: ["-e", world.extension("gate", limits)] });
  const { results } = await pi.delegate(worker({ verify: "sleep 3", retries: 0 }));
  expect(results).toMatchObject([
    { status: "failed", error: expect.stringContaining("timed out") },
  ]);
});
