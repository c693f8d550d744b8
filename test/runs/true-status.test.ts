// A status is true, whatever happens to pi around the run.
import { cpSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { vi } from "vitest";
import { Pipeline } from "../../extensions/subagent/runs/pipeline.ts";
import { Supervisor } from "../../extensions/subagent/scheduling/supervisor.ts";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  gate,
  statuses,
  steps,
  tasks,
  test,
  until,
} from "../harness.ts";
import { ROOT } from "../rig/world.ts";

const background = { agent: "planner", task: "go", background: true };
const reloads = (world) =>
  world.extension(
    "reloads",
    `pi.registerCommand("again", { handler: (_line, ctx) => ctx.reload() });
    pi.registerCommand("twice", { handler: (_line, ctx) => Promise.all([ctx.reload(), ctx.reload()]) });`,
  );

test("the time that pi is suspended is not charged to a run", async ({ world }) => {
  const answer = gate();
  world.child = () => answer;
  const pi = await world.start();
  const finish = await pi.begin(
    calling(["subagent", { agent: "planner", task: "go", timeoutMs: 6000 }]),
  );
  await until(() => world.childRequests.length === 1);
  pi.process.kill("SIGSTOP");
  answer.open("in time");
  // Here the passing of time is the very condition.
  await sleep(6000);
  pi.process.kill("SIGCONT");
  expect((await finish())[0].results).toMatchObject([{ status: "completed", output: "in time" }]);
});

test("two reloads that overlap leave one true result", async ({ world }) => {
  const answer = gate();
  world.child = () => answer;
  const pi = await world.start({ session: true, args: ["-e", reloads(world)] });
  await pi.delegate(background);
  await pi.command("/twice");
  expect(await pi.command("/subagents list")).toContain("planner-1 running");
  answer.open("FOUND");
  await until(() => pi.pushes().length > 0);
  await pi.idle();
  await pi.prompt("more?");
  expect(pi.pushes().map(statuses)).toEqual([["completed"]]);
});

test("after an update, one version serves at a time, in the parent and in its children", async ({
  world,
}) => {
  const installed = join(world.root, "installed");
  for (const name of ["extensions", "agents", "package.json"])
    cpSync(join(ROOT, name), join(installed, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(installed, "node_modules"));
  const update = (file, from, to) => {
    const path = join(installed, "extensions/subagent", file);
    expect(readFileSync(path, "utf8")).toContain(from);
    world.write(path, readFileSync(path, "utf8").replace(from, to));
  };
  const held = gate();
  world.child = ({ last }) => (last.text === "go" ? held : "quick");
  const pi = await world.start({
    bare: true,
    session: true,
    args: ["-e", installed, "-e", reloads(world)],
  });
  const versions = async () => {
    const { text } = await pi.delegate({ agent: "planner", task: "which" });
    return [text.includes("] NEW"), world.childRequests.at(-1).system.includes("NEW BRIDGE")];
  };
  await pi.delegate(background);
  await until(() => world.childRequests.length === 1);

  update("delivery/report.ts", "}] $", "}] NEW $");
  update("child/persona.ts", "= job.guidance", '= "NEW BRIDGE"');
  expect(await versions()).toEqual([false, false]);
  await pi.command("/again");
  expect(await versions()).toEqual([false, false]);

  held.open("FOUND");
  expect(statuses(await until(() => pi.pushes()[0]))).toEqual(["completed"]);
  await pi.idle();
  await pi.command("/again");
  expect(await versions()).toEqual([true, true]);
});

test("a fault in an observer or in the pipeline ends the run, and says why", async ({
  world,
  onTestFinished,
  skip,
}) => {
  skip(process.env.PI_DELEGATE_TEST_PI !== undefined, "needs the engine in this process");
  onTestFinished(() => vi.restoreAllMocks());
  const { recover } = Supervisor.prototype;
  vi.spyOn(Supervisor.prototype, "recover").mockImplementation(function () {
    this.observe((run, { type }) => {
      if (type === run.record.task) throw new Error(`no ${type} today`);
    });
    recover.call(this);
  });
  world.child = steps(bash("true"));
  const pi = await world.local();
  expect((await pi.delegate({ tasks: tasks("worker", "call", "end") })).results).toMatchObject([
    { status: "failed", error: "A fault in pi-delegate: no call today" },
    { status: "completed", notes: ["A fault in pi-delegate: no end today"] },
  ]);

  vi.spyOn(Pipeline.prototype, "perform").mockRejectedValue(new Error("no pipeline"));
  expect((await pi.delegate({ agent: "worker", task: "go" })).text).toMatch(
    /failed.*A fault in pi-delegate: no pipeline/s,
  );
  await expectNoChildren(world);
});

test("a project folder that is deleted is named, and a run elsewhere goes on", async ({
  world,
}) => {
  world.child = () => {
    rmSync(world.project, { recursive: true, force: true });
    return "done";
  };
  const pi = await world.start();
  const { results } = await pi.delegate({ chain: true, tasks: tasks("planner", "a", "b") });
  expect(results[1].error).toContain(`its folder ${world.project} no longer exists`);
  expect(statuses(await pi.delegate({ agent: "scout", task: "go", cwd: world.home }))).toEqual([
    "completed",
  ]);
});

test("an owed folder that cannot be read is named, and runs go on", async ({ world }) => {
  const first = await world.local({ session: true });
  const [{ transcriptPath }] = (await first.delegate({ agent: "planner", task: "go" })).results;
  await first.quit();
  const owed = join(transcriptPath, "../../owed");
  rmSync(owed, { recursive: true });
  world.write(owed, "no folder");

  const pi = await world.local({ session: true, args: ["-c"] });
  expect((await pi.control("send", "planner-1", "more")).text).toMatch(
    /completed.*could not be saved to disk/s,
  );
  expect(pi.notices().join()).toContain("owed cannot be read");
});
