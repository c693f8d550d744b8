import { existsSync } from "node:fs";
import { join } from "node:path";
import { repository, withoutBubblewrap } from "../changes-kit.ts";
import { bash, expect, never, statuses, tasks, test, until } from "../harness.ts";

const runsItsTask = ({ last }) => (last.role === "user" ? bash(last.text) : "done");

test("help has a line for each command, and like the overview names the product and the manual", async ({
  world,
}) => {
  const pi = await world.local();
  const help = await pi.command("/subagents help");
  const names = /Use (.*)\./.exec(await pi.command("/subagents nonsense"))[1].split(", ");

  expect(help.match(/(?<=^- \/subagents )\w+/gm)).toEqual(names);
  expect(await pi.command("/subagents help run")).toMatch(/Options: .*--max-cost-usd.*--setup/);
  for (const text of [help, await pi.command("/subagents")])
    expect(text).toMatch(/^pi-delegate .*\/subagents run scout .*docs\/README\.md/s);
});

test("options and several ids are done as asked, and a stray word stops the command", async ({
  world,
}) => {
  repository(world, { "a.txt": "a\n" });
  world.child = runsItsTask;
  const pi = await world.local(withoutBubblewrap(world));
  const files = () => ["b", "c"].filter((name) => existsSync(join(world.project, name)));
  const ended = async (line) => {
    const before = pi.pushes().length;
    const reply = await pi.command(`/subagents run worker ${line}`);
    await until(() => pi.pushes().length > before);
    await pi.idle();
    return { reply, ...pi.pushes().at(-1) };
  };

  const failed = await ended("--isolated --verify false --retries 0 touch b");
  expect(failed.results).toMatchObject([{ status: "failed", title: "touch b" }]);
  const kept = await ended("--isolated --no-apply touch c # --verify is text here");
  expect(kept.reply).toContain("Passed on as text: --verify");
  expect(statuses(kept)).toEqual(["completed"]);

  expect(await pi.command("/subagents apply worker-1 lib/utils.js")).toContain(
    'Nothing was done. No run matches "lib/utils.js"',
  );
  expect(await pi.call("subagents", { action: "apply", target: "1", force: true })).toMatchObject({
    isError: true,
    text: expect.stringContaining('apply takes no "force"'),
  });
  expect(files()).toEqual([]);

  await pi.command("/subagents apply worker-1 2");
  expect(files()).toEqual(["b", "c"]);
  const filled = { message: "", model: null, maxCostUsd: 0, paths: [], force: false };
  await pi.call("subagents", { action: "undo", target: "worker-1", ...filled });
  expect(await pi.command("/subagents undo worker-1 worker-2")).toMatch(
    /^worker-2: .*undone.* The changes of worker-1 are not applied/,
  );
  expect(files()).toEqual([]);
});

test("send switches the model, in the tool and in the command", async ({ world }) => {
  const pi = await world.local();
  await pi.delegate({ agent: "planner", task: "think" });
  const again = { action: "send", target: "planner-1", message: "again", model: "other" };
  expect((await pi.call("subagents", again)).results).toMatchObject([{ model: "scripted/other" }]);

  await pi.command("/subagents send planner-1 --model third once more");
  await until(() => pi.pushes().length === 1);
  expect(pi.pushes()[0].results).toMatchObject([
    { model: "scripted/third", output: "answer to: once more" },
  ]);
});

test("a long list shows those at work and counts the queued, and no number misleads", async ({
  world,
}) => {
  world.settings({ maxConcurrent: 1 });
  world.child = () => never;
  const pi = await world.local();
  await pi.command("/subagents run scout look");
  for (let call = 0; call < 2; call++)
    await pi.delegate({ tasks: tasks("worker", ..."abcde"), background: true });
  for (const id of ["worker-1", "worker-2"]) {
    const { results } = await pi.control("kill", id, "not needed");
    expect(results).toMatchObject([{ error: "Killed by the parent agent: not needed" }]);
  }

  for (const list of [await pi.command("/subagents list"), (await pi.control("list")).text]) {
    expect(list).toMatch(
      /^- scout-1 running.*\n- worker-1 killed.*\n- worker-2 killed.*\nAnd 8 queued\./,
    );
  }
  expect((await pi.command("/subagents list queued")).match(/^- worker/gm)).toHaveLength(8);
  expect(await pi.command("/subagents info 3")).toContain("[worker-2]");
});

test("in print and JSON mode, run sets pi's exit code", async ({ world }) => {
  world.settings({ autoBackgroundMs: 1 });
  const run = (line, ...mode) => world.run({ args: [...mode, "-p", `/subagents run ${line}`] });

  expect(await run("planner think")).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(/^0\/1 after .*: 1 running\n\[planner-1\] completed/),
  });
  expect(await run("worker --verify false --retries 0 go", "--mode", "json")).toMatchObject({
    exitCode: 1,
  });
  expect(await world.run({ args: ["-p", "/subagents rnu worker go"] })).toMatchObject({
    exitCode: 2,
  });
  expect(world.parentRequests).toEqual([]);
});
