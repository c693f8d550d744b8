import { expect, test } from "../harness.ts";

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
