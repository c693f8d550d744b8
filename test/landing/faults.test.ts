// A crash or a full disk never leaves half of a run's changes in the tree, and loses none.
import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import {
  answered,
  COMMIT,
  edit,
  isolated,
  LINES,
  local,
  programPath,
  read,
  repository,
  runInside,
  tasksAreCommands,
  toolResults,
} from "../changes-kit.ts";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  gate,
  git,
  needsSandbox,
  never,
  statuses,
  steps,
  test,
  until,
} from "../harness.ts";
import { beforeEachStep, DIE } from "./meddler.ts";

const CHANGE = "echo end >> a.txt; rm doomed; mkdir new; echo n > new/file";
const NONE = [LINES, "x\n", undefined];
const ALL = [`${LINES}end\n`, undefined, "n\n"];
const tree = (world) => ["a.txt", "doomed", "new/file"].map((name) => read(world, name));

const killer = (world, step) => beforeEachStep(world, `if (++count === ${step}) ${DIE}`);
const runMeddled = (world, meddler, task) =>
  world.run({ args: ["-e", meddler, "-p", calling(["subagent", isolated(task)])] });

const STEPS = [
  "the journal is written",
  "the files are ready",
  "the swap has begun",
  "a file is deleted",
  "a file is moved away",
  "a file is linked in",
  "a file is replaced",
  "a new file is linked in",
  "all files are in",
  "it counts as landed",
];

test.for(STEPS)(
  "after SIGKILL when %s, the next start leaves all or none, and says so",
  async (step, { world }) => {
    repository(world, { doomed: "x\n" });
    tasksAreCommands(world);
    const args = [
      "-e",
      killer(world, STEPS.indexOf(step) + 1),
      "-p",
      calling(["subagent", isolated(CHANGE)]),
    ];
    expect((await world.run({ args, session: true })).signal).toBe("SIGKILL");

    const how = step === "a file is replaced" ? "start" : "local";
    const pi = await world[how]({ session: true, args: ["-c"] });
    const hasLanded = step === STEPS.at(-1);
    expect(tree(world)).toEqual(hasLanded ? ALL : NONE);
    expect(pi.notices().join().includes("pi ended while it applied")).toBe(step !== STEPS[0]);
    expect((await until(() => pi.pushes()[0])).results).toMatchObject([
      {
        status: hasLanded ? "completed" : "lost",
        changes: { state: hasLanded ? "applied" : "kept", files: 3 },
      },
    ]);

    await pi.command("/subagents apply worker-1");
    expect(tree(world)).toEqual(ALL);
    await pi.quit();
    expect(git(world.project, "status", "--short", "--ignored")).toBe(
      " M a.txt\n D doomed\n?? new/\n",
    );
    expect([
      readdirSync(join(world.project, ".git")).join(),
      readdirSync(join(world.configDir, "workspaces")),
    ]).toEqual([expect.not.stringContaining("pi-delegate"), []]);
  },
);

test("a file that the user changed after such a crash is left alone, and named", async ({
  world,
}) => {
  repository(world, { doomed: "x\n" });
  tasksAreCommands(world);
  await runMeddled(world, killer(world, STEPS.indexOf("all files are in") + 1), CHANGE);
  world.write("a.txt", "the user's");
  const pi = await world.local();
  expect(tree(world)).toEqual(["the user's", "x\n", undefined]);
  expect(pi.notices().join()).toContain("except in a.txt");
});

test("the work of a child whose pi is killed is kept, even without a session", async ({
  world,
}) => {
  repository(world, { doomed: "x\n" });
  world.child = steps(bash(CHANGE), never);
  const first = await world.start();
  await first.begin(calling(["subagent", isolated("go")]));
  await until(() => world.childRequests.length === 2);
  await first.crash();
  await expectNoChildren(world);

  const pi = await world.start();
  expect(tree(world)).toEqual(NONE);
  await pi.command(`/subagents apply ${/diff (\S+)/.exec(pi.notices().join())[1]}`);
  expect(tree(world)).toEqual(ALL);
});

test("a full disk under the tree gives a clear error, changes nothing and keeps the changes", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  mkdirSync(join(world.root, "small"));
  repository(world);
  tasksAreCommands(world);
  const call = ["subagent", isolated("echo end >> a.txt; head -c 3000000 /dev/urandom > big")];
  const script = `cp -a ../project/. . && "$@" >/dev/null; git status --short; ls -A .git | grep delegate; true`;
  const small = join(world.root, "small");
  const stdout = await runInside(
    world,
    ["--size", "1000000", "--tmpfs", small, "--chdir", small],
    script,
    call,
  );
  expect(stdout).toBe("");
  expect(world.parentRequests.at(-1).last.text).toMatch(
    /failed.*could not be applied, and the tree is untouched.*(space|write).*2 files, \+1 -0, kept/s,
  );
});

test.concurrent.for([
  ["is moved away", "from", "fs.appendFileSync", `${LINES}saved\n`],
  ["is put back", "to", "fs.writeFileSync", "saved\n"],
])(
  "a file that the user saves just before it %s is not lost",
  async ([, side, save, saved], { world }) => {
    repository(world);
    world.settings({ retries: 0 });
    tasksAreCommands(world);
    const act = `if (${side}.endsWith("project/a.txt") && ++count === 1) ${save}(${side}, "saved\\n");`;
    await runMeddled(world, beforeEachStep(world, act), edit("line 1", "one"));
    expect(read(world, "a.txt")).toBe(saved.replace("line 1\n", "one\n"));
    expect(toolResults(world)[0]).toMatch(
      side === "from" ? /completed.*applied/s : /failed.*kept/s,
    );
  },
);

test("a crash while a file becomes a folder is taken back", async ({ world }) => {
  repository(world, { doomed: "x\n" });
  tasksAreCommands(world);
  const meddler = beforeEachStep(world, `if (to.endsWith("project/doomed/in/file")) ${DIE}`);
  const { signal } = await runMeddled(
    world,
    meddler,
    "rm doomed; mkdir -p doomed/in; touch doomed/in/file",
  );
  await world.local();
  expect([signal, tree(world)]).toEqual(["SIGKILL", NONE]);
});

test("half a landing is mended even if the project was away at the next start", async ({
  world,
}) => {
  repository(world, { doomed: "x\n" });
  tasksAreCommands(world);
  await runMeddled(world, killer(world, STEPS.indexOf("a file is replaced") + 1), CHANGE);

  const away = join(world.root, "away");
  renameSync(world.project, away);
  mkdirSync(world.project);
  const first = await world.start();
  expect(first.notices().join()).toContain("is not where it was");
  await first.quit();

  renameSync(away, world.project);
  await world.local();
  expect(tree(world)).toEqual(NONE);
});

test("a crash in a follow-up keeps one set that applies, and the child's side branch", async ({
  world,
}) => {
  repository(world);
  const onBranch = `git checkout -qb side; ${COMMIT} --allow-empty -m side; git checkout -q -`;
  world.child = steps(
    bash(edit("line 1", "one")),
    "done",
    bash(`${edit("one", "two")}; ${onBranch}`),
    never,
  );
  const first = await world.start({ session: true });
  await first.delegate(isolated("go", { apply: false }));
  await first.command("/subagents send worker-1 again");
  await answered(world, 2);
  await first.crash();
  await expectNoChildren(world);

  const pi = await world.start({ session: true, args: ["-c"] });
  await pi.command("/subagents apply worker-1");
  expect(read(world, "a.txt")).toBe(LINES.replace("line 1\n", "two\n"));
  git(
    world.project,
    "fetch",
    "-q",
    /fetch them from (\S+)/.exec(pi.notices().join(" "))[1],
    "side",
  );
  expect(git(world.project, "log", "-1", "--format=%s", "FETCH_HEAD")).toBe("side\n");
});

test("two pi processes that land at once both get their way", async ({ world }) => {
  repository(world);
  const both = gate();
  tasksAreCommands(world, () => both);
  const pis = await Promise.all([world.start(), world.start()]);
  const outcomes = Promise.all(
    pis.map((pi, index) => pi.delegate(isolated(edit(`line ${index + 1}0`, `pi${index}`)))),
  );
  await answered(world, 2);
  both.open();
  expect((await outcomes).flatMap(statuses)).toEqual(["completed", "completed"]);
  expect(read(world, "a.txt").match(/pi\d/g)).toEqual(["pi0", "pi1"]);
});

test.for([
  ["set-up", "write-tree", undefined],
  ["landing", "checkout-index", "kept"],
])(
  "a kill during %s changes nothing, and the next run works",
  async ([, command, state], { world }) => {
    repository(world, { doomed: "x\n" });
    tasksAreCommands(world);
    const [reached, go] = ["reached", "go"].map((name) => join(world.root, name));
    const slowGit = `#!/bin/sh
case "$*" in *"${command}"*) touch ${reached}; until [ -e ${go} ]; do sleep 0.02; done;; esac
exec ${programPath("git")} "$@"`;
    world.write("../bin/git", slowGit, 0o755);
    const pi = await local(world);
    const delegated = pi.delegate(isolated(CHANGE));
    await until(() => existsSync(reached));
    const killed = pi.command("/subagents kill worker-1");
    world.write(go, "");
    await killed;

    const [{ status, changes }] = (await delegated).results;
    expect([status, changes?.state, tree(world)]).toEqual(["killed", state, NONE]);
    await pi.delegate(isolated(CHANGE));
    expect(tree(world)).toEqual(ALL);
  },
);

test("with a full disk under the config folder, the work stays in its checkout until there is room", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  repository(world, { doomed: "x\n" });
  tasksAreCommands(world);
  const filler = join(world.configDir, "filler");
  const call = ["subagent", isolated(`${CHANGE}; cat /dev/zero > ${filler}`)];
  const script = `"$@" >/dev/null; git status --short; rm ${filler}; "$1" "$2" "$3" "$4" -p /subagents 2>&1; cat ${world.configDir}/changes/kept/*/changes.patch`;
  const stdout = await runInside(
    world,
    ["--size", "2000000", "--tmpfs", world.configDir],
    script,
    call,
  );

  expect(toolResults(world)[0]).toMatch(/failed.*tree is untouched.*space.*They are still in/s);
  expect(stdout).toMatch(/^pi ended while.*\+end.*new\/file/s);
  expect(tree(world)).toEqual(NONE);
});
