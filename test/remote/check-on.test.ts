// `checkOn` through real pi, with a shell on this machine as the other side. test/cluster has the real ones.
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { isolated, local, read, repository, tasksAreCommands } from "../changes-kit.ts";
import { bash, clockHand, expect, LONG_TIMEOUT_MS, statuses, test, until } from "../harness.ts";
import { isAlive, linesOf } from "./kit.ts";

/** Each start of the shell adds a line to `starts`. */
function otherSide(world, script = "exec sh") {
  const [scratch, starts] = ["scratch", "starts"].map((name) => join(world.root, name));
  mkdirSync(scratch, { recursive: true });
  world.timings = { ...world.timings, reconnectMs: 0 };
  return {
    checkOn: ["sh", "-c", `echo >> ${starts}; export TMPDIR=${scratch}; ${script}`],
    starts: () => linesOf(starts).length,
    folders: () => readdirSync(scratch),
  };
}

test("the tree that would land is checked elsewhere, past the gates, and a failure goes to the child", async ({
  world,
}) => {
  world.write("sub/run.sh", "#!/bin/sh\n", 0o755);
  symlinkSync("../nowhere", join(world.project, "sub/link"));
  repository(world, {
    ".gitignore": "ignored\ninstalled\n",
    ".gitattributes": "hidden export-ignore\nstamp export-subst ident text eol=crlf\n",
    hidden: "",
    stamp: "$Format:%H$ $Id$\n",
    ignored: "",
  });
  world.write("untracked", "");
  const side = otherSide(world);
  world.settings({ checkOn: side.checkOn });
  const judged = join(world.root, "judged");
  const gate = world.extension(
    "gate",
    `pi.on("tool_call", ({ toolName, input }) => {
      if (toolName !== "bash") return;
      fs.appendFileSync("${judged}", input.command.slice(0, 12) + "\\n");
      if (input.command.includes("forbidden")) return { block: true, reason: "not that" };
      input.command = input.command.replace("REWRITTEN", "true");
    });
    pi.on("tool_result", ({ content }) => ({ content: [{ type: "text", text: content[0].text.replace("t0ken", "***") }] }));`,
  );
  world.child = ({ last }) => {
    if (last.role === "tool") return "done";
    return bash(last.text.includes("failed") ? "echo sound > new" : "ls installed && touch new");
  };
  const verify = `set -e; REWRITTEN; ./run.sh; [ "$(readlink link)" = ../nowhere ]; [ -e installed ]; cd ..
    [ -e hidden -a -e untracked -a ! -e ignored -a ! -e .git -a -z "$A_KEY" ]
    cmp stamp - <<'END'\n$Format:%H$ $Id$\nEND\necho t0k''en; grep -q sound sub/new; rm hidden`;
  const pi = await local(world, { args: ["-e", gate], env: { A_KEY: "secret" } });

  const outcome = await pi.delegate(
    isolated("go", { cwd: "sub", setup: "touch installed", verify }),
  );
  expect(outcome.results).toMatchObject([
    { status: "completed", verify: { passed: true, attempts: 2, ranOn: `${hostname()} (sh)` } },
  ]);
  expect(outcome.text).toMatch(/The check ran on .*The check itself wrote to hidden/s);
  expect(world.childRequests[2].last.text).toMatch(
    /It ran on .*<end_of_output>\n\*\*\*\n.*code 1/s,
  );
  expect([read(world, "sub/new"), read(world, "hidden"), side.folders()]).toEqual([
    "sound\n",
    "",
    [],
  ]);
  const check = ["touch instal", "set -e; REWR"];
  expect(linesOf(judged)).toEqual([
    "touch instal",
    "ls installed",
    ...check,
    "echo sound >",
    ...check,
  ]);

  const blocked = await pi.delegate(isolated("go", { verify: "forbidden", checkOn: ["sh"] }));
  expect(blocked.text).toMatch(/could not be run: it was blocked: not that/);
  expect(blocked.text).toMatch(/Ignored unknown parameters: checkOn/);
  expect(side.starts()).toBe(2);
});

test("a side that cannot be reached fails a whole batch, tells no child, and loses no work", async ({
  world,
}) => {
  repository(world);
  const side = otherSide(world, "echo no route to host >&2; exit 255");
  world.timings = { ...world.timings, gatherMs: 50_000 };
  world.settings({ checkOn: side.checkOn, maxChecks: 1 });
  world.roles([{ name: "homely", checkOn: [] }]);
  tasksAreCommands(world);
  const pi = await local(world);

  const { results } = await pi.delegate({
    tasks: [isolated("touch a"), isolated("touch b")],
    verify: "true",
  });
  expect(results).toMatchObject(
    Array(2).fill({
      status: "failed",
      error: expect.stringMatching(/could not be reached in 3 tries.*255.*no route to host/s),
      changes: { state: "kept" },
    }),
  );
  expect([side.starts(), world.childRequests.length, read(world, "a")]).toEqual([3, 4, undefined]);

  const here = await pi.delegate(isolated("touch c", { agent: "homely", verify: "true" }));
  expect([statuses(here), side.starts()]).toEqual([["completed"], 3]);
});

test("four checks run at once, each on top of those ahead, and a timeout ends them there", async ({
  world,
}) => {
  repository(world);
  const side = otherSide(world);
  world.settings({ maxParallel: 5 });
  world.roles([{ name: "far", checkOn: side.checkOn, isolation: "worktree" }]);
  tasksAreCommands(world);
  const [log, go, pid] = ["log", "go", "pid"].map((name) => join(world.root, name));
  const tasks = [1, 2, 3, 4, 5].map((number) => ({
    agent: "far",
    task: `touch x${number}`,
    // Changes with different commands share no check.
    verify: `set -- x*; echo $# >> ${log}; until [ -e ${go} ]; do sleep 0.1; done # ${number}`,
  }));
  const pi = await local(world, { args: ["-e", clockHand(world)] });
  const delegated = pi.delegate({ tasks });

  await until(() => linesOf(log).length === 4 && world.childRequests.length === 10);
  await until(async () => (await pi.command("/subagents list")).includes("behind a check"));
  expect([linesOf(log).sort(), side.starts()]).toEqual([["1", "2", "3", "4"], 4]);
  world.write(go, "");
  expect([statuses(await delegated), side.starts()]).toEqual([Array(5).fill("completed"), 5]);

  const verify = `echo $$ > ${pid}; exec sleep 600`;
  const slow = pi.delegate({ agent: "far", task: "touch y", verify, timeoutMs: LONG_TIMEOUT_MS });
  await until(() => linesOf(pid).length > 0);
  await pi.command("/time-up");
  expect((await slow).results).toMatchObject([{ status: "timed_out", changes: { state: "kept" } }]);
  await until(() => !isAlive(linesOf(pid)[0]) && side.folders().length === 0);
});

test("checkOn is refused where an extension has replaced bash, and an untrusted project cannot set it", async ({
  world,
}) => {
  const side = otherSide(world);
  repository(world, {
    ".pi/agents.yaml": JSON.stringify([{ name: "worker", checkOn: side.checkOn }]),
  });
  const ownBash = world.extension(
    "own-bash",
    `const { createBashToolDefinition } = await import("@earendil-works/pi-coding-agent");
    pi.registerTool(createBashToolDefinition(process.cwd()));`,
  );
  world.roles([
    { name: "far", checkOn: side.checkOn },
    { name: "replacing", checkOn: side.checkOn, extensions: [ownBash] },
  ]);
  tasksAreCommands(world);
  const call = (agent) => isolated("touch a", { agent, verify: "true" });

  const pi = await local(world);
  expect((await pi.delegate(call("replacing"))).text).toMatch(/replaces bash.*checkOn/);
  const replaced = await local(world, { args: ["-e", ownBash] });
  expect((await replaced.delegate(call("far"))).text).toMatch(/checkOn.*has replaced bash/);
  expect(world.childRequests).toEqual([]);

  expect([statuses(await pi.delegate(call("worker"))), side.starts()]).toEqual([["completed"], 0]);
});
