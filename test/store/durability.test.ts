import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { projectJobsDir, unfinishedDir } from "../../extensions/subagent/config/paths.ts";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  filesBelow,
  gate,
  needsSandbox,
  never,
  statuses,
  steps,
  tasks,
  test,
  timesSeen,
  until,
} from "../harness.ts";
import { TIMED_ENTRY } from "../rig/world.ts";

const scout = { agent: "scout", task: "look" };
const background = { ...scout, background: true };
const resume = (world, how = "local") => world[how]({ session: true, args: ["-c"] });
const recordFiles = (world) =>
  filesBelow(world.configDir).filter((file) => /record-\d+\.json$/.test(file));
const records = (world) => recordFiles(world).map((file) => JSON.parse(readFileSync(file, "utf8")));

test("records are private and versioned, and transcripts open in pi but are not its sessions", async ({
  world,
}) => {
  world.child = steps(bash("echo clue"));
  const pi = await world.start({ session: true });
  const [{ transcriptPath }] = (await pi.delegate(scout)).results;
  await pi.quit();
  expect(records(world)).toMatchObject([
    { version: 3, id: "scout-1", status: "completed", delivery: "delivered" },
  ]);
  const files = filesBelow(world.configDir);
  expect([...files, ...files.map(dirname)].filter((path) => statSync(path).mode & 0o077)).toEqual(
    [],
  );
  expect(filesBelow(join(world.agentDir, "sessions"))).toHaveLength(1);

  expect(
    (await world.run({ bare: true, args: ["--export", transcriptPath, "out.html"] })).exitCode,
  ).toBe(0);
  const [, data] = /id="session-data"[^>]*>([^<]+)/.exec(
    readFileSync(join(world.project, "out.html"), "utf8"),
  );
  expect(Buffer.from(data, "base64").toString()).toContain("tools said: clue");

  const again = await resume(world);
  expect((await again.delegate(scout)).results[0].id).toBe("scout-2");
  expect((await again.control("send", "scout-1", "more")).results).toMatchObject([
    { round: 2, status: "completed" },
  ]);
  expect(again.pushes()).toEqual([]);
});

test("a --no-session parent leaves nothing of its runs behind", async ({ world }) => {
  const pi = await world.start();
  const [{ transcriptPath }] = (
    await pi.delegate({ ...scout, attachments: [{ name: "a", content: "b" }] })
  ).results;
  expect(existsSync(transcriptPath)).toBe(true);
  await pi.quit();
  expect([existsSync(dirname(dirname(transcriptPath))), readdirSync(world.configDir)]).toEqual([
    false,
    ["cache"],
  ]);
});

test("/reload keeps runs going, and their usage still counts once", async ({ world }) => {
  // Here it is pi's own loader that reads every file again.
  world.startsQuickly = false;
  const answer = gate();
  world.child = () => answer.then(() => "FOUND");
  const reloads = world.extension(
    "reloads",
    'pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });',
  );
  const pi = await world.start({ args: ["-e", reloads] });
  await pi.delegate(background);
  await until(() => world.childRequests.length === 1);
  await pi.command("/again");
  expect(await pi.command("/subagents list")).toContain("scout-1 running");
  answer.open();
  await pi.command("/again");
  await until(() => world.parentRequests.at(-1).last.text.includes("FOUND"));
  await pi.idle();
  expect((await pi.delegate(scout)).results[0].id).toBe("scout-2");
  expect([pi.pushes().length, world.childRequests.length]).toEqual([1, 2]);
  expect((await pi.request("get_session_stats")).tokens.total).toBe(world.requests.length * 1100);
  expect(pi.events.filter(({ type }) => type === "extension_error")).toEqual([]);
});

test.for(["new", "quit"])(
  "%s stops runs, and the session that asked hears of it",
  async (how, { world }) => {
    world.child = () => never;
    let pi = await world[how === "quit" ? "start" : "local"]({ session: true });
    await pi.delegate(background);
    await until(() => world.childRequests.length === 1);
    const { sessionFile } = await pi.request("get_state");
    if (how === "new") {
      await pi.request("new_session");
      await pi.prompt("fresh start");
      expect([await pi.command("/subagents list"), pi.pushes()]).toEqual([
        "No runs in this session yet.",
        [],
      ]);
    } else {
      await pi.quit();
      pi = await world.local({ session: true });
    }
    expect([world.children(), world.localChildren]).toEqual([[], 0]);
    await pi.request("switch_session", { sessionPath: sessionFile });
    await until(() => pi.pushes().length === 1);
    expect(pi.pushes()[0].text).toMatch(
      how === "new" ? /killed.*left this session/s : /killed.*pi quit/s,
    );
  },
);

test("after SIGKILL, unfinished runs are lost with their partial work, finished ones arrive, and send continues", async ({
  world,
}) => {
  world.child = (request) =>
    request.messages[0].text === "quick"
      ? "FOUND"
      : steps(bash("echo clue"), { text: "so far", holdText: never })(request);
  const pi = await world.start({ session: true });
  await pi.begin(calling(["subagent", { tasks: tasks("scout", "quick", "slow") }]));
  await until(
    () =>
      existsSync(world.configDir) &&
      records(world)
        .map(({ output }) => output)
        .sort()
        .join() === "FOUND,so far",
  );
  await pi.crash();
  await expectNoChildren(world);

  const again = await resume(world, "start");
  const [push] = await until(() => again.pushes().length > 0 && again.pushes());
  expect(statuses(push)).toEqual(["completed", "lost"]);
  expect(push.text).toMatch(/FOUND.*\[scout-2\] lost.*Last tool calls: bash echo clue.*so far/s);
  await again.idle();
  expect(again.events.filter(({ type }) => type === "agent_start")).toEqual([]);
  world.child = ({ toolResults }) => `continued after ${toolResults}`;
  expect((await again.control("send", "scout-2", "go on")).text).toContain("continued after clue");
});

/** Each hook kills pi at one step between a run's ending and the record of its delivery. */
const CRASH_POINTS = {
  "stored, not yet pushed": "",
  "handed to pi":
    'pi.on("before_agent_start", ({ messageType }) => messageType === "custom" && die());',
  "announced, not yet in the transcript":
    'pi.on("message_end", ({ message }) => message.role === "custom" && die());',
  "in the transcript, not yet recorded":
    'pi.on("context", ({ messages }) => messages.at(-1).role === "custom" && die());',
  recorded:
    'pi.on("agent_settled", (_event, ctx) => JSON.stringify(ctx.sessionManager.getEntries()).includes("FOUND") && setTimeout(die));',
};

test.for(Object.keys(CRASH_POINTS))(
  "a result arrives exactly once after SIGKILL at: %s",
  async (point, { world }) => {
    const answer = gate();
    world.child = () => answer.then(() => "FOUND");
    const hook = CRASH_POINTS[point];
    world.settings({ deliveryDebounceMs: hook ? 0 : 600_000 });
    const killer = world.extension(
      "killer",
      `const die = () => process.kill(process.pid, "SIGKILL");\n${hook}`,
    );
    const pi = await world.start({ session: true, args: ["-e", killer] });
    await pi.delegate(background);
    answer.open();
    if (!hook) await until(() => records(world)[0]?.status === "completed").then(() => pi.crash());
    await pi.exited;

    for (const _resume of [1, 2]) {
      expect((await world.run({ session: true, args: ["-c", "-p", "any news?"] })).stdout).toBe(
        "ok",
      );
      expect(timesSeen(world, "FOUND")).toBe(1);
    }
    expect(records(world)).toMatchObject([{ status: "completed", delivery: "delivered" }]);
  },
);

test("two pi processes on one session never touch each other's runs", async ({ world }) => {
  const answer = gate();
  world.child = ({ last }) => (last.text === "look" ? answer.then(() => "FOUND") : "other");
  const first = await world.start({ session: true });
  await first.delegate(background);
  const second = await resume(world, "start");
  expect((await second.control("kill", "all")).text).toBe("Nothing is running.");
  expect((await second.control("kill", "scout-1")).text).toContain("belongs to another pi");
  expect((await second.delegate({ agent: "scout", task: "b" })).results[0].id).toBe("scout-2");
  await second.quit();
  expect((await first.delegate({ agent: "scout", task: "c" })).results[0].id).toBe("scout-3");
  answer.open();
  await until(() => first.pushes().length === 1);
  expect([statuses(first.pushes()[0]), second.pushes()]).toEqual([["completed"], []]);
});

test("a torn or newer record is reported and left alone", async ({ world }) => {
  world.settings({ delivery: "backlog" });
  const pi = await world.local({ session: true });
  await pi.delegate({ tasks: tasks("scout", "a", "b", "c"), background: true });
  await until(() => records(world).filter(({ status }) => status === "completed").length === 3);
  await pi.quit();
  const [torn, newer] = recordFiles(world).sort();
  const damage = [
    readFileSync(torn, "utf8").slice(0, 50),
    JSON.stringify({ ...records(world)[1], version: 4 }),
  ];
  world.write(torn, damage[0]);
  world.write(newer, damage[1]);

  const again = await resume(world);
  await again.prompt("any news?");
  expect(again.pushes()).toMatchObject([{ results: [{ id: "scout-3" }] }]);
  expect(await again.command("/subagents list")).toMatch(
    /scout-1 is damaged.*\n.*scout-2 was written by a newer version/,
  );
  const resumed = await again.control("resume", "job-1");
  expect([resumed.job.counts.lost, world.childRequests.length]).toEqual([2, 3]);
  expect(resumed.results[0].error).toContain("scout-1 is damaged");
  await again.quit();
  expect([torn, newer].map((file) => readFileSync(file, "utf8"))).toEqual(damage);
});

test.for(["full", "read-only"])(
  "a %s disk costs durability, with a warning, never the answer",
  async (fault, { world, skip }) => {
    needsSandbox(skip);
    const runs = join(world.configDir, "runs");
    mkdirSync(runs, { recursive: true });
    const answer = "word ".repeat(40_000);
    world.child = () => answer;
    world.parent = ({ last }) =>
      last.text === "go" ? { calls: [{ name: "subagent", args: background }] } : last.text;
    const mount =
      fault === "full" ? ["--size", "4096", "--tmpfs", runs] : ["--ro-bind", runs, runs];
    const command = [
      "--dev-bind",
      "/",
      "/",
      ...mount,
      process.execPath,
      ...world.command({ session: true, args: ["-p", "go"] }),
    ];
    const { stdout } = await execa("bwrap", command, {
      cwd: world.project,
      env: world.env(),
      extendEnv: false,
      stdin: "ignore",
    });
    expect(stdout).toMatch(
      /\[scout-1\] completed.*could not be saved to disk \(E\w+\).*word word.*The whole answer \(196 KB\) is in/s,
    );
  },
);

test("cleanup and archiving wait for delivery, and ids stay unique", async ({ world }) => {
  world.settings({ delivery: "backlog", archiveAfterMinutes: 0 });
  const pi = await world.local({ session: true });
  await pi.delegate({ agent: "planner", task: "kept" });
  const [{ transcriptPath }] = (
    await pi.delegate({
      ...background,
      cleanup: "delete",
      attachments: [{ name: "a", content: "b" }],
    })
  ).results;
  await until(async () =>
    /^2\. scout-1 completed.*\n1 more archived/.test(await pi.command("/subagents list")),
  );
  expect(readdirSync(dirname(transcriptPath)).sort()).toEqual([
    "attachments",
    "job.json",
    "record-1.json",
    "transcript.jsonl",
  ]);
  await pi.prompt("any news?");
  expect(existsSync(dirname(transcriptPath))).toBe(false);
  expect(await pi.command("/subagents list")).toMatch(/^2 more archived/);
  expect(await pi.command("/subagents log planner-1")).toContain("answer to: kept");
  expect((await pi.control("send", "scout-1", "more")).text).toContain("its files were deleted");
  await pi.quit();
  expect((await (await resume(world)).delegate(scout)).results[0].id).toBe("scout-2");
});

test("old runs are not read at start-up", async ({ world }) => {
  const pi = await world.local({ session: true });
  await pi.delegate(scout);
  await pi.quit();
  // Reading a pipe that nobody writes to would block pi for good.
  const old = join(dirname(dirname(recordFiles(world)[0])), "scout-10000");
  mkdirSync(old);
  execFileSync("mkfifo", [join(old, "record-1.json")]);
  expect((await (await resume(world, "start")).delegate(scout)).results[0].id).toBe("scout-10001");
});

test("runs are stopped when a reload does not bring the extension back", async ({ world }) => {
  world.timings = { reloadWaitMs: 100, graceMs: 3000 };
  world.piSettings({ extensions: [TIMED_ENTRY] });
  // A suspended child outlasts SIGTERM, so the extension returns while the run is still being stopped.
  world.child = () =>
    bash(`trap ": >stopping" TERM; kill -STOP $PPID; : >suspended; sleep 600 & wait`);
  const reload = world.extension(
    "reload",
    'pi.registerCommand("again", { handler: (_line, ctx) => ctx.reload() });',
  );
  const pi = await world.start({ bare: true, session: true, args: ["-e", reload] });
  await pi.delegate({ ...background, agent: "worker" });
  await until(() => existsSync(join(world.project, "suspended")));
  world.piSettings();
  await pi.command("/again");
  await until(() => existsSync(join(world.project, "stopping")));
  world.piSettings({ extensions: [TIMED_ENTRY] });
  await pi.command("/again");
  expect((await until(() => pi.pushes()[0])).text).toMatch(
    /killed.*not loaded again after \/reload/s,
  );
  await expectNoChildren(world);
});

test("a folder of owed results or of jobs that cannot be read is named, and runs go on", async ({
  world,
}) => {
  const first = await world.local({ session: true });
  const [{ transcriptPath }] = (await first.delegate({ agent: "planner", task: "go" })).results;
  // While a local pi runs, this process has the world's home.
  const unfinished = unfinishedDir(projectJobsDir(world.project));
  expect(unfinished).toContain(world.home);
  await first.quit();
  const owed = join(transcriptPath, "../../owed");
  rmSync(owed, { recursive: true });
  world.write(owed, "no folder");
  world.write(unfinished, "no folder");

  const pi = await world.local({ session: true, args: ["-c"] });
  expect((await pi.control("send", "planner-1", "more")).text).toMatch(
    /completed.*could not be saved to disk/s,
  );
  expect(pi.notices().join()).toContain("owed cannot be read");
  expect(pi.notices().join()).toContain("unfinished cannot be read");
});
