import { join } from "node:path";
import { expect, test } from "../harness.ts";

const run = (pi, agent, more = {}) => pi.delegate({ agent, task: "go", ...more });

test("a role starts with the text of its skills, and an unknown one is its problem", async ({
  world,
}) => {
  world.write(
    join(world.agentDir, "skills/tidy-up/SKILL.md"),
    "---\nname: tidy-up\ndescription: Tidies.\n---\nSort the imports.",
  );
  world.write(join(world.agentDir, "agents/foreign.md"), "---\nskills: theirs\n---\nHelp.");
  world.roles([
    { name: "neat", skills: ["Tidy Up"], tools: [] },
    { name: "lost", skills: "tidy-op" },
  ]);
  const pi = await world.local();
  await run(pi, "neat");
  expect(world.childRequests[0].system).toMatch(
    /<skill name="tidy-up" folder=".*tidy-up">\nSort the imports\.\n<\/skill>/,
  );
  expect(await run(pi, "lost")).toMatchObject({
    isError: true,
    text: expect.stringContaining('no skill "tidy-op" (did you mean tidy-up?)'),
  });
  expect(await pi.command("/subagents")).toMatch(/^lost .*\n.*no skill "tidy-op"/m);
  expect((await run(pi, "foreign")).text).toMatch(/completed.*no skill "theirs"/s);
});
