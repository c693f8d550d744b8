// `Passed` keeps its caveats when pi dies between a landing and the end of its run.
import { isolated, repository, tasksAreCommands, withoutBubblewrap } from "../changes-kit.ts";
import { calling, expect, test, until } from "../harness.ts";
import { beforeEachStep, DIE } from "./meddler.ts";

test("a run that is found to have landed has the notes on its check", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  const verify = `echo more >> a.txt; echo more >> ${world.project}/restless`;
  const killer = beforeEachStep(world, `if (to.includes("changes/applied/")) ${DIE}`);
  const args = ["-e", killer, "-p", calling(["subagent", isolated("touch new", { verify })])];
  const { signal } = await world.run({ ...withoutBubblewrap(world), args, session: true });
  expect(signal).toBe("SIGKILL");

  const pi = await world.start({ session: true, args: ["-c"] });
  const [result] = (await until(() => pi.pushes()[0])).results;
  expect(result).toMatchObject({ status: "completed", verify: { passed: true } });
  expect(result.notes).toEqual(
    expect.arrayContaining([
      expect.stringContaining("The check may have judged your real tree"),
      expect.stringContaining("The check itself changed a.txt"),
      expect.stringContaining("The tree kept changing"),
    ]),
  );
});
