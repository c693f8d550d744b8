import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { Engine } from "../../extensions/subagent/engine/engine.ts";
import { isolated, repository, tasksAreCommands } from "../changes-kit.ts";
import { bash, expect, steps, tasks, test, tool, until } from "../harness.ts";

const runsDir = (world) => join(world.configDir, "runs");
const storedRuns = (world) =>
  readdirSync(runsDir(world)).flatMap((session) =>
    readdirSync(join(runsDir(world), session)).filter((name) => name !== "owed"),
  );

test("cost counts by day, role and model, across sessions, and after cleanup: delete", async ({
  world,
}) => {
  const first = await world.local({ session: true });
  expect(await first.command("/subagents cost")).toBe("Delegation has cost nothing so far.");
  await first.delegate({ tasks: tasks("scout", "a", "b") });
  await first.quit();

  const pi = await world.local({ session: true });
  await pi.delegate({ agent: "planner", task: "c", model: "scripted/other", cleanup: "delete" });
  const report = await pi.command("/subagents cost 7");

  expect(storedRuns(world).sort()).toEqual(["scout-1", "scout-2"]);
  expect(report).toMatch(/^Delegation in the last 7 days: \$0\.06 · 3 runs/);
  expect(report).toMatch(/By day\n {2}\d{4}-\d\d-\d\d: \$/);
  expect(report).toMatch(/By role\n {2}scout: \$0\.04 · 2 runs.*\n {2}planner: \$0\.02/);
  expect(report).toMatch(/By model\n {2}scripted\/main: \$0\.04.*\n {2}scripted\/other: \$0\.02/);
  expect(await pi.command("/subagents cost 0")).toContain("nothing");
  expect(await pi.command("/subagents cost week")).toContain("Give a number of days");
});

test("runs from before the spending log count once, also when copied or pruned", async ({
  world,
}) => {
  const pi = await world.local({ session: true });
  await pi.delegate({ agent: "scout", task: "a" });
  const total = await pi.command("/subagents cost");
  rmSync(join(world.configDir, "spending"), { recursive: true });
  const [session] = readdirSync(runsDir(world));
  cpSync(join(runsDir(world), session), join(runsDir(world), "copy"), { recursive: true });
  expect(await pi.command("/subagents cost")).toBe(total);

  pi.confirms = true;
  expect(await pi.command("/subagents prune 0")).toBe("Deleted 2 stored runs older than 0 days.");
  expect(await pi.command("/subagents cost")).toBe(total);
});

test("prune asks first, and spares what is young, undelivered, damaged or has kept changes", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  world.settings({ delivery: "backlog" });
  const pi = await world.start({ session: true });
  await pi.delegate({ tasks: tasks("planner", "true", "true") });
  await pi.delegate(isolated("echo kept > b.txt", { apply: false }));
  await pi.command("/subagents run scout true");
  await until(async () =>
    (await pi.command("/subagents info scout-1")).includes("not yet delivered"),
  );
  const [session] = readdirSync(runsDir(world));
  world.write(join(runsDir(world), session, "planner-2/record-1.json"), "{");

  expect(await pi.command("/subagents prune 1")).toMatch(/^No stored run older than 1 day/);
  pi.confirms = false;
  expect(await pi.command("/subagents prune 0")).toBe("Nothing was deleted.");
  expect(pi.events.findLast(({ method }) => method === "confirm").title).toMatch(
    /^Delete 1 stored run /,
  );
  expect(storedRuns(world)).toHaveLength(4);

  pi.confirms = true;
  await pi.command("/subagents prune 0");
  expect(storedRuns(world).sort()).toEqual(["planner-2", "scout-1", "worker-1"]);
  expect(await pi.command("/subagents list")).not.toContain("planner-1");
  await pi.command("/subagents apply worker-1");
  expect(existsSync(join(world.project, "b.txt"))).toBe(true);
});

test("help has a line for each command", async ({ world }) => {
  const pi = await world.local();
  const help = await pi.command("/subagents help");
  const names = /Use (.*)\./.exec(await pi.command("/subagents nonsense"))[1].split(", ");

  expect(
    help
      .split("\n")
      .slice(1)
      .map((line) => /^- \/subagents (\w+)/.exec(line)[1]),
  ).toEqual(names);
});

test("after a follow-up, list and info keep the first task and the totals, and log its line breaks and diffs", async ({
  world,
}) => {
  world.write("a.txt", "old\n");
  world.roles([{ name: "scout", tools: ["bash", "edit"] }]);
  const edit = tool("edit", { path: "a.txt", edits: [{ oldText: "old", newText: "new" }] });
  world.child = steps(bash("seq 100"), edit);
  const pi = await world.local();
  await pi.delegate({ agent: "scout", task: "first task" });
  await pi.control("send", "scout-1", "and more");

  expect(await pi.command("/subagents list")).toMatch(/\$0\.08 · first task$/);
  const info = await pi.command("/subagents info scout-1");
  expect(info).toMatch(/\$0\.08.*Task: first task.*Latest message: and more/s);
  expect(info).toContain(`Folder: ${world.project}`);
  expect(await pi.command("/subagents log scout-1 20 tools")).toMatch(
    /\[…\]\n {2}86\n.* {2}99\n {2}100\n→ edit a\.txt\n {2}-1 old\n {2}\+1 new\n/s,
  );
});

const ORDERER = `const heard = [];
for (const name of ["started", "ended"]) pi.events.on("subagent:" + name, (result) => heard.push(name + " " + result.status));
pi.registerCommand("order", { handler: (line, ctx) => new Promise((resolve) => {
  const stop = pi.events.on("subagent:run:7", (reply) => { stop(); ctx.ui.notify(JSON.stringify({ heard, ...reply })); resolve(); });
  pi.events.emit("subagent:run", { id: "7", request: JSON.parse(line) });
}) });`;

test("another extension starts a call, hears of its run, and alone gets the result", async ({
  world,
}) => {
  world.child = () => "FOUND";
  const pi = await world.start({ args: ["-e", world.extension("orderer", ORDERER)] });
  const order = async (request) =>
    JSON.parse(await pi.command(`/order ${JSON.stringify(request)}`));

  expect(await order({ agent: "scout", task: "a" })).toMatchObject({
    heard: ["started running", "ended completed"],
    results: [{ id: "scout-1", output: "FOUND" }],
  });
  expect((await order({ agent: "nobody", task: "a" })).error).toContain("nobody");
  expect((await order({ agent: "scout", task: "a", cleanup: "burn" })).error).toContain("cleanup");

  await pi.prompt("any news?");
  expect(pi.pushes()).toEqual([]);
});

test("once the engine has closed, a call starts nothing", async ({
  world,
  onTestFinished,
  skip,
}) => {
  skip(process.env.PI_DELEGATE_TEST_PI !== undefined, "needs the engine in this process");
  const noted = vi.spyOn(Engine.prototype, "noteParentCallEnd");
  onTestFinished(() => noted.mockRestore());
  const pi = await world.local();
  await pi.delegate({ agent: "scout", task: "in time" });
  await noted.mock.contexts[0].close("pi quit");

  for (const late of [
    await pi.delegate({ agent: "scout", task: "late" }),
    await pi.control("send", "scout-1", "late"),
  ]) {
    expect(late).toMatchObject({ isError: true, text: expect.stringContaining("session ended") });
  }
  expect(world.childRequests).toHaveLength(1);
});
