// What a stored job remembers for its tasks.
import { rmSync } from "node:fs";
import { local, read, repository } from "../changes-kit.ts";
import { bash, expect, filesBelow, gate, never, tasks, test, tool, until } from "../harness.ts";

const jobFiles = (world) =>
  filesBelow(world.configDir).filter((file) => file.endsWith("/job.json"));

test("after SIGKILL, the tasks that were still queued stay so, and send starts one whole", async ({
  world,
}) => {
  world.settings({ maxParallel: 1 });
  world.child = () => never;
  const first = await world.start({ session: true });
  await first.begin(
    `CALL ${JSON.stringify([
      { name: "subagent", args: { tasks: tasks("planner", "a", "b"), context: "shared" } },
      { name: "subagent", args: { tasks: tasks("scout", "c", "d"), chain: true } },
    ])}`,
  );
  await until(() => world.childRequests.length === 2);
  await first.crash();

  world.child = ({ last }) => last.text;
  const pi = await world.local({ session: true, args: ["-c"] });
  await pi.prompt("any news?");
  const [{ results, text }] = pi.pushes();
  expect(results.map(({ id, status }) => `${id} ${status}`).sort()).toEqual([
    "planner-1 lost",
    "planner-2 queued",
    "scout-1 lost",
    "scout-2 queued",
  ]);
  expect(text).toMatch(/job-2 paused: 1 lost, 1 queued.*resume job-2/s);
  expect((await pi.control("send", "planner-2", "now")).results[0].output).toBe(
    "<context>\nshared\n</context>\n\nb\n\nnow",
  );
});

test.for(["the one that asked", "the other"])(
  "a race lands once when a rival's question is answered, and %s wins",
  async (winner, { world }) => {
    repository(world);
    const finish = { asker: gate(), other: gate() };
    world.child = async ({ messages, last }) => {
      const name = messages[0].text;
      if (last.text === "asker") return tool("ask_parent", { question: "How?" });
      if (last.role === "user") return bash(`touch ${name}`);
      return finish[name].then(() => "done");
    };
    const pi = await local(world);
    const list = () => pi.command("/subagents list");
    await pi.delegate({ race: true, background: true, tasks: tasks("worker", "asker", "other") });
    await until(async () => (await list()).includes("needs_input"));
    await pi.command("/subagents send worker-1 so");
    await until(() => world.childRequests.length === 5);

    const [wins, loses] = winner === "the other" ? ["other", "asker"] : ["asker", "other"];
    finish[wins].open();
    await until(async () => /killed/.test(await list()) && /completed/.test(await list()));
    finish[loses].open();
    await pi.idle();
    await pi.command(`/subagents send worker-${loses === "asker" ? 1 : 2} go on`);
    await until(async () => (await list()).match(/completed/g).length === 2);
    expect([read(world, wins), read(world, loses)]).toEqual(["", undefined]);
  },
);

test("a job goes with the last of its runs, and without it a run is not continued unchecked", async ({
  world,
}) => {
  const pi = await world.local({ session: true });
  await pi.delegate({ tasks: tasks("planner", "a", "b"), cleanup: "delete" });
  await pi.delegate({ agent: "planner", task: "c" });
  expect(jobFiles(world)).toHaveLength(1);
  pi.confirms = true;
  await pi.command("/subagents prune 0");
  expect(jobFiles(world)).toEqual([]);

  await pi.delegate({ agent: "scout", task: "d", verify: "false", retries: 0 });
  rmSync(jobFiles(world)[0]);
  expect((await pi.control("send", "scout-1", "again")).text).toMatch(
    /cannot be continued: .* is missing/,
  );
});
