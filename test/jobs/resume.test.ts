// What a resume has to remember: questions, forks, owed results and the present job file.
import { readdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { isolated, local, read, repository } from "../changes-kit.ts";
import {
  bash,
  calling,
  expect,
  filesBelow,
  gate,
  never,
  statuses,
  test,
  tool,
  until,
} from "../harness.ts";

const task = (label, more = {}) => ({ agent: "planner", label, task: label, ...more });
const FAILURE = { status: 400, text: "no" };

test("steps that were skipped go on after a question in the resume, and still fork", async ({
  world,
}) => {
  world.child = () => FAILURE;
  const pi = await world.local({ session: true });
  const chain = { tasks: [task("first"), task("second")], chain: true };
  await pi.delegate({ ...chain, unplacedItem: "smuggled" });
  await pi.delegate({ ...chain, fork: true });

  world.child = ({ last }) =>
    last.text.includes("did not complete") ? tool("ask_parent", { question: "How?" }) : "fine";
  expect((await pi.control("resume", "job-1")).job.state).toBe("paused");
  const answered = await pi.control("send", "planner-1", "so");
  expect(answered.job).toMatchObject({ state: "done", counts: { completed: 2 } });
  expect(world.childRequests.at(-1).last.text).toBe("<context>\nfine\n</context>\n\nsecond");

  world.child = () => "fine";
  await pi.control("resume", "job-2");
  const { messages, last } = world.childRequests.at(-1);
  expect(last.text).toMatch(/forked from the conversation above.*second$/s);
  expect(messages.length).toBeGreaterThan(1);
});

test("the tasks that two answers free share what is left of the budget", async ({ world }) => {
  world.settings({ delivery: "backlog" });
  const bothFreed = gate();
  world.child = () => tool("ask_parent", { question: "How?" });
  const pi = await world.local();
  const tasks = ["a", "b"].flatMap((name) => [
    task(`ask ${name}`),
    task(name, { after: [`ask ${name}`] }),
  ]);
  await pi.delegate({ tasks, maxCostUsd: 0.075, background: true });
  const info = () => pi.command("/subagents info job-1");
  await until(async () => (await info()).includes("job-1 paused"));
  world.child = () => bothFreed.then(() => "fine");
  for (const id of ["planner-1", "planner-3"]) await pi.command(`/subagents send ${id} so`);
  bothFreed.open();
  await until(async () => (await info()).includes("job-1 done"));
  // Each answer alone leaves room for the task after it. Together they leave none.
  expect(await info()).toContain("is used up");
});

test("a resume gives the results that were still owed, and takes a turn that a dead pi kept", async ({
  world,
}) => {
  world.settings({ delivery: "backlog" });
  const pi = await world.local({ session: true });
  const each = { agent: "planner", task: "{item}", each: ["a", "b"], pilot: 1, background: true };
  world.child = ({ last }) => `about ${last.text}`;
  const paused = gate();
  const steps = [
    () => tool("subagent", each),
    () =>
      paused.then(() =>
        tool("subagents", { action: "resume", target: "job-1", background: false }),
      ),
    ({ last }) => {
      heard = last.text;
      return "ok";
    },
  ];
  let heard = "";
  world.parent = (request) => steps.shift()(request);
  const turn = pi.prompt("go");
  const progress = () => filesBelow(world.configDir).find((file) => file.endsWith("progress.json"));
  await until(async () => (await pi.command("/subagents list")).includes("paused"));
  paused.open();
  await turn;
  await pi.idle();
  expect(heard).toMatch(/about a.*about b/s);

  // As if pi had died between taking the marker away and giving up its turn.
  const dir = dirname(progress());
  for (const name of readdirSync(dir)) if (name.startsWith("turn-")) rmSync(join(dir, name));
  symlinkSync("2147483646", join(dir, "turn-9"));
  expect(await pi.command("/subagents resume job-1")).toContain("nothing to resume");
});

test("a job file's new wording is told once, its new protect holds, and a half-done item stays", async ({
  world,
}) => {
  repository(world, { "todo/a": "OLD\n" });
  world.child = ({ last }) => (last.role === "tool" ? FAILURE : bash("echo half >todo/a"));
  const pi = await local(world, { session: true });
  const start = (text) => {
    world.requests = [];
    world.write("sweep.yaml", `agent: worker\nretries: 0\n${text}`);
    return pi.delegate({ job: "sweep.yaml" });
  };
  const listing = "eachFrom: grep -l OLD todo/* || true";
  await start(`task: Mend {item}.\n${listing}`);

  world.child = () => FAILURE;
  expect(statuses(await start(`task: Mend {item}.\n${listing}`))).toEqual(["failed"]);

  world.child = ({ last }) => (last.role === "tool" ? "done" : bash("echo bad >todo/a"));
  const guarded = "task: Redo {item}.\neach: [todo/a]\nprotect: todo/";
  expect((await start(guarded)).results[0].error).toContain("protected");
  expect(read(world, "todo/a")).toBe("half\n");
  expect(world.childRequests[0].last.text).toContain("now reads:\nRedo todo/a.");
  await start(guarded);
  expect(world.childRequests[0].last.text).not.toContain("now reads");
});

test("with cleanup: delete, an answer stays while a skipped task may still need it", async ({
  world,
}) => {
  world.settings({ maxParallel: 1 });
  let isBroken = true;
  world.child = ({ last }) => {
    if (last.text === "asker") return tool("ask_parent", { question: "How?" });
    return last.text === "bad" && isBroken ? FAILURE : `answer to ${last.text}`;
  };
  const pi = await world.local({ session: true });
  const tasks = [
    ...["good", "bad", "asker"].map((label) => task(label)),
    task("join", { after: ["good", "bad"] }),
    task("later", { after: ["asker"] }),
  ];
  await pi.delegate({ tasks, cleanup: "delete" });
  await pi.quit();

  isBroken = false;
  await (await world.local({ session: true })).control("resume", "job-1");
  expect(world.childRequests.at(-1).last.text).toMatch(/answer to good.*join$/s);
});

test("a resume that is stopped before a task's turn hides neither its failure nor its discard", async ({
  world,
}) => {
  repository(world);
  world.settings({ maxParallel: 1 });
  world.child = ({ last }) => (last.text === "edit" ? bash("echo new >b.txt") : FAILURE);
  const pi = await local(world);
  await pi.delegate({ tasks: [task("first"), task("second"), isolated("edit")] });

  world.child = () => never;
  world.requests = [];
  const finish = await pi.begin(calling(["subagents", { action: "resume", target: "job-1" }]));
  await until(() => world.childRequests.length === 1);
  await pi.request("abort");
  await finish();
  await pi.command("/subagents discard worker-1");

  world.child = () => "fine";
  world.requests = [];
  expect(statuses(await pi.control("resume", "job-1"))).toEqual([
    "completed",
    "completed",
    "killed",
  ]);
  expect(world.childRequests[1].last.text).toMatch(/did not complete your task: .*400/);
});

test("wait on a job ends at a question that the parent has not heard yet", async ({ world }) => {
  const asked = gate();
  world.child = ({ last }) =>
    last.text === "slow" ? never : tool("ask_parent", { question: "How?" });
  const pi = await world.local();
  const steps = [
    () => tool("subagent", { tasks: [task("asker"), task("slow")], background: true }),
    () => asked.then(() => tool("subagents", { action: "wait", target: "job-1" })),
  ];
  world.parent = () => steps.shift()?.() ?? "ok";
  const turn = pi.prompt("go");
  await until(async () => (await pi.command("/subagents list")).includes("needs_input"));
  asked.open();
  expect((await turn)[1].text).toContain("It asks: How?");
});
