import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../changes-kit.ts";
import { expect, gate, never, statuses, test, until } from "../harness.ts";
import { ROOT, TIMED_ENTRY } from "../rig/world.ts";

const background = { agent: "planner", task: "go", background: true };
const reloads = (world) =>
  world.extension(
    "reloads",
    `pi.registerCommand("again", { handler: (_line, ctx) => ctx.reload() });
    pi.registerCommand("twice", { handler: (_line, ctx) => Promise.all([ctx.reload(), ctx.reload()]) });`,
  );

function installCopy(world) {
  const installed = join(world.root, "installed");
  for (const name of ["extensions", "agents", "package.json"])
    cpSync(join(ROOT, name), join(installed, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(installed, "node_modules"));
  return installed;
}

test("a job that a broken install cannot start does not pass in a script", async ({ world }) => {
  const installed = installCopy(world);
  rmSync(join(installed, "extensions/subagent/runtime.ts"));
  const args = ["-e", installed, "-p", "/subagents job port.yaml"];
  expect(await world.run({ bare: true, args })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("runtime.ts"),
  });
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

test("a job goes on across a reload, and one that is paused resumes after it", async ({
  world,
}) => {
  world.settings({ maxParallel: 1, deliveryDebounceMs: 0 });
  const answer = gate();
  world.child = () => answer;
  const pi = await world.start({ session: true, args: ["-e", reloads(world)] });
  await pi.delegate({ ...background, task: "{item}", each: ["a", "b", "c"], pilot: 2 });
  await until(() => world.childRequests.length === 1);
  await pi.command("/again");
  expect(await pi.command("/subagents resume job-1")).toContain("job-1 is running");
  answer.open("FOUND");
  await until(() => pi.pushes()[0]);
  await pi.idle();

  await pi.command("/again");
  await pi.command("/subagents resume job-1");
  const { job } = await until(() => pi.pushes()[1]);
  expect(job).toMatchObject({ state: "done", counts: { completed: 3 } });
  expect(pi.pushes().map(statuses)).toEqual([["completed", "completed", "queued"], ["completed"]]);
  expect(world.childRequests.map(({ last }) => last.text)).toEqual(["a", "b", "c"]);
});

test("after an update, one version serves at a time, in the parent and in its children", async ({
  world,
}) => {
  const installed = installCopy(world);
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
  update("child/persona.ts", "= config.guidance", '= "NEW BRIDGE"');
  expect(await versions()).toEqual([false, false]);
  await pi.command("/again");
  expect(await versions()).toEqual([false, false]);

  held.open("FOUND");
  expect(statuses(await until(() => pi.pushes()[0]))).toEqual(["completed"]);
  await pi.idle();
  await pi.command("/again");
  expect(await versions()).toEqual([true, true]);
});

test("if no instance takes over after a reload, no checkout is left", async ({ world }) => {
  world.timings = { reloadWaitMs: 100 };
  repository(world);
  world.child = () => never;
  const loadsOnce = world.extension(
    "loads-once",
    `if (globalThis.hasLoaded) return;
    globalThis.hasLoaded = true;
    await (await import(${JSON.stringify(TIMED_ENTRY)})).default(pi);`,
  );
  const pi = await world.start({ bare: true, args: ["-e", loadsOnce, "-e", reloads(world)] });
  await pi.delegate({ ...background, agent: "worker", isolation: "worktree" });
  await until(() => world.childRequests.length > 0);
  const workspaces = () => readdirSync(join(world.configDir, "workspaces"));
  expect(workspaces()).not.toEqual([]);

  await pi.command("/again");
  await until(() => workspaces().length === 0);
});
