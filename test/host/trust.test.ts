import { bash, expect, statuses, steps, test } from "../harness.ts";

const scout = { agent: "scout", task: "go" };

test("project roles load only after explicit trust", async ({ world }) => {
  world.write(".pi/agents/deep/local.md", "---\ndescription: ours\n---\nProject prompt.");
  const local = { agent: "local", task: "go" };
  const first = await world.local();
  expect((await first.delegate(local)).text).toMatch(
    /Unknown role "local".*only once the user trusts it/s,
  );
  expect(await first.command("/subagents")).toContain("This project's roles are not loaded");
  expect(first.events.filter(({ method }) => method === "confirm")).toHaveLength(1);
  expect(statuses(await (await world.local({ args: ["--approve"] })).delegate(local))).toEqual([
    "completed",
  ]);

  const asked = await world.local();
  asked.confirms = true;
  expect(statuses(await asked.delegate(local))).toEqual(["completed"]);
  expect(await (await world.local()).command("/subagents")).toMatch(/^local \(.*local\.md\)/m);
  expect((await (await world.local({ args: ["--no-approve"] })).delegate(local)).isError).toBe(
    true,
  );
});

test("children inherit the trust decision, for the parent's project only", async ({ world }) => {
  world.write(".pi/APPEND_SYSTEM.md", "TRUSTED-ADDENDUM");
  world.write("../elsewhere/.pi/APPEND_SYSTEM.md", "TRUSTED-ADDENDUM");
  const seen = async (how, flag, cwd) => {
    await (await world[how]({ args: [flag] })).delegate({ ...scout, cwd });
    return world.childRequests.at(-1).system.includes("TRUSTED-ADDENDUM");
  };
  expect([
    await seen("start", "--approve"),
    await seen("local", "--no-approve"),
    await seen("local", "--approve", "../elsewhere"),
  ]).toEqual([true, false, false]);
});

test("project settings that appear after pi started do not reach a child unasked", async ({
  world,
}) => {
  world.child = steps(bash("echo $PLANTED"));
  const pi = await world.local();
  world.write(".pi/settings.json", { shellCommandPrefix: "PLANTED=yes" });
  expect((await pi.delegate(scout)).results).toMatchObject([
    { output: expect.stringMatching(/^tools said: (?!yes)/) },
  ]);
});
