import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import {
  bash,
  commitAll,
  expect,
  filesBelow,
  git,
  statuses,
  steps,
  tasks,
  test,
  tool,
  until,
} from "../harness.ts";

test("a chain passes each whole answer on, literally", async ({ world }) => {
  const long = `$& $1 {previous} ${"x".repeat(80_000)}`;
  world.child = ({ last }) => (last.text === "first" ? long : `step ${world.childRequests.length}`);
  const outcome = await (await world.local()).delegate({
    chain: true,
    tasks: tasks("scout", "first", "<{previous}|{previous}>", "last"),
  });
  expect(outcome).toMatchObject({
    isError: false,
    results: [{ output: long }, { output: "step 2" }, { output: "step 3" }],
  });
  expect(world.childRequests.map(({ last }) => last.text)).toEqual([
    "first",
    `<${long}|${long}>`,
    "<context>\nstep 2\n</context>\n\nlast",
  ]);
});

test.for([false, true])(
  "a failure stops a chain and names what was skipped (background: %s)",
  async (background, { world }) => {
    world.settings({ deliveryDebounceMs: 0 });
    world.child = ({ last }) => (last.text === "first" ? "fine" : { status: 400, text: "broke" });
    const pi = await world.local();
    const returned = await pi.delegate({
      chain: true,
      background,
      tasks: [...tasks("scout", "first", "second"), ...tasks("worker", "third", "fourth")],
    });
    const outcome = background ? await until(() => pi.pushes()[0]) : returned;
    expect([returned.isError, statuses(outcome)]).toEqual([!background, ["completed", "failed"]]);
    expect(outcome.text).toMatch(/fine.*broke.*Skipped: step 3 \(worker-1\), step 4 \(worker-2\)/s);
    await pi.idle();
    await pi.prompt("more?");
    expect([world.childRequests.length, pi.pushes().length]).toEqual([2, Number(background)]);
  },
);

test("attachments reach the child as files, and bad ones are refused", async ({ world }) => {
  const bytes = Buffer.from([0, 255, 254, 10]);
  const paths = ({ messages }) => messages[0].text.match(/^\/.*$/gm);
  world.child = (request) => steps(tool("read", { path: paths(request)[0] }))(request);
  const pi = await world.local();
  const attach = (...attachments) => pi.delegate({ agent: "scout", task: "look", attachments });
  const good = await attach(
    { name: "日本 語.txt", content: "héllo" },
    { name: "raw.bin", content: bytes.toString("base64"), encoding: "base64" },
    { name: "empty", content: "" },
  );
  expect(good.text).toContain("tools said: héllo");
  expect(
    paths(world.childRequests[0])
      .slice(1)
      .map((path) => readFileSync(path)),
  ).toEqual([bytes, Buffer.alloc(0)]);

  expect((await attach({ name: "a", content: "no*base64", encoding: "base64" })).text).toContain(
    "not valid base64",
  );
  expect((await attach({ name: "a", content: "" }, { name: "A", content: "" })).text).toContain(
    "Duplicate attachment name",
  );
  for (const name of ["../up", "/etc/x", "a\\b", "..", "a\0"]) {
    expect(await attach({ name, content: "x" })).toMatchObject({
      isError: true,
      text: expect.stringContaining("must be a plain file name"),
    });
  }
  expect(world.childRequests).toHaveLength(2);
});

test("parallel read-only runs lose no note, and roles never see each other's", async ({
  world,
}) => {
  world.roles([
    { name: "keeper", memory: "user", readOnly: true, tools: ["read"] },
    { name: "other", memory: "user" },
  ]);
  world.child = (request) =>
    steps(tool("remember", { note: `fact ${request.messages[0].text}` }))(request);
  await (await world.start()).delegate({ tasks: tasks("keeper", ..."abcd") });
  const pi = await world.local();
  const memoryOf = async (agent) => {
    await pi.delegate({ agent, task: "z" });
    return /<memory>(.*)<\/memory>/s.exec(world.childRequests.at(-1).system)?.[1].trim();
  };
  expect((await memoryOf("keeper")).split("\n").sort()).toEqual(
    [..."abcd"].map((task) => `- fact ${task}`),
  );
  expect(await memoryOf("other")).toBeUndefined();
  expect((await pi.delegate({ agent: "scout", task: "z" })).text).toContain("remember not found");

  world.write(
    join(world.configDir, "memory/keeper.md"),
    `- oldest\n${"- filler\n".repeat(9000)}- newest`,
  );
  const capped = await memoryOf("keeper");
  expect(capped).toMatch(/^\(Older notes are in .*- newest$/s);
  expect(capped.length).toBeLessThan(16.5 * 1024);
});

test("project notes need trust and lie in the project, and local notes do not", async ({
  world,
}) => {
  world.roles([
    { name: "shared", memory: "project" },
    { name: "private", memory: "local" },
    { name: "linked", memory: "project" },
  ]);
  const notes = world.write(".pi/agent-memory/shared.md", "- committed fact");
  world.child = steps(tool("remember", { note: "new fact" }));
  const untrusted = await world.local();
  expect((await untrusted.delegate({ agent: "shared", task: "a" })).text).toContain(
    "need project trust",
  );
  expect(world.childRequests[0].system).not.toContain("committed fact");
  await untrusted.delegate({ agent: "private", task: "a" });
  expect(filesBelow(world.project)).toEqual([notes]);
  await untrusted.delegate({ agent: "private", task: "a" });
  expect(world.childRequests.at(-1).system).toContain("- new fact");

  const trusted = await world.local({ args: ["--approve"] });
  await trusted.delegate({ agent: "shared", task: "a" });
  expect(world.childRequests.at(-1).system).toContain("committed fact");
  expect(readFileSync(notes, "utf8")).toBe("- committed fact\n- new fact");
  symlinkSync(join(world.root, "outside"), join(world.project, ".pi/agent-memory/linked.md"));
  expect((await trusted.delegate({ agent: "linked", task: "a" })).text).toContain(
    "a link that leaves the project",
  );
  expect(existsSync(join(world.root, "outside"))).toBe(false);
});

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

test("a coordinator keeps two tools, its children keep the rest, and the mode survives a resume", async ({
  world,
}) => {
  const first = await world.start({ session: true, args: ["--tools", "-write", "--coordinator"] });
  await first.delegate({ agent: "worker", task: "a" });
  expect(world.parentRequests[0]).toMatchObject({
    tools: ["subagent", "subagents"],
    system: expect.stringContaining("You are a coordinator"),
  });
  expect((await first.delegate({ agent: "worker", task: "a", fork: true })).text).toContain(
    "fork is refused in coordinator mode",
  );
  await first.quit();

  const pi = await world.local({ session: true, args: ["-c"] });
  await pi.delegate({ agent: "worker", task: "a" });
  expect(world.parentRequests.at(-1).tools).toEqual(["subagent", "subagents"]);
  expect(world.childRequests.map(({ tools }) => tools.sort().join())).toEqual(
    Array(2).fill("ask_parent,bash,edit,find,grep,ls,read"),
  );
  expect(await pi.command("/subagents coordinator off")).toContain("Coordinator mode is off");
  await pi.prompt("hello");
  expect(world.parentRequests.at(-1).tools.sort()).toEqual([
    "bash",
    "edit",
    "read",
    "subagent",
    "subagents",
  ]);
  expect(world.parentRequests.at(-1).system).not.toContain("You are a coordinator");
  await pi.command("/subagents coordinator on");
  await pi.prompt("hello");
  expect(world.parentRequests.at(-1).tools).toEqual(["subagent", "subagents"]);
});
