// Runs in checkouts of their own, and how their changes land.
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import {
  answered,
  COMMIT,
  edit,
  gitState,
  isolated,
  LINES,
  local,
  programPath,
  read,
  repository,
  tasksAreCommands,
  withoutBubblewrap,
} from "../changes-kit.ts";
import {
  bash,
  commitAll,
  expect,
  expectNoChildren,
  filesBelow,
  fixture,
  gate,
  git,
  needsSandbox,
  statuses,
  steps,
  test,
  tool,
} from "../harness.ts";

test.for(["bubblewrap", "no sandbox"])(
  "with %s, a child gets the dirty tree and ignored files, and its work lands",
  async (how, { world, skip }) => {
    if (how === "bubblewrap") needsSandbox(skip);
    repository(world, { ".gitignore": "node_modules/\n.env\n", staged: "old\n", doomed: "x\n" });
    world.write("staged", "staged\n");
    git(world.project, "add", "staged");
    for (const [name, content] of [
      ["untracked", "untracked\n"],
      [".env", "KEY\n"],
      ["node_modules/dep/index.js", "dep\n"],
    ])
      world.write(name, content);
    for (const hook of ["post-checkout", "post-merge", "reference-transaction"])
      world.write(`.git/hooks/${hook}`, `#!/bin/sh\ntouch ${world.root}/hooked`, 0o755);
    git(world.project, "config", "commit.gpgsign", "true");
    const before = gitState(world);

    const done = gate();
    world.child = steps(
      bash(
        "cat staged untracked .env node_modules/dep/index.js; git status --short; git log --format=%s",
      ),
      bash(
        `${edit("line 2", "two")}; rm doomed; ${COMMIT} -am mine; echo x > .env; rm -r node_modules/dep`,
      ),
      tool("write", { path: join(world.project, "new/file"), content: "new\n" }),
      { holdText: done, text: "done" },
    );
    const pi = await world.start(how === "bubblewrap" ? {} : withoutBubblewrap(world));
    const delegated = pi.delegate(isolated("go"));
    await answered(world, 3);
    expect([read(world, "a.txt"), read(world, "new/file")]).toEqual([LINES, undefined]);
    done.open();

    const { results, text } = await delegated;
    expect(world.childRequests[1].last.text).toBe(
      "staged\nuntracked\nKEY\ndep\nM  staged\n?? untracked\nfirst commit\n",
    );
    expect(results).toMatchObject([
      {
        status: "completed",
        changedFiles: ["a.txt", "doomed", "new/file"],
        changes: { state: "applied", files: 3, added: 2, removed: 2 },
      },
    ]);
    expect(text.includes("could change the real tree")).toBe(how === "no sandbox");
    expect(
      ["a.txt", "doomed", "new/file", ".env", "node_modules/dep/index.js"].map((name) =>
        read(world, name),
      ),
    ).toEqual([LINES.replace("line 2\n", "two\n"), undefined, "new\n", "KEY\n", "dep\n"]);
    expect([gitState(world), existsSync(join(world.root, "hooked"))]).toEqual([before, false]);

    await pi.quit();
    expect(readdirSync(join(world.configDir, "workspaces"))).toEqual([]);
    await expectNoChildren(world);
  },
);

test("the real tree is out of reach by absolute path, at any depth, and gates see the project's paths", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  repository(world, { secret: "s" });
  world.settings({ maxDepth: 2 });
  const guard = world.extension(
    "guard",
    `pi.on("tool_call", ({ input }) => input.path === "${world.project}/secret" ? { block: true, reason: "no" } : undefined);`,
  );
  const lead = steps(
    tool("read", { path: join(world.project, "secret") }),
    tool("subagent", { agent: "worker", task: "leaf" }),
  );
  world.child = (request) =>
    (request.messages[0].text === "leaf" ? steps(bash(`echo x > ${world.project}/made`)) : lead)(
      request,
    );
  const { results } = await (await world.start({ args: ["-e", guard] })).delegate(
    isolated("go", { apply: false }),
  );
  expect(results).toMatchObject([
    {
      output: expect.stringMatching(/^tools said: no/),
      changedFiles: ["made"],
      changes: { state: "kept" },
    },
  ]);
  expect(read(world, "made")).toBeUndefined();
});

test("without a sandbox, gates still judge an isolated run's files as the project's", async ({
  world,
}) => {
  repository(world, { "sub/secret": "s" });
  const guard = world.extension(
    "guard",
    `pi.on("tool_call", ({ input }) => input.path === "${world.project}/sub/secret" ? { block: true, reason: "no" } : undefined);`,
  );
  world.child = steps(tool("read", { path: "secret" }));
  const pi = await world.local({ args: ["-e", guard], ...withoutBubblewrap(world) });
  expect((await pi.delegate(isolated("go", { cwd: "sub" }))).results[0].output).toBe(
    "tools said: no",
  );
});

test("parallel writers and the user all change one file, and each can be undone alone", async ({
  world,
}) => {
  repository(world);
  const all = gate();
  tasksAreCommands(world, () => all);
  const pi = await local(world);
  const delegated = pi.delegate({
    tasks: [isolated(edit("line 1", "one")), isolated(edit("line 10", "ten"))],
  });
  await answered(world, 2);
  world.write("a.txt", LINES.replace("line 20\n", "user\n"));
  all.open();
  expect(statuses(await delegated)).toEqual(["completed", "completed"]);
  const words = () =>
    read(world, "a.txt")
      .match(/^(?!line)\w+/gm)
      .join();
  expect(words()).toBe("one,ten,user");

  expect((await pi.control("diff", "worker-1")).text).toMatch(
    /^worker-1: 1 file, \+1 -1, applied\n.*-line 1\n\+one\n/s,
  );
  expect((await pi.control("undo", "worker-1")).text).toContain("undone");
  expect(words()).toBe("ten,user");
  expect(await pi.command("/subagents list")).toMatch(/worker-1 completed.*\+1 -1 undone/);
  await pi.command("/subagents apply worker-1");
  expect(words()).toBe("one,ten,user");

  world.write("a.txt", read(world, "a.txt").replace("ten", "later"));
  expect(await pi.control("undo", "worker-2")).toMatchObject({
    isError: true,
    text: expect.stringContaining("later work overlaps them in a.txt"),
  });
  expect((await pi.control("discard", "worker-2")).text).toContain("Use undo");
  expect(words()).toBe("one,later,user");
});

test("a conflict goes back to the same child, whose resolution lands", async ({ world }) => {
  repository(world);
  const replies = steps(
    bash(edit("line 1", "mine")),
    "first report",
    bash("head -5 a.txt; sed -i '/^[<=>]/d' a.txt"),
    "second report",
  );
  world.child = (request) => {
    if (request.messages.length === 3) world.write("a.txt", LINES.replace("line 1\n", "yours\n"));
    return replies(request);
  };
  const { results } = await (await local(world)).delegate(isolated("go"));
  expect(results).toMatchObject([
    { status: "completed", output: "second report", changes: { added: 1, removed: 0 } },
  ]);
  expect(
    world.childRequests
      .at(-1)
      .messages.map(({ text }) => text)
      .join(),
  ).toMatch(/first report.*conflict with it in:\na\.txt.*<{7}.*yours\n={7}\nmine/s);
  expect(read(world, "a.txt")).toMatch(/^yours\nmine\nline 2\n/);
});

test.for(["edit", "delete"])(
  "a conflict with the user's %s that stays fails the run, and its changes are kept",
  async (act, { world }) => {
    repository(world);
    world.settings({ retries: 1 });
    const theirs = act === "edit" ? LINES.replace("line 1\n", "yours\n") : undefined;
    tasksAreCommands(world, () =>
      theirs ? world.write("a.txt", theirs) : rmSync(join(world.project, "a.txt")),
    );
    const pi = await local(world);
    const { results, isError } = await pi.delegate(
      isolated(`${edit("line 1", "mine")}; echo b > b.txt`),
    );
    expect([isError, world.childRequests.length]).toEqual([true, 3]);
    expect(results).toMatchObject([
      {
        status: "failed",
        error: expect.stringContaining("in a.txt"),
        changes: { state: "kept", files: 2 },
      },
    ]);
    expect([read(world, "a.txt"), read(world, "b.txt")]).toEqual([theirs, undefined]);
    expect((await pi.control("apply", "worker-1")).text).toContain(
      "conflict with the working tree in a.txt",
    );

    world.write("a.txt", LINES);
    await pi.control("apply", "worker-1");
    expect([read(world, "a.txt"), read(world, "b.txt")]).toEqual([
      LINES.replace("line 1\n", "mine\n"),
      "b\n",
    ]);
  },
);

test("half-resolved markers never land", async ({ world }) => {
  repository(world);
  world.settings({ retries: 1 });
  const replies = steps(
    bash(edit("line 1", "mine")),
    "report",
    bash(`${edit("line 30", "more")}; echo c > c.txt`),
    "resolved!",
  );
  world.child = (request) => {
    if (request.messages.length === 3) world.write("a.txt", LINES.replace("line 1\n", "yours\n"));
    return replies(request);
  };
  const pi = await local(world);
  expect(statuses(await pi.delegate(isolated("go")))).toEqual(["failed"]);
  const { text } = await pi.control("diff", "worker-1");
  expect([
    /\+mine.*c\.txt/s.test(text),
    text.includes("<<<<"),
    read(world, "a.txt").includes("<<<<"),
  ]).toEqual([true, false, false]);
});

test("a run that does not complete keeps its changes, a follow-up sees them, and all land together", async ({
  world,
}) => {
  repository(world);
  world.child = steps(
    bash("echo one > b.txt"),
    { status: 400, text: "down" },
    bash("cat b.txt; echo two > c.txt"),
  );
  const pi = await local(world);
  expect((await pi.delegate(isolated("go", { cleanup: "keep" }))).results).toMatchObject([
    { status: "failed", changes: { state: "kept" } },
  ]);
  expect(read(world, "b.txt")).toBeUndefined();

  world.child = ({ last }) =>
    last.role === "tool" ? last.text : bash("cat b.txt; echo two > c.txt");
  expect((await pi.control("send", "worker-1", "go on")).results).toMatchObject([
    { output: "one\n", changes: { state: "applied", files: 2 } },
  ]);
  world.child = ({ last }) => (last.role === "tool" ? "ok" : bash("echo three >> c.txt"));
  await pi.control("send", "worker-1", "more");
  expect(read(world, "c.txt")).toBe("two\nthree\n");
  await pi.control("undo", "worker-1");
  expect([read(world, "b.txt"), read(world, "c.txt")]).toEqual([undefined, undefined]);
});

test("the steps of a chain see changes that are kept for review, and apply brings them along", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  const chain = [
    isolated("echo one > b.txt", { apply: false }),
    { agent: "worker", task: "echo two >> b.txt" },
    { agent: "reviewer", task: "cat b.txt; touch cache" },
  ];
  const { results } = await pi.delegate({ chain: true, tasks: chain });
  expect(results.map(({ changes }) => changes?.state)).toEqual(["kept", "kept", undefined]);
  expect([results[2].output, read(world, "b.txt")]).toEqual(["said: one\ntwo\n", undefined]);
  await pi.control("apply", "worker-2");
  expect([read(world, "b.txt"), read(world, "cache")]).toEqual(["one\ntwo\n", undefined]);
});

test("changes that a follow-up is at work on, or has broken, do not come along unsaid", async ({
  world,
}) => {
  repository(world);
  const hold = gate();
  tasksAreCommands(world);
  const pi = await local(world);
  const first = isolated("touch one", { apply: false, verify: "! test -e broken", retries: 0 });
  await pi.delegate({ chain: true, tasks: [first, isolated("touch two")], background: true });
  await pi.control("wait", "job-1");

  tasksAreCommands(world, () => hold);
  await pi.control("send", "worker-1", "touch broken");
  expect((await pi.control("apply", "worker-2")).text).toContain("worker-1, which is still");
  hold.open();
  await pi.control("wait", "worker-1");

  expect((await pi.control("apply", "job-1")).text).toContain(
    "one that did not: worker-1, worker-2",
  );
  expect(read(world, "broken")).toBeUndefined();
  expect((await pi.control("apply", "worker-2")).text).toContain("have not passed their check");
});

test("a step of a chain still builds on the one before after that has had a follow-up", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world);
  const chain = [isolated("touch one", { apply: false }), isolated("touch two")];
  await pi.delegate({ chain: true, tasks: chain });
  await pi.control("send", "worker-1", "touch more");
  expect((await pi.control("send", "worker-2", "echo *")).results[0].output).toBe(
    "said: a.txt more one two\n",
  );

  await pi.control("send", "worker-1", "touch most");
  await pi.control("apply", "worker-2");
  expect(readdirSync(world.project).sort().join(" ")).toBe(".git a.txt more most one two");
});

test("a record that cleanup deleted stays so when its kept changes are applied", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const pi = await local(world, { session: true });
  await pi.delegate(isolated("touch new", { apply: false, cleanup: "delete" }));
  await pi.control("apply", "worker-1");
  const info = await pi.command("/subagents info worker-1");
  expect(info).toContain("applied");
  expect(info).not.toContain("could not be saved");
});

test("kept changes outlive cleanup, a session without a file and git gc, until they are discarded", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const first = await local(world);
  await first.delegate({
    tasks: ["b", "c"].map((name) => isolated(`${edit("line 1", name)}`, { apply: false })),
    cleanup: "delete",
  });
  await first.prompt("more?");
  await first.quit();
  rmSync(join(world.project, ".git"), { recursive: true });
  world.write("a.txt", `${LINES}end\n`);
  commitAll(world.project);

  const pi = await local(world);
  const [one, two] = (await pi.command("/subagents list")).match(/worker-\d\.1@\w+/g);
  expect(await pi.command(`/subagents apply ${one}`)).toContain("applied");
  expect(read(world, "a.txt")).toBe(`${LINES.replace("line 1\n", "b\n")}end\n`);
  expect(await pi.command(`/subagents discard ${two}`)).toContain("Discarded");
  expect(await pi.command("/subagents list")).toBe("No runs in this session yet.");
});

test("files land and are undone byte for byte, whatever the repository's settings", async ({
  world,
}) => {
  const library = join(world.root, "library");
  world.write(join(library, "lib.txt"), "lib\n");
  commitAll(library);
  repository(world, {
    ".gitattributes": "*.txt text=auto\n*.rot filter=rot\n",
    ".gitignore": "*.log\n",
    "dos.txt": "a\r\nb\r\n",
    "was-file": "f",
    "was-dir/inner": "i",
    private: "p\n",
  });
  git(
    world.project,
    "-c",
    "protocol.file.allow=always",
    "submodule",
    "add",
    "-q",
    library,
    "vendor",
  );
  for (const [key, value] of [
    ["core.autocrlf", "true"],
    ["filter.rot.clean", "false"],
    ["filter.rot.required", "true"],
    ["core.splitIndex", "true"],
  ])
    git(world.project, "config", key, value);
  world.write("forced.log", "tracked\n");
  git(world.project, "add", "-f", "forced.log");
  world.write("text.rot", "plain\n");
  chmodSync(join(world.project, "private"), 0o600);
  const latin1 = Buffer.from(`${world.project}/caf\xe9`, "latin1");
  writeFileSync(latin1, "1");

  const tree = () =>
    git(
      world.project,
      "-c",
      "alias.all=!find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort",
      "all",
    );
  const before = tree();
  tasksAreCommands(world);
  const pi = await local(world);
  const command = [
    "printf 'c\\r\\n' >> dos.txt; echo more | tee -a text.rot forced.log vendor/lib.txt private caf*",
    "rm -r was-file was-dir; mkdir was-file; echo 1 > was-file/inner; echo 2 > was-dir",
    "printf '\\0\\377' > 'a b\"*.bin'; ln -s a.txt link; chmod +x a.txt; echo noise > new.log",
  ].join("; ");
  expect((await pi.delegate(isolated(command))).results).toMatchObject([
    { status: "completed", changes: { files: 13 } },
  ]);

  expect(
    [
      "dos.txt",
      "text.rot",
      "forced.log",
      "vendor/lib.txt",
      "was-file/inner",
      "was-dir",
      "new.log",
    ].map((name) => read(world, name)),
  ).toEqual([
    "a\r\nb\r\nc\r\n",
    "plain\nmore\n",
    "tracked\nmore\n",
    "lib\nmore\n",
    "1\n",
    "2\n",
    undefined,
  ]);
  expect([readFileSync(latin1, "utf8"), readlinkSync(join(world.project, "link"))]).toEqual([
    "1more\n",
    "a.txt",
  ]);
  expect(
    ["private", "a.txt"].map((name) => statSync(join(world.project, name)).mode & 0o777),
  ).toEqual([0o600, 0o755]);
  await pi.control("undo", "worker-1");
  expect(tree()).toBe(before);
});

test("a repository without a commit, and a linked worktree, can be isolated", async ({ world }) => {
  tasksAreCommands(world);
  world.write("a.txt", "a\n");
  git(world.project, "init", "-q");
  const pi = await local(world);
  await pi.delegate(isolated("cp a.txt b.txt"));
  commitAll(world.project);
  git(world.project, "worktree", "add", "-q", "../linked");
  const { results } = await pi.delegate(
    isolated("cp b.txt c.txt; git log --format=%s", { cwd: "../linked" }),
  );
  expect([results[0].output, read(world, "../linked/c.txt"), read(world, "c.txt")]).toEqual([
    "said: first commit\n",
    "a\n",
    undefined,
  ]);
  expect(git(join(world.root, "linked"), "status", "--short")).toBe("?? c.txt\n");
});

test("what is in the way of a landing and not in git is never overwritten", async ({ world }) => {
  repository(world, { ".gitignore": "*.env\nlinked\n" });
  world.settings({ retries: 0 });
  world.write("../outside/keep", "");
  tasksAreCommands(world, () => {
    world.write("new.env", "the user's");
    if (!existsSync(join(world.project, "linked")))
      symlinkSync("../outside", join(world.project, "linked"));
  });
  const pi = await local(world);
  const outcome = await pi.delegate({
    tasks: [
      isolated(": > .gitignore; mkdir linked; echo x > linked/file"),
      isolated("echo mine > new.env; git add -f new.env"),
    ],
  });
  expect(statuses(outcome)).toEqual(["failed", "failed"]);
  expect([
    read(world, "new.env"),
    read(world, ".gitignore"),
    readdirSync(join(world.root, "outside")),
  ]).toEqual(["the user's", "*.env\nlinked\n", ["keep"]]);
});

test("a checkout that is used again holds nothing of the run before, and side work is saved", async ({
  world,
}) => {
  repository(world, { ".gitignore": "*.log\n" });
  tasksAreCommands(world);
  const pi = await local(world);
  const onBranch = `git checkout -qb side; echo side > side.txt; git add side.txt; ${COMMIT} -m side; git checkout -q -`;
  const { text } = await pi.delegate(
    isolated(`${onBranch}; echo x > x.log; rm a.txt; touch new`, { apply: false }),
  );
  git(world.project, "fetch", "-q", /fetch them from (\S+)/.exec(text)[1], "side");
  expect(git(world.project, "show", "FETCH_HEAD:side.txt")).toBe("side\n");

  expect((await pi.delegate(isolated("ls -A; git branch --list side"))).results[0].output).toBe(
    "said: .git\n.gitignore\na.txt\n",
  );
  expect(
    filesBelow(join(world.configDir, "workspaces")).filter((file) => file.endsWith("a.txt")),
  ).toHaveLength(1);
});

test("a workspace that cannot be set up leaves no folder", async ({ world }) => {
  repository(world);
  const script = `#!/bin/sh
case "$*" in *" init "*) echo no room >&2; exit 128;; esac
exec ${programPath("git")} "$@"`;
  world.write(join(world.root, "bin/git"), script, 0o755);
  expect((await (await local(world)).delegate(isolated("go"))).text).toMatch(/failed.*no room/s);
  expect(readdirSync(join(world.configDir, "workspaces"))).toEqual([]);
});

test("side work that cannot be saved is named, and does not hide what landed", async ({
  world,
}) => {
  repository(world);
  world.write(join(world.configDir, "changes/bundles"), "in the way");
  tasksAreCommands(world);
  const { results, text } = await (await local(world)).delegate(
    isolated(`git checkout -qb side; ${COMMIT} --allow-empty -m s; git checkout -q -; touch new`),
  );
  expect(results).toMatchObject([{ changedFiles: ["new"], changes: { state: "applied" } }]);
  expect(text).toMatch(/another branch or in the stash.*could not be saved/);
});

test("a role's worktree cannot be turned off, the setting is for writers, and the rest is refused", async ({
  world,
}) => {
  world.roles([{ name: "careful", isolation: "worktree" }]);
  tasksAreCommands(world);
  const pi = await local(world);
  expect(await pi.delegate({ agent: "careful", task: "pwd" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("is not in a git repository"),
  });
  expect((await pi.delegate({ agent: "worker", task: "pwd", apply: false })).text).toContain(
    "apply: false needs isolation",
  );

  repository(world);
  world.settings({ isolation: "worktree" });
  const asked = [["careful", "off"], ["worker"], ["worker", "none"], ["scout"]];
  const { results } = await pi.delegate({
    tasks: asked.map(([agent, isolation]) => ({ agent, isolation, task: "pwd" })),
  });
  expect(results.map(({ output }) => output.includes("checkout"))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

test("without git, isolation is refused, and a plain run says what it cannot know", async ({
  world,
}) => {
  repository(world);
  const pi = await world.local({ env: { PATH: world.root } });
  expect(await pi.delegate(isolated("go"))).toMatchObject({
    isError: true,
    text: expect.stringContaining("git is not installed"),
  });
  expect((await pi.delegate({ agent: "worker", task: "go" })).text).toMatch(
    /completed.*No diff or undo.*git is not installed/s,
  );
});

test("an outside agent can be isolated", async ({ world, skip }) => {
  needsSandbox(skip);
  repository(world);
  const command = [
    "sh",
    "-c",
    `echo x > ${world.project}/made; exec "$@"`,
    "sh",
    process.execPath,
    fixture("acp-agent.mjs"),
  ];
  world.roles([
    { name: "outside", command },
    { name: "far", command, remoteCwd: "/" },
  ]);
  const pi = await world.local();
  expect(
    (await pi.delegate(isolated("go", { agent: "outside", apply: false }))).results,
  ).toMatchObject([{ changedFiles: ["made"] }]);
  expect(read(world, "made")).toBeUndefined();
  expect((await pi.delegate(isolated("go", { agent: "far" }))).text).toContain(
    "cannot be isolated, as it runs on another machine",
  );
});
