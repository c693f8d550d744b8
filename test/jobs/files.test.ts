// `eachFrom`, `{item}` and job files, under the user's gates.
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { projectJobsDir } from "../../extensions/subagent/config/paths.ts";
import { local, read, repository } from "../changes-kit.ts";
import { bash, expect, statuses, test } from "../harness.ts";

const GATE = `pi.on("tool_call", ({ toolName, input }) => {
  fs.appendFileSync(process.env.HOME + "/seen", JSON.stringify([toolName, input]) + "\\n");
  if (String(input.command ?? input.task).includes("forbidden")) return { block: true, reason: "not that" };
});
pi.on("tool_result", ({ input }) => {
  if (input.command === "echo secret") return { isError: true, content: [{ type: "text", text: "withheld" }] };
});`;
const seen = (world) => readFileSync(join(world.home, "seen"), "utf8");
const asked = (world) => world.childRequests.map(({ last }) => last.text);

test("the lines of eachFrom are the items, and each stays text in a check and a pattern", async ({
  world,
}) => {
  const odd = "it's [a] $(touch owned).txt";
  repository(world, { list: `a.txt\r\n\r\n${odd}\r\n`, [odd]: "" });
  world.child = ({ last }) =>
    last.role === "tool" ? "done" : bash(`echo more | tee -a it* >/dev/null`);
  const pi = await local(world, { args: ["-e", world.extension("gate", GATE)] });
  const call = { agent: "worker", task: "Work.", context: "On {item}.", retries: 0 };
  const { results } = await pi.delegate({
    ...call,
    eachFrom: "echo warning >&2; cat list",
    verify: `test -f {item} && test -f "{item}" && test -f '{item}'`,
    protect: ["{item}"],
  });
  expect(results).toMatchObject([
    { label: "a.txt", status: "completed", verify: { passed: true } },
    { label: odd, status: "failed", error: expect.stringContaining("protected") },
  ]);
  expect(seen(world)).toMatch(/"echo warning >&2; cat list".*test -f a\.txt/s);
  expect(read(world, "owned")).toBeUndefined();

  world.requests = [];
  for (const [eachFrom, cause] of [
    ["echo forbidden", "it was blocked: not that"],
    ["echo a; cat nowhere", "No such file"],
    ["echo secret", "it failed:\nwithheld"],
    ["echo", "it printed no items"],
    ["seq 10001", "10001 items are over the limit"],
    ["yes", "more than 4 MB"],
  ]) {
    expect(await pi.delegate({ ...call, eachFrom })).toMatchObject({
      isError: true,
      text: expect.stringContaining(cause),
    });
  }
  expect(world.childRequests).toEqual([]);
});

test("a job file that is started again resumes its job, in its present wording", async ({
  world,
}) => {
  world.settings({ maxParallel: 1 });
  world.child = ({ last }) => (last.text === "Try b." ? { status: 400, text: "no" } : "fine");
  const pi = await world.local({ session: true, args: ["-e", world.extension("gate", GATE)] });
  const start = (text, more) => {
    world.requests = [];
    world.write("sweep.yaml", `agent: planner\n${text}`);
    return pi.delegate({ job: "sweep.yaml", ...more });
  };

  const pilot = await start("task: Try {item}.\neach: [a, b, c, d]\npilot: 2");
  expect(statuses(pilot)).toEqual(["completed", "failed", "queued", "queued"]);
  expect(seen(world)).toContain(
    '["subagent",{"label":"sweep","agent":"planner","task":"Try {item}."',
  );

  expect((await start("task: Do the forbidden.\neach: [e]")).text).toContain("blocked: not that");
  expect((await start("task: Go.\neach: [e]\nreview: nobody")).text).toMatch(
    /sweep\.yaml:4: .*nobody/,
  );
  expect((await start("task: Go.", { verify: "true" })).text).toContain("Put verify in the file");

  const rest = await start("task: Do {item} well.\neach: [e, c, b]\npilot: 2");
  expect(rest.results.map(({ id, label }) => `${id} ${label}`).join()).toBe(
    "planner-5 e,planner-3 c,planner-2 b,planner-1 a",
  );
  expect(rest.job).toMatchObject({ id: "job-1", counts: { completed: 4, queued: 0 } });
  expect(asked(world)).toEqual([
    "Do e well.",
    "Do c well.",
    expect.stringContaining("now reads:\nDo b well."),
  ]);

  const fresh = await start("task: Do {item} well.\neach: [a]", { fresh: true });
  expect([fresh.job.id, asked(world)]).toEqual(["job-2", ["Do a well."]]);

  // As if a pi on another machine were storing the file's job right now.
  const files = join(projectJobsDir(world.project), "files");
  const turns = readdirSync(files).find((name) => name.endsWith("-turns"));
  symlinkSync("a pi elsewhere", join(files, turns, "turn-99"));
  expect((await start("task: Go.", { fresh: true })).text).toContain("Another pi has just started");
});
