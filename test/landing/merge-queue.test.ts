import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isolated, local, read, repository, tasksAreCommands } from "../changes-kit.ts";
import {
  bash,
  clockHand,
  expect,
  git,
  LONG_TIMEOUT_MS,
  statuses,
  test,
  until,
} from "../harness.ts";
import { beforeEachStep, DIE } from "./meddler.ts";

const writers = (...names) => names.map((name) => isolated(`echo ${name} > ${name}`));
const linesOf = (file) => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);

/** The first check waits for all the writers, however slow the machine. */
function gatherAll(world) {
  world.timings = { ...world.timings, gatherMs: 50_000 };
}

test("changes that wait together are checked together, and each stays its own", async ({
  world,
}) => {
  repository(world);
  gatherAll(world);
  tasksAreCommands(world);
  const [log, go] = [join(world.root, "checks"), join(world.root, "go")];
  const verify = `echo x* >> ${log}; until [ -e ${go} ]; do sleep 0.02; done`;
  const pi = await world.start();
  const delegated = pi.delegate({ tasks: writers("x1", "x2", "x3"), verify });

  await until(() => linesOf(log).length > 0);
  const list = await pi.command("/subagents list");
  expect(list.match(/waits to land, for a check of 3 changes in worker-\d/g)).toHaveLength(2);
  world.write(go, "");

  expect((await delegated).results).toMatchObject(
    Array(3).fill({
      verify: { passed: true, attempts: 1 },
      changes: { state: "applied", files: 1 },
    }),
  );
  expect(linesOf(log)).toEqual(["x1 x2 x3"]);
  await pi.control("undo", "worker-2");
  expect(["x1", "x2", "x3"].map((name) => read(world, name))).toEqual(["x1\n", undefined, "x3\n"]);
});

test("one bad change costs the others no retry, and each passes its own command", async ({
  world,
}) => {
  repository(world);
  world.roles([{ name: "checked", verify: "[ ! -e bad ]", isolation: "worktree", retries: 0 }]);
  world.timings = { ...world.timings, gatherMs: 2000 };
  tasksAreCommands(world);
  const tasks = [
    { agent: "checked", task: "touch one", verify: "[ -e one ]" },
    { agent: "checked", task: "touch bad" },
    { agent: "checked", task: "touch two", verify: "[ -e missing ]" },
    { agent: "checked", task: "touch three" },
  ];
  const outcome = await (await local(world)).delegate({ tasks });
  expect(statuses(outcome)).toEqual(["completed", "failed", "failed", "completed"]);
  expect(git(world.project, "status", "--short")).toBe("?? one\n?? three\n");
});

test.for([
  ["what it built", "touch test-bad", { verify: "cp test-* dist; [ ! -e dist/test-bad ]" }],
  [
    "a failed install",
    "echo bad > package.json",
    {
      setup: "rm -f dist/tool; grep sound package.json && touch dist/tool",
      verify: "[ -e dist/tool ]",
    },
  ],
])(
  "a bad change does not fail the one whose checkout it was tried in, by %s",
  async ([, bad, commands], { world }) => {
    repository(world, { ".gitignore": "dist/\n", "package.json": "sound\n" });
    world.write("dist/old", "");
    world.settings({ retries: 0 });
    gatherAll(world);
    // The last to arrive lends its checkout.
    const pi = await local(world);
    const isWaiting = async () => (await pi.command("/subagents list")).includes("waits to land");
    tasksAreCommands(world, (task) => task.includes("sound") && until(isWaiting));

    const outcome = await pi.delegate({
      tasks: [isolated(bad), isolated("touch test-sound")],
      ...commands,
    });
    expect(statuses(outcome)).toEqual(["failed", "completed"]);
  },
);

test("waiting is off the clock, and a check that hangs stops only the run at fault", async ({
  world,
}) => {
  repository(world);
  gatherAll(world);
  tasksAreCommands(world);
  const log = join(world.root, "hangs");
  const verify = `if [ -e hang ]; then echo hung >> ${log}; sleep 600; fi`;
  const pi = await world.start({ args: ["-e", clockHand(world)] });
  const delegated = pi.delegate({
    tasks: writers("hang", "sound"),
    verify,
    timeoutMs: LONG_TIMEOUT_MS,
  });

  // Once in the batch, and once on its own.
  for (const hangs of [1, 2]) {
    await until(() => linesOf(log).length === hangs);
    await pi.command("/time-up");
  }
  expect((await delegated).results).toMatchObject([
    {
      status: "timed_out",
      error: expect.stringContaining("in its check"),
      changes: { state: "kept" },
    },
    { status: "completed", verify: { attempts: 1 } },
  ]);
});

test.for([1, 3])(
  "with maxChecks %i, checks that need one port blame nobody",
  async (maxChecks, { world }) => {
    repository(world);
    world.settings({ maxChecks, retries: 0 });
    tasksAreCommands(world, () => until(() => world.childRequests.length === 6));
    const [port, clashes] = [join(world.root, "port"), join(world.root, "clashes")];
    const untilClash = maxChecks > 1 ? `until [ -e ${clashes} ]; do sleep 0.02; done` : "true";
    const verify = `if mkdir ${port}; then ${untilClash}; rmdir ${port}; else touch ${clashes}; false; fi`;

    const outcome = await (await local(world)).delegate({
      tasks: writers("a", "b", "c"),
      verify,
      apply: false,
    });
    expect([statuses(outcome), existsSync(clashes)]).toEqual([
      Array(3).fill("completed"),
      maxChecks > 1,
    ]);
  },
);

test.for([
  ["resolve what they are handed", "", 4],
  ["have a union merge", "log merge=union\n", 0],
])("writers on one file all land if they %s", async ([, attributes, conflicts], { world }) => {
  repository(world, { log: "start\n", ".gitattributes": attributes });
  world.settings({ maxParallel: 5 });
  const isConflict = ({ last }) => last.text.includes("conflict with it");
  world.child = async (request) => {
    if (request.last.role === "user")
      return bash(isConflict(request) ? "sed -i '/^[<=>]/d' log" : request.last.text);
    await until(() => world.childRequests.length >= 10);
    return "done";
  };
  const tasks = [..."abcde"].map((line) => isolated(`echo ${line} >> log`));

  expect(statuses(await (await local(world)).delegate({ tasks }))).toEqual(
    Array(5).fill("completed"),
  );
  expect(read(world, "log").trim().split("\n").sort()).toEqual([..."abcde", "start"]);
  expect(world.childRequests.filter(isConflict)).toHaveLength(conflicts);
});

test.for([
  ["bisect", ["bisect", "start"]],
  ["merge", ["merge", "--no-ff", "--no-commit", "side"]],
  ["rebase", ["rebase", "--exec", "false", "--root"]],
])("nothing lands during a %s that began after the run", async ([name, command], { world }) => {
  repository(world);
  const side = git(world.project, "commit-tree", "-p", "HEAD", "-m", "side", "HEAD^{tree}");
  git(world.project, "branch", "side", side.trim());
  world.settings({ maxParallel: 1 });
  tasksAreCommands(world, (task) => {
    if (task.includes("late")) begin(world, command);
  });
  const pi = await local(world);

  const { results } = await pi.delegate({
    tasks: [isolated("touch late"), isolated("touch queued")],
  });
  expect(results).toMatchObject(
    Array(2).fill({
      status: "failed",
      error: expect.stringContaining(`begun a ${name}`),
      changes: { state: "kept" },
    }),
  );
  await pi.delegate(isolated("touch during"));
  expect([read(world, "late"), read(world, "during")]).toEqual([undefined, ""]);
});

/** A rebase that stops exits with an error. */
function begin(world, command) {
  try {
    git(world.project, ...command);
  } catch {}
}

test.for([
  ["during its check", "false", "kept"],
  ["between its two files", 'to.endsWith("/x2")', "kept"],
  ["between storing its two changes", 'to.includes("/applied/") && ++count === 2', "applied"],
])(
  "SIGKILL of a batch %s leaves all or none, and loses nothing",
  async ([, isMoment, state], { world }) => {
    repository(world);
    gatherAll(world);
    tasksAreCommands(world);
    const reached = join(world.root, "reached");
    const killer = beforeEachStep(world, `if (${isMoment}) ${DIE}`);
    const first = await world.start({ session: true, args: ["-e", killer] });
    const diesInCheck = isMoment === "false";
    const verify = diesInCheck ? `touch ${reached}; sleep 600` : "true";
    await first.delegate({ tasks: writers("x1", "x2"), verify, background: true });
    await (diesInCheck ? until(() => existsSync(reached)).then(() => first.crash()) : first.exited);

    const pi = await world.local({ session: true, args: ["-c"] });
    const list = await pi.command("/subagents list");
    expect(list.match(/(?<=\+1 -0 )\w+/g)).toEqual([state, state]);
    const all = "?? x1\n?? x2\n";
    expect(git(world.project, "status", "--short")).toBe(state === "applied" ? all : "");
    for (const id of ["worker-1", "worker-2"]) await pi.command(`/subagents apply ${id}`);
    expect(git(world.project, "status", "--short")).toBe(all);
  },
);
