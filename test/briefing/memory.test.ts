import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, filesBelow, steps, tasks, test, tool } from "../harness.ts";

test("parallel read-only runs lose no note, and roles never see each other's", async ({
  world,
}) => {
  world.roles([
    { name: "keeper", memory: "user", readOnly: true, tools: ["read"] },
    { name: "other", memory: "user" },
  ]);
  world.child = (request) =>
    steps(tool("remember", { note: `fact ${request.messages[0].text}` }))(request);
  await (await world.start()).delegate({ tasks: tasks("keeper", ..."abcd") });
  const pi = await world.local();
  const memoryOf = async (agent) => {
    await pi.delegate({ agent, task: "z" });
    return /<memory>(.*)<\/memory>/s.exec(world.childRequests.at(-1).system)?.[1].trim();
  };
  expect((await memoryOf("keeper")).split("\n").sort()).toEqual(
    [..."abcd"].map((task) => `- fact ${task}`),
  );
  expect(await memoryOf("other")).toBeUndefined();
  expect((await pi.delegate({ agent: "scout", task: "z" })).text).toContain("remember not found");

  world.write(
    join(world.configDir, "memory/keeper.md"),
    `- oldest\n${"- filler\n".repeat(9000)}- newest`,
  );
  const capped = await memoryOf("keeper");
  expect(capped).toMatch(/^\(Older notes are in .*- newest$/s);
  expect(capped.length).toBeLessThan(16.5 * 1024);
});

test("project notes need trust and lie in the project, and local notes do not", async ({
  world,
}) => {
  world.roles([
    { name: "shared", memory: "project" },
    { name: "private", memory: "local" },
    { name: "linked", memory: "project" },
  ]);
  const notes = world.write(".pi/agent-memory/shared.md", "- committed fact");
  world.child = steps(tool("remember", { note: "new fact" }));
  const untrusted = await world.local();
  expect((await untrusted.delegate({ agent: "shared", task: "a" })).text).toContain(
    "need project trust",
  );
  expect(world.childRequests[0].system).not.toContain("committed fact");
  await untrusted.delegate({ agent: "private", task: "a" });
  expect(filesBelow(world.project)).toEqual([notes]);
  await untrusted.delegate({ agent: "private", task: "a" });
  expect(world.childRequests.at(-1).system).toContain("- new fact");

  const trusted = await world.local({ args: ["--approve"] });
  await trusted.delegate({ agent: "shared", task: "a" });
  expect(world.childRequests.at(-1).system).toContain("committed fact");
  expect(readFileSync(notes, "utf8")).toBe("- committed fact\n- new fact");
  symlinkSync(join(world.root, "outside"), join(world.project, ".pi/agent-memory/linked.md"));
  expect((await trusted.delegate({ agent: "linked", task: "a" })).text).toContain(
    "a link that leaves the project",
  );
  expect(existsSync(join(world.root, "outside"))).toBe(false);
});
