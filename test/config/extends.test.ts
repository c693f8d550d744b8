import { expect, statuses, test } from "../harness.ts";

const run = (pi, agent, more = {}) => pi.delegate({ agent, task: "go", ...more });

test("extends changes only the fields given, of another role or of the one replaced", async ({
  world,
}) => {
  world.roles([
    { name: "scout", extends: "scout", model: "other" },
    { name: "quiet", extends: "Scout", tools: ["read", "write"] },
    { name: "egg", extends: "hen" },
    { name: "hen", extends: "egg" },
    { name: "stray", extends: "workr" },
  ]);
  const pi = await world.local();
  expect(statuses(await run(pi, "quiet"))).toEqual(["completed"]);
  expect(world.childRequests[0]).toMatchObject({
    tools: ["read"],
    body: { model: "other" },
    system: expect.stringMatching(/^You are a scout/),
  });
  expect((await run(pi, "egg")).text).toContain("extends goes in a circle: egg → hen → egg");
  expect(await pi.command("/subagents")).toContain(
    'no role "workr" to extend (did you mean worker?)',
  );
  expect(world.childRequests).toHaveLength(1);
});
