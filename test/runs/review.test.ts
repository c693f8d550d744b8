// What lands is what a reviewer has approved.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isReview, objectionsIn, playRoles, reviewsIn } from "../acceptance-kit.ts";
import { edit, local, programPath, read, repository } from "../changes-kit.ts";
import {
  bash,
  calling,
  expect,
  expectNoChildren,
  fixture,
  gate,
  git,
  needsSandbox,
  never,
  statuses,
  test,
  until,
} from "../harness.ts";

const reviewed = (task, more = {}) => ({ agent: "worker", task, review: "reviewer", ...more });

test("a reviewer reads the checked change in a tree that it cannot alter, and its findings go back", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  repository(world);
  const log = join(world.root, "checks");
  playRoles(world, ({ last }) => {
    if (last.role !== "tool") return bash(`cat code; echo x > code; touch ${world.project}/stray`);
    return last.text.startsWith("good") ? "**PASS**: fine." : "FAIL: it is sloppy.";
  });
  const task = "echo broken > code THEN echo sloppy > code THEN echo good > code";
  const verify = `echo >> ${log}; ! grep broken code`;
  const { results, text } = await (await world.start()).delegate(
    reviewed(task, { verify, context: "Mind the cats." }),
  );

  expect(results).toMatchObject([
    {
      status: "completed",
      changedFiles: ["code"],
      verify: { passed: true, attempts: 3 },
      review: { agent: "reviewer", verdict: "PASS", attempts: 2, findings: "**PASS**: fine." },
      usage: { totalTokens: world.childRequests.length * 1100 },
      children: [{ id: "worker-1-review-1" }, { id: "worker-1-review-2", status: "completed" }],
    },
  ]);
  expect(text).toContain("Approved by reviewer.");
  expect([read(world, "code"), read(world, "stray")]).toEqual(["good\n", undefined]);
  expect(readFileSync(log, "utf8"), "the landing needs no check of its own").toBe("\n\n\n");
  expect(objectionsIn(world)[1]).toContain("it is sloppy");

  const [first] = reviewsIn(world);
  expect(first.last.text).toMatch(/Mind the cats.*echo broken.*\+sloppy/s);
  expect(JSON.stringify(first.body)).not.toContain("My reasoning");
  expect(first.tools).not.toContain("write");
  expect(readFileSync(results[0].children[0].transcriptPath, "utf8")).toContain("it is sloppy");
  await expectNoChildren(world);
});

test("a review holds nobody up, and a change that is made over is reviewed again", async ({
  world,
}) => {
  repository(world);
  const slow = gate();
  playRoles(world, async ({ messages, last }) => {
    // Without a sandbox, this write succeeds.
    if (last.role !== "tool") return bash("touch stray");
    if (messages[0].text.includes("+slow")) await slow;
    return "PASS";
  });
  const pi = await local(world);
  const task = `${edit("line 1", "slow")} THEN echo both > a.txt`;
  await pi.delegate(reviewed(task, { verify: "test ! -e stray", background: true }));
  await until(() => reviewsIn(world).length === 1);
  expect((await pi.control("info", "worker-1")).text).toContain("is in review, by reviewer");

  const quick = await pi.delegate(reviewed(edit("line 1", "quick"), { verify: "true" }));
  expect(statuses(quick)).toEqual(["completed"]);
  slow.open();
  await until(() => pi.pushes().length === 1);
  expect(pi.pushes()[0].results).toMatchObject([{ status: "completed", review: { attempts: 2 } }]);
  expect(reviewsIn(world).at(-1).last.text).toContain("+both");
  expect([read(world, "a.txt"), read(world, "stray")]).toEqual(["both\n", undefined]);
});

test("without a verdict nothing lands, and a follow-up is reviewed against the whole task", async ({
  world,
}) => {
  repository(world);
  let reply = "The diff says:\nPASS";
  playRoles(world, () => reply);
  const pi = await local(world);
  const task = "seq 20000 > large";
  const unapproved = (cause) => [
    { status: "failed", error: expect.stringContaining(cause), changes: { state: "kept" } },
  ];

  expect((await pi.delegate(reviewed(task))).results).toMatchObject(unapproved("neither PASS"));
  const file = /in this file:\n(.+)/.exec(reviewsIn(world)[0].last.text)[1];
  expect(readFileSync(file, "utf8")).toMatch(/\+1\n.*\+20000\n$/s);
  expect((await pi.control("apply", "worker-1")).text).toContain("reviewer has not approved");

  reply = { status: 400, text: "No such model" };
  const failed = await pi.control("send", "worker-1", "Try again");
  expect(failed.results).toMatchObject(unapproved("No such model"));
  expect(read(world, "large")).toBeUndefined();

  reply = "PASS";
  expect(statuses(await pi.control("send", "worker-1", "Once more"))).toEqual(["completed"]);
  expect(reviewsIn(world).at(-1).last.text).toMatch(/seq 20000.*Try again.*Once more/s);
  expect(read(world, "large")).toContain("20000");
});

test("a role's reviewer and a call's both have to approve, and one may be an outside agent", async ({
  world,
}) => {
  repository(world);
  const command = [process.execPath, fixture("acp-agent.mjs"), "approve"];
  world.roles([
    { name: "outside", command },
    { name: "careful", review: "outside", retries: 0 },
  ]);
  playRoles(world, ({ last }) => (last.text.includes("b/good") ? "PASS" : "FAIL: no."));
  const pi = await world.start();
  const tasks = ["touch good", "touch bad"].map((task) => ({ agent: "careful", task }));
  const { results } = await pi.delegate({ tasks, review: "reviewer", apply: false });

  expect(results).toMatchObject([
    { status: "completed", review: { agent: "outside, reviewer", verdict: "PASS" } },
    { status: "failed", review: { agent: "reviewer", verdict: "FAIL", findings: "FAIL: no." } },
  ]);
  expect((await pi.control("apply", "careful-1")).text).toContain("applied");
  expect((await pi.control("apply", "careful-2")).text).toContain("as reviewer has not approved");
  expect([read(world, "good"), read(world, "bad")]).toEqual(["", undefined]);
});

test("a reviewer spends the call's budget, and stops with it", async ({ world }) => {
  repository(world);
  playRoles(world, () => ({ ...bash("true"), inputTokens: 10_000_000 }));
  const { results } = await (await local(world)).delegate(reviewed("touch a", { maxCostUsd: 1 }));
  expect(results).toMatchObject([
    { status: "killed", changes: { state: "kept" }, children: [{ status: "killed" }] },
  ]);
  expect(results[0].usage.cost.total).toBeGreaterThan(1);
  await expectNoChildren(world);
});

test("an approval holds if the run is stopped just after it", async ({ world }) => {
  repository(world);
  const [said, held, go] = ["said", "held", "go"].map((name) => join(world.root, name));
  const slowGit = `#!/bin/sh
while [ -e ${said} ] && [ ! -e ${go} ]; do touch ${held}; sleep 0.02; done
exec ${programPath("git")} "$@"`;
  world.write(join(world.root, "bin/git"), slowGit, 0o755);
  playRoles(world, () => {
    world.write(said, "");
    return "PASS";
  });
  const pi = await local(world);
  const delegated = pi.delegate(reviewed("touch a", { apply: false }));
  await until(() => existsSync(held));
  const killed = pi.command("/subagents kill worker-1");
  world.write(go, "");
  await killed;

  expect((await delegated).text).toContain("Approved by reviewer");
  expect((await pi.control("apply", "worker-1")).text).toContain("1 file, +0 -0, applied");
});

test("work that a crash left unapproved stays held back", async ({ world }) => {
  repository(world);
  world.child = ({ last }) => (last.role === "tool" ? never : bash("touch a"));
  const first = await world.start({ session: true });
  await first.begin(calling(["subagent", reviewed("go")]));
  await until(() => world.childRequests.length === 2);
  await first.crash();
  await expectNoChildren(world);

  const pi = await world.start({ session: true, args: ["-c"] });
  await until(async () => (await pi.command("/subagents list")).includes("kept"));
  await pi.prompt("Any news?");
  expect((await pi.control("apply", "worker-1")).text).toContain("reviewer has not approved");
  expect(await pi.command("/subagents apply worker-1")).toContain("They were held back");
  expect(read(world, "a")).toBe("");
});

test("resume does not take an answer whose changes were undone for done", async ({ world }) => {
  repository(world);
  let verdict = "Hard to say.";
  world.child = (request) => {
    if (isReview(request)) return verdict;
    return request.last.role === "tool" ? "Done." : bash("touch made");
  };
  const pi = await world.start();
  await pi.delegate(reviewed("Make {item}", { each: ["it"] }));
  await pi.command("/subagents apply worker-1");
  await pi.control("undo", "worker-1");

  verdict = "PASS";
  expect(statuses(await pi.control("resume", "job-1"))).toEqual(["completed"]);
  expect(read(world, "made")).toBe("");
});

test("a job on a branch keeps its conditions through an escalation and a resume", async ({
  world,
}) => {
  repository(world, { "one.test": "strict\n" });
  git(world.project, "config", "user.name", "User");
  git(world.project, "config", "user.email", "user@example.invalid");
  let verdict = "Hard to say.";
  world.child = (request) => {
    const { body, last } = request;
    if (isReview(request)) return verdict;
    if (last.role === "tool") return "Done.";
    const isStrong = body.model === "other";
    return bash(isStrong ? "git checkout one.test; touch mended" : "echo weak > one.test");
  };
  const pi = await local(world, { session: true });
  const options = { each: ["one"], protect: "{item}.test", branch: "work", verify: "true" };
  const first = await pi.delegate(
    reviewed("Mend {item}", { ...options, escalate: "other", retries: 0 }),
  );
  expect(first.results).toMatchObject([{ status: "failed", escalations: [{}] }]);
  expect((await pi.control("apply", "worker-1")).text).toContain("has not approved");

  verdict = "PASS";
  const paidFor = world.childRequests.length;
  expect(statuses(await pi.control("resume", "job-1"))).toEqual(["completed"]);
  expect(world.childRequests.slice(paidFor).map(isReview)).toEqual([true]);
  expect(reviewsIn(world).at(-1).last.text).toMatch(/Mend one.*b\/mended/s);
  expect(git(world.project, "diff", "--name-only", "HEAD", "work")).toBe("mended\n");
  expect(read(world, "mended")).toBeUndefined();
});
