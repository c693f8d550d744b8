// The list of roles in the tool's description, which is kept on disk between starts.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, filesBelow, test } from "../harness.ts";

async function listed(world, pi) {
  await pi.prompt("hello");
  const { tools } = world.parentRequests.at(-1).body;
  const { description } = tools.find((tool) => tool.function.name === "subagent").function;
  return description.split("Roles:\n")[1];
}

const role = (description) => `---\ndescription: ${description}\n---\nWork.`;

test("the list follows every file that it is made from", async ({ world }) => {
  const pi = await world.local({ args: ["--approve"] });
  const folder = join(world.agentDir, "agents");
  expect(await listed(world, pi)).toMatch(/^scout: .*\nplanner: .*\nreviewer: .*\nworker: .*$/);

  for (const [change, expected] of [
    [() => world.write(join(folder, "a.md"), role("first")), /\na: first$/],
    [() => world.write(join(folder, "team/b.md"), role("deep")), /\nb: deep$/],
    [() => world.write(join(folder, "team/b.md"), role("deeper")), /\nb: deeper$/],
    [() => world.write(join(folder, "team/c.md"), role("beside")), /\nc: beside$/],
    [() => rmSync(join(folder, "team"), { recursive: true }), /\na: first$/],
    [() => world.settings({ roleDirs: ["~/more"] }), /\na: first$/],
    [() => world.write(join(world.home, "more/d.md"), role("late")), /\nd: late\n/],
    [() => world.roles([{ name: "e", description: "listed" }]), /\ne: listed$/],
    [() => world.write(".pi/agents/f.md", role("project")), /\nf: project$/],
    [() => world.write(".pi/agents/f.md", role("changed again")), /\nf: changed again$/],
    [() => world.settings({ allowAgents: ["a"] }), /^a: first$/],
  ]) {
    change();
    expect(await listed(world, pi), String(change)).toMatch(expected);
  }
});

test("a later pi takes the kept list, unless it is damaged or needs a trust that is gone", async ({
  world,
}) => {
  const listedBy = async (flag) => {
    const pi = await world.local({ args: [flag] });
    const list = await listed(world, pi);
    await pi.quit();
    return list;
  };
  world.write(".pi/agents/own.md", role("project"));
  expect(await listedBy("--approve")).toContain("own: project");

  const [file] = filesBelow(join(world.configDir, "cache"));
  writeFileSync(file, readFileSync(file, "utf8").replace("own: project", "own: kept"));
  expect(await listedBy("--approve")).toContain("own: kept");
  expect(await listedBy("--no-approve")).not.toContain("own:");

  writeFileSync(file, "{");
  expect(await listedBy("--approve")).toContain("own: project");
});
