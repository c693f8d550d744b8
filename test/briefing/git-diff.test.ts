import { bash, commitAll, expect, git, steps, tasks, test } from "../harness.ts";

test("gitDiff adds staged, unstaged and new files as they are when the run starts", async ({
  world,
}) => {
  world.roles([{ name: "checker", autoContext: ["gitDiff"] }]);
  const pi = await world.local();
  expect((await pi.delegate({ agent: "checker", task: "check" })).text).toMatch(
    /No git diff was added: .*not a git repository/,
  );

  for (const name of ["a", "b"]) world.write(name, "old\n");
  commitAll(world.project);
  world.write("a", "staged\n");
  git(world.project, "add", "a");
  world.write("b", `unstaged\n${"more\n".repeat(100_000)}`);
  world.child = (request) =>
    request.messages[0].text === "make" ? steps(bash("touch fresh.txt"))(request) : "seen";
  await pi.delegate({
    chain: true,
    tasks: [...tasks("worker", "make"), ...tasks("checker", "check")],
  });
  const { text } = world.childRequests.at(-1).last;
  expect(text).toMatch(
    /Staged changes:.*\+staged.*Unstaged changes:.*\+unstaged.*\[Cut at 48 KB.*New files:\nfresh\.txt/s,
  );
  expect(text.length).toBeLessThan(100 * 1024);
});
