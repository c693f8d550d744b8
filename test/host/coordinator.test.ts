import { expect, test } from "../harness.ts";

test("a coordinator keeps two tools, its children keep the rest, and the mode survives a resume", async ({
  world,
}) => {
  const first = await world.start({ session: true, args: ["--tools", "-write", "--coordinator"] });
  await first.delegate({ agent: "worker", task: "a" });
  expect(world.parentRequests[0]).toMatchObject({
    tools: ["subagent", "subagents"],
    system: expect.stringContaining("You are a coordinator"),
  });
  expect((await first.delegate({ agent: "worker", task: "a", fork: true })).text).toContain(
    "fork is refused in coordinator mode",
  );
  await first.quit();

  const pi = await world.local({ session: true, args: ["-c"] });
  await pi.delegate({ agent: "worker", task: "a" });
  expect(world.parentRequests.at(-1).tools).toEqual(["subagent", "subagents"]);
  expect(world.childRequests.map(({ tools }) => tools.sort().join())).toEqual(
    Array(2).fill("ask_parent,bash,edit,find,grep,ls,read"),
  );
  expect(await pi.command("/subagents coordinator off")).toContain("Coordinator mode is off");
  await pi.prompt("hello");
  expect(world.parentRequests.at(-1).tools.sort()).toEqual([
    "bash",
    "edit",
    "read",
    "subagent",
    "subagents",
  ]);
  expect(world.parentRequests.at(-1).system).not.toContain("You are a coordinator");
  await pi.command("/subagents coordinator on");
  await pi.prompt("hello");
  expect(world.parentRequests.at(-1).tools).toEqual(["subagent", "subagents"]);
});
