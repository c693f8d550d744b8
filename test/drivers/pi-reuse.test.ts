import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isolated, repository } from "../changes-kit.ts";
import {
  bash,
  expect,
  expectNoChildren,
  gate,
  piPids,
  servedBy,
  statuses,
  steps,
  tasks,
  tellsPid,
  test,
  until,
} from "../harness.ts";

/** Delegates call after call in one turn of the parent. */
async function inOneTurn(world, ...calls) {
  world.parent = ({ toolResults }) => {
    const args = calls[toolResults.length];
    return args ? { calls: [{ name: "subagent", args }] } : "ok";
  };
  const pi = await world.start();
  return pi.prompt("go");
}

test("a process serves run after run, and nothing of one reaches the next", async ({ world }) => {
  world.roles([
    {
      name: "first",
      description: "d",
      systemPrompt: "FIRST-PROMPT",
      tools: ["bash", "write"],
      model: "scripted/other",
      maxTurns: 2,
    },
    { name: "second", description: "d", systemPrompt: "SECOND-PROMPT", tools: ["bash"] },
  ]);
  world.child = (request) =>
    request.system.includes("FIRST-PROMPT")
      ? steps(bash("export LEAK=yes; cd /; echo $PPID FIRST-OUTPUT"))(request)
      : steps(bash("true"), bash("true"), bash("echo $PPID leak=$LEAK $PWD"))(request);

  const [first, second] = await inOneTurn(
    world,
    { agent: "first", task: "FIRST-TASK" },
    { agent: "second", task: "SECOND-TASK" },
  );

  expect([...statuses(first), ...statuses(second)]).toEqual(["completed", "completed"]);
  expect(servedBy(second)).toEqual(servedBy(first));
  expect(second.results[0].output).toContain(`leak= ${world.project}`);
  const [earlier, , ...later] = world.childRequests;
  expect(later).toHaveLength(4);
  expect(JSON.stringify(later.map(({ body }) => body))).not.toContain("FIRST");
  expect(later[0].tools).toEqual(["bash"]);
  expect(later[0].messages).toHaveLength(1);
  expect(later[0].body.model).not.toBe(earlier.body.model);
  await expectNoChildren(world);
});

test("runs at the same time never share a process, and later ones take theirs over", async ({
  world,
}) => {
  world.settings({ maxParallel: 2 });
  world.child = steps(bash("mkdir busy-$PPID && sleep 0.2 && rmdir busy-$PPID && echo $PPID"));

  const [outcome] = await inOneTurn(world, { tasks: tasks("worker", ..."abcdefgh") });

  expect(outcome.results.map(({ output }) => /exists/.test(output))).toEqual(Array(8).fill(false));
  expect(statuses(outcome)).toEqual(Array(8).fill("completed"));
  expect(new Set(servedBy(outcome)).size).toBeLessThanOrEqual(4);
  await expectNoChildren(world);
});

test("runs that end together hand their processes on, and no more are booted", async ({
  world,
}) => {
  const width = 4;
  const seen = new Set();
  let asked = 0;
  world.settings({ maxParallel: width });
  world.child = async () => {
    const endOfWave = Math.ceil(++asked / width) * width;
    await until(() => asked >= endOfWave);
    for (const pid of piPids(world)) seen.add(pid);
    return "done";
  };

  const [outcome] = await inOneTurn(world, { tasks: tasks("planner", ..."abcdefghijklmnop") });

  expect(statuses(outcome)).toEqual(Array(16).fill("completed"));
  // One more has booted ahead for the queue.
  expect(seen.size).toBe(width + 1);
});

test("a process that handed in a typed answer serves a run without one", async ({ world }) => {
  world.child = (request) =>
    request.tools.includes("submit") && request.toolResults.length > 0
      ? { calls: [{ name: "submit", args: { pid: request.toolResults[0] } }] }
      : tellsPid(request);
  const outputSchema = { type: "object", properties: { pid: { type: "string" } } };

  const [typed, plain] = await inOneTurn(
    world,
    { agent: "worker", task: "a", outputSchema },
    { agent: "worker", task: "b" },
  );

  expect(servedBy(plain)).toEqual([Number.parseInt(typed.results[0].data.pid, 10)]);
  expect(world.childRequests).toHaveLength(4);
  expect(world.childRequests.at(-1).tools).not.toContain("submit");
});

test("one process serves the attempts, checks and runs of a checkout, until what it read changes", async ({
  world,
}) => {
  repository(world, { "AGENTS.md": "OLD-RULES", "lib/b.txt": "b" });
  const log = join(world.root, "pids");
  const logPid = `echo $PPID >> ${log}`;
  world.child = ({ last }) => {
    if (last.role === "tool") return "done";
    return bash(
      `${logPid}; ${last.text.startsWith("The check failed") ? "touch fixed" : last.text}`,
    );
  };
  const inLib = (task, more) => isolated(task, { cwd: "lib", ...more });

  const outcomes = await inOneTurn(
    world,
    inLib("true", { verify: `${logPid}; test -e fixed` }),
    inLib("echo NEW-RULES > ../AGENTS.md"),
    inLib("true"),
  );

  expect(outcomes.flatMap(statuses)).toEqual(Array(3).fill("completed"));
  const pids = readFileSync(log, "utf8").trim().split("\n");
  // Two attempts with a check each, the second run, and then the third.
  expect(pids.map((pid) => pid === pids[0])).toEqual([true, true, true, true, true, false]);
  expect(world.childRequests.at(-1).system).toContain("NEW-RULES");
  await expectNoChildren(world);
});

test.for(["none", "worktree"])(
  "a step of a chain has the rules and skills that the step before it wrote, with isolation %s",
  async (isolation, { world }) => {
    const skill = (name, age) =>
      `---\nname: ${name}\ndescription: ${age}-${name}-use\n---\n${age}-${name}-text`;
    repository(world, {
      "AGENTS.md": "OLD-rules",
      "kit/SKILL.md": skill("kit", "OLD"),
      "more.txt": "OLD-more",
      "app/added.txt": skill("added", "NEW"),
    });
    world.project = join(world.project, "app");
    world.roles([{ name: "skilled", skills: ["kit"] }]);
    world.child = (request) =>
      request.last.role === "tool" ? "done" : bash(request.last.text.split("\n").at(-1));
    const age = (file) => `sed s/OLD/NEW/ ${file} > new && mv new ${file}`;
    const changes = [
      age("../AGENTS.md"),
      "mkdir -p ../.agents/skills/added; cp added.txt ../.agents/skills/added/SKILL.md",
      age("../kit/SKILL.md"),
      age("../more.txt"),
    ];

    const args = ["--approve", "--skill", "../kit", "--append-system-prompt", "../more.txt"];
    const pi = await world.start({ args });
    const all = tasks("skilled", ...changes, "true");
    const outcome = await pi.delegate({ tasks: all, chain: true, isolation });

    expect(statuses(outcome)).toEqual(Array(5).fill("completed"));
    const seen = world.childRequests
      .filter(({ last }) => last.role === "user")
      .map(({ system }) => new Set(system.match(/NEW-[\w-]+/g)));
    const news = ["NEW-rules", "NEW-added-use", "NEW-kit-use", "NEW-kit-text", "NEW-more"];
    expect(seen).toEqual([0, 1, 2, 4, 5].map((amount) => new Set(news.slice(0, amount))));
  },
);

test.for(["a failure", "a timeout", "a leftover process", "an extension", "prestart: false"])(
  "a process serves no further run after %s",
  async (cause, { world }) => {
    if (cause === "an extension") world.settings({ extensions: [world.extension("plain", "")] });
    if (cause === "prestart: false") world.settings({ prestart: false });
    const seen = [];
    const command = `echo $PPID${cause === "a leftover process" ? "; sleep 600 >/dev/null 2>&1 &" : ""}`;
    world.child = ({ messages, toolResults }) => {
      if (toolResults.length === 0) return bash(command);
      seen.push(toolResults[0]);
      if (messages[0].text.includes("SECOND")) return "done";
      if (cause === "a timeout") return { holdText: gate() };
      return cause === "a failure" ? { status: 400, text: "no" } : "done";
    };

    await inOneTurn(
      world,
      { agent: "worker", task: "FIRST", timeoutMs: cause === "a timeout" ? 8000 : 0 },
      { agent: "worker", task: "SECOND" },
    );

    expect(new Set(seen).size).toBe(2);
    await expectNoChildren(world);
  },
);

test("a process that died while it waited is replaced", async ({ world }) => {
  world.child = tellsPid;
  world.parent = async ({ toolResults }) => {
    if (toolResults.length === 1) {
      const [pid] = piPids(world);
      process.kill(pid, "SIGKILL");
      await until(() => !existsSync(join("/proc", String(pid))));
    }
    const args = { agent: "worker", task: "a" };
    return toolResults.length < 2 ? { calls: [{ name: "subagent", args }] } : "ok";
  };

  const outcomes = await (await world.start()).prompt("go");

  expect(outcomes.flatMap(statuses)).toEqual(["completed", "completed"]);
});

test("once a model's call has arrived whole, a child boots as the turn begins, and goes with it", async ({
  world,
}) => {
  const pi = await world.start();
  await pi.delegate({ agent: "scout", task: "a" });
  await expectNoChildren(world);

  const finishTurn = gate();
  world.parent = () => ({ holdText: finishTurn, text: "No call." });
  const finished = await pi.begin("go on");
  await until(() => piPids(world).length > 0);
  finishTurn.open();
  await finished();

  await expectNoChildren(world);
});
