import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, gate, statuses, test, until } from "../harness.ts";

const JOB_FILE = "agent: planner\ntask: Look at {item}\neach: [a, b, c]\n";
const reportIn = (world) => JSON.parse(readFileSync(join(world.project, "report.json"), "utf8"));

test("from a script, job and resume wait, report, and set the exit code", async ({ world }) => {
  world.write("my job.yaml", JOB_FILE);
  world.child = ({ body, last }) =>
    last.text.includes("Look at b") && body.model === "main" ? { status: 400, text: "no" } : "ok";
  const print = (line, ...mode) =>
    world.run({ session: true, args: [...mode, "-p", `/subagents ${line}`] });

  expect(await print(`job "my job.yaml" --report nowhere/report.json`)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("the report cannot be written"),
  });
  expect(world.requests).toEqual([]);

  const first = await print(`job "my job.yaml" --report report.json`);
  expect(first).toMatchObject({ exitCode: 1, stdout: "" });
  expect(first.stderr).toMatch(/^job-1 0\/3 after /);
  expect(statuses(reportIn(world))).toEqual(["completed", "failed", "completed"]);

  const second = await print("resume job-1 --model other --report=report.json", "--mode", "json");
  expect(second.exitCode).toBe(0);
  expect(reportIn(world)).toMatchObject({
    job: { id: "job-1", state: "done", counts: { completed: 3 } },
    results: [{ round: 1 }, { round: 2, model: "scripted/other" }, { round: 1 }],
  });
  expect(world.parentRequests).toEqual([]);

  // The older runs of the job join this session, and take no number that it has shown.
  const pi = await world.local({ session: true });
  await pi.delegate({ agent: "scout", task: "look" });
  expect(await pi.command("/subagents list")).toMatch(/^1\. scout-1 /);
  expect(await pi.command("/subagents info job-1")).toContain("3 completed");
  expect(await pi.command("/subagents info 1")).toContain("[scout-1]");
});

test("in a chat, a job goes to the background, and its report follows", async ({ world }) => {
  world.write("look.yaml", `${JOB_FILE}pilot: 1\n`);
  const answer = gate();
  world.child = () => answer.then(() => "ok");
  const pi = await world.local();

  expect(await pi.command("/subagents job look.yaml --report look.yaml")).toContain(
    "it is the job file",
  );
  expect(await pi.command("/subagents job look.yaml --report report.json")).toMatch(
    /^Started job-1 in the background/,
  );
  expect(existsSync(join(world.project, "report.json"))).toBe(false);
  answer.open();
  await until(() => pi.pushes().length === 1);
  expect(statuses(reportIn(world))).toEqual(["completed", "queued", "queued"]);
  expect(await pi.command("/subagents list")).toMatch(
    /^- job-1 \(look\) paused: 1 completed, 2 queued · \$.* left would cost about/,
  );

  expect(await pi.command("/subagents resume look --max-cost-usd 0.0001")).toContain("has spent");
  await pi.command("/subagents resume look");
  await until(() => pi.pushes().length === 2);
  expect(await pi.command("/subagents info job-1 planner-3")).toMatch(
    /done: 3 completed.*\[planner-3\] completed/s,
  );
});
