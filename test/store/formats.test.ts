// Files that released versions wrote. A new format adds a folder of fixtures, and never changes an old one.
import { readFileSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { projectJobsDir } from "../../extensions/subagent/config/paths.ts";
import { read } from "../changes-kit.ts";
import { commitAll, expect, filesBelow, fixture, test, timesSeen } from "../harness.ts";

/** Puts the files of a version into this world, and resumes their session. */
function resumeStored(world, version) {
  const stored = fixture(`stored/version-${version}`);
  const places = {
    config: world.configDir,
    project: world.project,
    "session.jsonl": join(world.root, "session.jsonl"),
  };
  for (const file of filesBelow(stored)) {
    const [place, ...below] = relative(stored, file).split(sep);
    const bytes = readFileSync(file);
    const content = file.endsWith(".pack") ? bytes : String(bytes).replaceAll("/ROOT", world.root);
    // The folder of a project's jobs is named after its path.
    const key = basename(projectJobsDir(world.project));
    world.write(join(places[place], ...below).replace("/PROJECT/", `/${key}/`), content);
  }
  return world.local({ session: true, args: ["--session", places["session.jsonl"]] });
}

test("format version 1 opens whole", async ({ world }) => {
  const pi = await resumeStored(world, 1);

  expect(await pi.command("/subagents")).not.toMatch(/settings\.json:|agents\.yaml:|record of/);
  expect(await pi.command("/subagents coordinator")).toContain("is on");
  expect(await pi.command("/subagents info first")).toMatch(
    /^\[keeper-1\] completed.*\$0\.06.*Follow-ups: 1/s,
  );
  expect(await pi.command("/subagents log keeper-1 tools")).toMatch(
    /> remember\n→ remember.*Noted\..*to: again/s,
  );

  await pi.prompt("any news?");
  expect(pi.pushes()[0].results).toMatchObject([
    { id: "keeper-2", status: "completed", output: "answer to: finish" },
    { id: "keeper-3", status: "lost", output: "half an answer" },
  ]);
  expect((await pi.control("send", "keeper-1", "once more")).results).toMatchObject([
    { round: 3, status: "completed" },
  ]);
  expect(world.childRequests[0].messages.map(({ text }) => text).join()).toMatch(
    /remember.*Noted\.,again.*once more/,
  );
  expect(timesSeen(world, "answer to: finish")).toBe(1);

  expect((await pi.delegate({ agent: "keeper", task: "new" })).results[0].id).toBe("keeper-4");
  expect(world.childRequests[1].system).toMatch(/You keep notes\..*The build needs Node 24\./s);
});

test("format version 2 opens whole: changes in each state, and a chain that waits for an answer", async ({
  world,
}) => {
  const pi = await resumeStored(world, 2);
  commitAll(world.project);
  const files = () => ["kept.txt", "applied.txt", "undone.txt"].map((name) => read(world, name));

  expect(await pi.command("/subagents")).not.toContain("record of");
  const states = [];
  for (const id of ["worker-1", "worker-2", "worker-3"]) {
    states.push(
      /^\S+ 1 file, \+1 -1, (\w+)\n.*-old\n\+new/s.exec(
        await pi.command(`/subagents diff ${id}`),
      )[1],
    );
  }
  expect([states, files()]).toEqual([
    ["kept", "applied", "undone"],
    ["old\n", "new\n", "old\n"],
  ]);

  for (const command of ["apply worker-1", "undo worker-2", "apply worker-3"]) {
    await pi.command(`/subagents ${command}`);
  }
  expect(files()).toEqual(["new\n", "old\n", "new\n"]);

  expect(await pi.command("/subagents info planner-1")).toMatch(/needs_input.*Which database\?/s);
  expect((await pi.control("send", "planner-1", "sqlite")).results).toMatchObject([
    { id: "planner-1", status: "completed" },
    { agent: "scout", output: "answer to: check answer to: sqlite" },
  ]);
});

test("format version 3 opens whole: a paused chain, a decided race, and a job that a quit paused", async ({
  world,
}) => {
  const pi = await resumeStored(world, 3);
  commitAll(world.project);

  await pi.prompt("any news?");
  expect(pi.pushes()[0].results).toMatchObject([
    { id: "reviewer-1", label: "slow", status: "killed" },
    { id: "reviewer-2", label: "queued", status: "queued" },
  ]);
  const resumed = await pi.call("subagents", {
    action: "resume",
    target: "job-3",
    background: false,
  });
  expect(resumed.results).toMatchObject([{ round: 2 }, { output: "answer to: queued" }]);
  expect((await pi.control("send", "scout-2", "again")).results).toMatchObject([
    { round: 2, verify: { passed: true } },
  ]);
  expect((await pi.control("send", "planner-1", "sqlite")).results).toMatchObject([
    { id: "planner-1", status: "completed" },
    { id: "scout-1", output: "answer to: check answer to: sqlite", verify: { passed: true } },
  ]);
  expect((await pi.control("send", "worker-1", "again")).results).toMatchObject([
    { status: "completed", verify: { passed: true }, changes: { state: "kept" } },
  ]);
  expect(read(world, "wrong")).toBeUndefined();
});
