// What the end of a run says and saves is not lost when pi dies between the landing and that end.
import {
  COMMIT,
  isolated,
  repository,
  tasksAreCommands,
  withoutBubblewrap,
} from "../changes-kit.ts";
import { calling, expect, git, test, until } from "../harness.ts";
import { beforeEachStep, DIE } from "./meddler.ts";

test("a run that is found to have landed has the notes on its check, and its side branch", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const task = `git checkout -qb side; ${COMMIT} --allow-empty -m side; git checkout -q -; touch new`;
  const verify = `echo more >> a.txt; echo more >> ${world.project}/restless`;
  const killer = beforeEachStep(world, `if (to.includes("changes/applied/")) ${DIE}`);
  const args = ["-e", killer, "-p", calling(["subagent", isolated(task, { verify })])];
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

  const [, bundle] = /fetch them from (\S+)/.exec(pi.notices().join(" ")) ?? [];
  expect(bundle).toContain("worker-1");
  git(world.project, "fetch", "-q", bundle, "side");
  expect(git(world.project, "log", "-1", "--format=%s", "FETCH_HEAD")).toBe("side\n");
});
