// The check that comes before a review, and what it says of a change that then does not land.
import { playRoles } from "../acceptance-kit.ts";
import { isolated, local, repository } from "../changes-kit.ts";
import { expect, test } from "../harness.ts";

const REVIEWED = { review: "reviewer", retries: 0 };

test("a kept change has passed only if it was checked without others", async ({ world }) => {
  repository(world);
  world.timings = { ...world.timings, gatherMs: 50_000 };
  playRoles(world, ({ last }) => (last.text.includes("b/sound") ? "PASS" : "Hard to say."));
  const pi = await local(world);
  const verify = "[ ! -e needy ] || [ -e sound ]";

  const tasks = [isolated("touch needy"), isolated("touch sound")];
  expect((await pi.delegate({ tasks, verify, ...REVIEWED })).results).toMatchObject([
    { changes: { state: "kept" }, verify: { passed: false, attempts: 1 } },
    { changes: { state: "applied" }, verify: { passed: true, attempts: 1 } },
  ]);

  const alone = await pi.delegate(isolated("touch alone", { verify, ...REVIEWED }));
  expect(alone.results).toMatchObject([{ changes: { state: "kept" }, verify: { passed: true } }]);
});

test("a reviewed change that the tree has got meanwhile completes as checked", async ({
  world,
}) => {
  repository(world);
  world.timings = { ...world.timings, gatherMs: 50_000 };
  playRoles(world, () => "PASS");
  const pi = await local(world);
  const tasks = [`touch same ${world.project}/same`, "touch other"].map((task) => isolated(task));

  expect((await pi.delegate({ tasks, verify: "true", ...REVIEWED })).results).toMatchObject(
    Array(2).fill({ status: "completed", verify: { passed: true, attempts: 1 } }),
  );
});
