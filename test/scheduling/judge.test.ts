// With a judge, a race goes to the best rival and not to the quickest.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isJudging, isReview, playRoles } from "../acceptance-kit.ts";
import { local, read, repository } from "../changes-kit.ts";
import {
  calling,
  expect,
  expectNoChildren,
  git,
  never,
  statuses,
  tasks,
  test,
  until,
} from "../harness.ts";

const race = (commands, more = {}) => ({
  tasks: tasks("worker", ...commands.map((word) => `echo ${word} > code`)),
  race: true,
  judge: "reviewer",
  verify: "! grep broken code",
  retries: 0,
  ...more,
});

test("all rivals finish, also with one slot, and the one that the judge names lands", async ({
  world,
}) => {
  repository(world);
  world.settings({ maxParallel: 1 });
  const log = join(world.root, "checks");
  playRoles(world, () => "worker-3: it is careful.");
  const pi = await local(world);
  const { results, isError } = await pi.delegate(
    race(["sloppy", "broken", "careful"], { verify: `echo >> ${log}; ! grep broken code` }),
  );

  expect(isError).toBeFalsy();
  expect(results).toMatchObject([
    { status: "completed", changes: { state: "kept" }, children: [{ id: "worker-1-judge" }] },
    { status: "failed" },
    { status: "completed", changes: { state: "applied" }, verify: { passed: true, attempts: 1 } },
  ]);
  expect(results[2].notes.join()).toMatch(/it is careful.*It won the race/);
  expect(read(world, "code")).toBe("careful\n");
  expect(readFileSync(log, "utf8")).toBe("\n\n\n");

  const [{ last }, ...more] = world.childRequests.filter(isJudging);
  expect(last.text).toMatch(/worker-1.*it is done.*\+sloppy.*worker-3.*\+careful/s);
  expect([last.text.includes("worker-2"), more]).toEqual([false, []]);
  const tokens = results.reduce((sum, { usage }) => sum + usage.totalTokens, 0);
  expect(tokens).toBe(world.childRequests.length * 1100);

  expect((await pi.control("send", "worker-1", "Go on")).results[0].changes.state).toBe("kept");
  await expectNoChildren(world);
});

test("with one rival left the judge is not asked, and if it names none nothing lands", async ({
  world,
}) => {
  repository(world);
  playRoles(world, (request) => {
    if (!isReview(request)) return "Both are poor.";
    return request.last.text.includes("+sloppy") ? "FAIL" : "PASS";
  });
  const pi = await local(world);
  const undecided = await pi.delegate(race(["one", "other"]));
  expect(undecided.isError).toBe(true);
  expect(undecided.results).toMatchObject(
    Array(2).fill({
      error: expect.stringContaining("named no winner"),
      changes: { state: "kept" },
    }),
  );
  const alone = await pi.control("send", "worker-1", "Go on");
  expect(alone.text).toContain("yet to be judged against worker-2");
  expect(read(world, "code")).toBeUndefined();

  const reviewed = await pi.delegate(race(["sloppy", "careful"], { review: "reviewer" }));
  expect(statuses(reviewed)).toEqual(["failed", "completed"]);
  expect(read(world, "code")).toBe("careful\n");
  expect(world.childRequests.filter(isJudging)).toHaveLength(1);

  expect((await pi.delegate(race(["a"], { judge: "x" }))).text).toContain("judge: Unknown role");
  expect((await pi.delegate(race(["a"], { race: false }))).text).toContain("needs race: true");
});

test("after a crash, resume has the finished rivals judged, and pays for no rival or review again", async ({
  world,
}) => {
  repository(world);
  let ruling = never;
  playRoles(world, (request) => (isReview(request) ? "PASS" : ruling));
  const first = await world.start({ session: true });
  await first.begin(calling(["subagent", race(["one", "other"], { review: "reviewer" })]));
  await until(() => world.childRequests.some(isJudging));
  await first.crash();
  await expectNoChildren(world);

  ruling = "worker-2";
  const paidFor = world.childRequests.length;
  const pi = await local(world, { session: true });
  expect(statuses(await pi.control("resume", "job-1"))).toEqual(["completed", "completed"]);
  expect(read(world, "code")).toBe("other\n");
  expect((await pi.control("resume", "job-1")).text).toContain("nothing to resume");
  expect(world.childRequests.slice(paidFor).map(isJudging)).toEqual([true]);
});

test.for([
  ["holds while the finalists' changes are the same", undefined, "other\n", 1],
  ["is void once they differ", "Go on", "better\n", 2],
])("after a restart, a ruling %s", async ([, message, landed, rulings], { world }) => {
  repository(world);
  const merging = join(world.project, ".git", "MERGE_HEAD");
  playRoles(world, () => {
    if (world.childRequests.filter(isJudging).length > 1) return "worker-1";
    // Nothing lands in the middle of a merge.
    world.write(merging, git(world.project, "rev-parse", "HEAD"));
    return "worker-2: it is careful.";
  });
  const first = await local(world, { session: true });
  const refused = await first.delegate(race(["one > code THEN echo better", "other"]));
  expect(statuses(refused)).toEqual(["failed", "failed"]);
  if (message) await first.control("send", "worker-1", message);
  await first.quit();

  rmSync(merging);
  const pi = await local(world, { session: true });
  const resumed = await pi.control("resume", "job-1");
  expect(statuses(resumed)).toEqual(["completed", "completed"]);
  expect(world.childRequests.filter(isJudging)).toHaveLength(rulings);
  expect(read(world, "code")).toBe(landed);
  expect(resumed.results[1].notes.join().includes("it is careful")).toBe(rulings === 1);
});
