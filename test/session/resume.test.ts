import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, never, statuses, test, until } from "../harness.ts";

const planner = { agent: "planner", task: "the task" };
const texts = ({ messages }) => messages.map(({ text }) => text);
const resume = (world) => world.start({ session: true, args: ["-c"] });

test("after a clone, the runs that the history names still work, and a stopped one says so", async ({
  world,
}) => {
  world.child = ({ last }) => (last.text === "slow" ? never : `heard ${last.text}`);
  const pi = await world.start({ session: true });
  const [{ transcriptPath }] = (await pi.delegate(planner)).results;
  await pi.delegate({ ...planner, task: "slow", background: true });
  await pi.command("/subagents run planner slow");
  await pi.request("clone");
  await pi.prompt("any news?");

  expect(
    pi.pushes().flatMap(({ results }) => results.map(({ id, status }) => `${id} ${status}`)),
  ).toEqual(["planner-2 killed", "planner-3 killed"]);
  const { results } = await pi.control("send", "planner-1", "more");
  expect(texts(world.childRequests.at(-1))).toEqual(["the task", "heard the task", "more"]);
  expect([
    results[0].transcriptPath === transcriptPath,
    existsSync(join(transcriptPath, "../record-2.json")),
  ]).toEqual([false, false]);
  expect((await pi.control("wait", "planner-2")).text).toContain("left this session");
});

test.for(["quit", "crash"])(
  "a run that was the session's first act is reached after a %s",
  async (how, { world }) => {
    world.child = () => never;
    const pi = await world.start({ session: true });
    await pi.command("/subagents run planner go");
    await until(() => world.childRequests.length === 1);
    await pi[how]();

    const again = await resume(world);
    await again.prompt("any news?");
    expect(again.pushes().map(statuses)).toEqual([[how === "quit" ? "killed" : "lost"]]);
  },
);
