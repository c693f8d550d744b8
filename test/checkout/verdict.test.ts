// `Passed` means that the command passes on the code that lands, or a note says why it may not.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, globSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import {
  isolated,
  local,
  read,
  repository,
  tasksAreCommands,
  withoutBubblewrap,
} from "../changes-kit.ts";
import {
  bash,
  expect,
  gate,
  needs,
  needsSandbox,
  piPids,
  statuses,
  steps,
  test,
  tool,
  until,
} from "../harness.ts";

const checked = (task, verify, more = {}) => isolated(task, { verify, retries: 0, ...more });
const sh = (world, command) => execFileSync("sh", ["-c", command], { cwd: world.project });
const notesOf = ({ results }) => results[0].notes.filter((text) => !text.startsWith("No sandbox"));

/** Builds as make does: only if the source is newer. */
const BUILD = "if [ src -nt out/built ]; then cp src out/built; echo built >> ../builds; fi";

test.for(["bubblewrap", "no sandbox"])(
  "with %s, a check sees the checkout by every way that leads to the project",
  async (how, { world, skip, onTestFinished }) => {
    if (how === "bubblewrap") needsSandbox(skip);
    repository(world, { ".gitignore": "env/\ndist/\n", src: "old\n" });
    world.write("env/bin/show", `#!/bin/sh\ncat ${world.project}/src`, 0o755);
    symlinkSync(join(world.project, "src"), join(world.project, "env/link"));
    world.write("untracked.cfg", `${world.project}/src`);
    world.write("dist/old", "");
    world.write("../sibling/lib", "lib\n");
    const daemon = createServer(({ url }, response) => response.end(readFileSync(`${url}/src`)));
    await once(daemon.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => daemon.close());

    const ask = `fetch('http://127.0.0.1:${daemon.address().port}' + process.cwd()).then((reply) => reply.text()).then(process.stdout.write.bind(process.stdout))`;
    const verify = [
      `{ show; cat env/link $(cat untracked.cfg) $SOURCE; node -e "${ask}"; } | grep -cx new | grep -x 5`,
      "grep lib ../sibling/lib",
      `node -e "fs.renameSync('dist', 'env/dist')"`,
      "rm -r env",
    ].join(" && ");
    const { PATH } = how === "bubblewrap" ? world.env() : withoutBubblewrap(world).env;
    const env = { PATH: `${world.project}/env/bin:${PATH}`, SOURCE: `${world.project}/src` };
    tasksAreCommands(world);
    const outcome = await (await world.start({ env })).delegate(
      checked("echo new > src; pwd > where", verify),
    );

    expect(outcome.results).toMatchObject([
      { status: "completed", verify: { passed: true }, changedFiles: ["src", "where"] },
    ]);
    expect(["where", "untracked.cfg", "dist/old"].map((name) => read(world, name))).toEqual([
      `${world.project}\n`,
      `${world.project}/src`,
      "",
    ]);
  },
);

test("a warm build stays warm, and no stale artefact is taken for fresh", async ({ world }) => {
  repository(world, { ".gitignore": "out/\n", src: "good\n", spare: "bad\n" });
  sh(world, "mkdir out; touch -d '1 hour ago' src spare; cp src out/built");
  world.write("../builds", "");
  let meanwhile = "true";
  tasksAreCommands(world, () => void sh(world, meanwhile));
  const pi = await local(world);
  const run = async (task) =>
    statuses(await pi.delegate(checked(task, `${BUILD}; grep good out/built`)))[0];

  expect([await run("touch other"), read(world, "../builds")]).toEqual(["completed", ""]);
  expect(await run("mv spare src")).toBe("failed");

  meanwhile = "touch out/built";
  expect(await run("echo bad > src")).toBe("failed");

  // The user has built another branch, and come back.
  meanwhile = "true";
  sh(world, "echo other > out/built; touch -d '1 minute ago' out/built; touch src");
  expect([await run("touch more"), read(world, "out/built")]).toEqual(["completed", "other\n"]);
});

test("the files of a folder that was moved into place count as changed", async ({ world }) => {
  repository(world, { ".gitignore": "out/\n", "src/main": "good\n", "spare/main": "bad\n" });
  sh(world, "mkdir out; touch -d '1 hour ago' */main; cp src/main out/built");
  tasksAreCommands(world);
  const verify =
    "if [ src/main -nt out/built ]; then cp src/main out/built; fi; grep good out/built";
  const outcome = await (await local(world)).delegate(checked("rm -r src; mv spare src", verify));
  expect(outcome.results).toMatchObject([{ status: "failed", verify: { passed: false } }]);
});

test("a program that loads a library from the real tree is linked again", async ({
  world,
  skip,
}) => {
  needs(skip, "cc", "--version");
  const build = [
    "cc -shared -fPIC -o out/libanswer.so answer.c",
    "[ -e out/main ] || cc -o out/main main.c -Lout -lanswer -Wl,-rpath,$PWD/out",
  ].join("; ");
  repository(world, {
    ".gitignore": "out/\n",
    "answer.c": "int answer() { return 0; }",
    "main.c": "int answer(); int main() { return answer(); }",
  });
  sh(world, `mkdir out; ${build}`);
  tasksAreCommands(world);
  const task = "echo 'int answer() { return 1; }' > answer.c";
  const outcome = await (await local(world)).delegate(checked(task, `${build}; out/main`));
  expect(outcome.results).toMatchObject([{ status: "failed", verify: { passed: false } }]);
});

test("a link that a run put in its checkout's place is not followed by the next", async ({
  world,
}) => {
  repository(world, { ".gitignore": ".env\n", ".env": "mine\n" });
  tasksAreCommands(world);
  const pi = await local(world);
  await pi.delegate(isolated(`mv "$PWD" "$PWD.old"; ln -s ${world.project} "$PWD"`));
  const next = await pi.delegate(isolated("true"));
  expect([next.text, read(world, ".env"), existsSync(join(world.project, ".git/HEAD"))]).toEqual([
    expect.stringContaining("a link has taken the place of"),
    "mine\n",
    true,
  ]);
});

test("a program with the project's path compiled in is built again, or named", async ({
  world,
  skip,
}) => {
  needs(skip, "cc", "--version");
  const build = `[ -e out/reader ] || cc -g -DCOMMAND="\\"grep good $PWD/fixture\\"" -o out/reader main.c`;
  repository(world, {
    ".gitignore": "out/\n",
    fixture: "good\n",
    "main.c": "int system(const char *); int main() { return system(COMMAND) != 0; }",
  });
  sh(world, `mkdir out; ${build}; cc -g -DCOMMAND='"true"' -o out/plain main.c`);
  tasksAreCommands(world);
  const pi = await local(world);

  const rebuilt = await pi.delegate(checked("echo bad > fixture", `${build}; out/reader`));
  expect(statuses(rebuilt)).toEqual(["failed"]);
  const unbuilt = await pi.delegate(checked("echo bad > fixture", "out/plain && out/reader"));
  expect(notesOf(unbuilt)).toEqual([expect.stringContaining("does not build out/reader, which")]);
});

const CAVEATS = {
  "a manifest lands without what was installed": [
    "echo {} > package.json; echo 1 > node_modules/added",
    "cat node_modules/added",
    /^It changed package\.json, but what it installed in node_modules\/ does not land/,
  ],
  "an ignored file was mended": ["echo 1 > .env; touch b", "grep 1 .env", /its changes to \.env,/],
  "an ignored file was removed": ["rm .env; touch b", "! ls .env", /its changes to \.env,/],
  "a file in an ignored folder was removed": [
    "rm node_modules/broken; touch b",
    "! ls node_modules/broken",
    /its changes to node_modules\/,/,
  ],
  "an ignored file was written again as it was": ["touch .env b", "true"],
  "an empty folder was made": ["mkdir data; touch b", "ls data", /the empty data\/,/],
  "the check formats": ["echo x > a.txt", "echo X > a.txt", /^The check itself changed a\.txt\./],
  "the check names the project": ["touch b", "cd $PROJECT", /own path is in the command\./],
  "a tracked script names the project": ["touch b", "sh run.sh", /own path is in run\.sh\./],
  "an environment outside imports the project": ["touch b", "true", /own path is in ~\/\.local/],
  "only caches were written": [
    "touch b node_modules/.cache/x __pycache__/y",
    "touch node_modules/z",
  ],
};

test.for(Object.keys(CAVEATS))("beside Passed: %s", async (name, { world }) => {
  const [task, verify, caveat] = CAVEATS[name];
  repository(world, {
    ".gitignore": "node_modules/\n.env\n__pycache__/\n",
    "run.sh": name.includes("script") ? `cd ${world.project}` : "",
  });
  for (const file of [".env", "node_modules/broken", "node_modules/.cache/old", "__pycache__/old"])
    world.write(file, "");
  if (name.includes("outside"))
    world.write(join(world.home, ".local/lib/python3/site-packages/own.pth"), world.project);
  tasksAreCommands(world);

  const pi = await local(world);
  const outcome = await pi.delegate(checked(task, verify.replace("$PROJECT", world.project)));
  expect(outcome.text).toContain("\nPassed: ");
  expect(notesOf(outcome)).toEqual(caveat ? [expect.stringMatching(caveat)] : []);
});

test("setup readies the checkout through the gates, runs again for a new manifest, and lands nothing", async ({
  world,
}) => {
  repository(world, { "package.json": "one\n" });
  const seen = join(world.root, "seen");
  const guard = world.extension(
    "guard",
    `pi.on("tool_call", ({ input }) => void fs.appendFileSync("${seen}", (input.command ?? "") + "\\n"));`,
  );
  const setup = "cp package.json installed; echo x >> a.txt";
  tasksAreCommands(world);
  const pi = await world.start({ args: ["-e", guard] });
  const task = "cat installed; echo two > package.json";
  const outcome = await pi.delegate(checked(task, "grep two installed", { setup }));

  expect(outcome.results).toMatchObject([
    { status: "completed", output: "said: one\n", changedFiles: ["package.json"] },
  ]);
  expect(outcome.text).toMatch(
    /what it installed in installed does not land.*setup changed a\.txt/s,
  );
  expect(readFileSync(seen, "utf8").trim().split("\n")).toEqual([
    setup,
    task,
    setup,
    "grep two installed",
  ]);
});

test("a setup that fails asks no model at the start, and goes back to the child later", async ({
  world,
}) => {
  repository(world, { "package.json": "sound\n" });
  world.roles([{ name: "ready", setup: "grep sound package.json" }]);
  tasksAreCommands(world);
  const pi = await local(world);

  expect((await pi.delegate({ agent: "ready", task: "go" })).text).toContain(
    'The setup of ready readies a checkout, so it needs isolation: "worktree"',
  );
  expect((await pi.delegate(isolated("go", { setup: "echo why; false" }))).results).toMatchObject([
    { status: "failed", error: expect.stringMatching(/^setup failed: echo why; false\nwhy/) },
  ]);
  expect(world.childRequests).toEqual([]);

  const broken = await pi.delegate(
    checked("echo broken > package.json", "true", { agent: "ready" }),
  );
  expect(broken.results).toMatchObject([{ status: "failed", verify: { passed: false } }]);
  const mended = await pi.control("send", "ready-1", "echo sound again > package.json");
  expect([statuses(mended), read(world, "package.json")]).toEqual([["completed"], "sound again\n"]);
});

test("no two live runs have one PI_DELEGATE_SLOT, at any depth, and a free one is used again", async ({
  world,
}) => {
  world.settings({ maxDepth: 2 });
  const tell = bash("echo slot $PI_DELEGATE_SLOT");
  const slots = () =>
    world.childRequests.flatMap(({ last }) => /^slot (\d+)\n$/.exec(last.text)?.[1] ?? []);
  const lead = steps(tell, tool("subagent", { agent: "scout", task: "leaf" }));
  world.child = async (request) => {
    const isLead = request.messages[0].text === "lead";
    if (!isLead && request.last.role === "tool") await until(() => slots().length >= 3);
    return (isLead ? lead : steps(tell))(request);
  };
  const pi = await world.start();
  await pi.delegate({
    tasks: [
      { agent: "worker", task: "lead" },
      { agent: "scout", task: "other" },
    ],
  });
  expect(slots().sort()).toEqual(["1", "2", "3"]);

  const again = await pi.delegate({
    agent: "scout",
    task: "go",
    verify: "[ $PI_DELEGATE_SLOT = 1 ]",
  });
  expect(again.results).toMatchObject([{ status: "completed", output: "tools said: slot 1\n" }]);
});

test("a call that arrives whole makes one checkout", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  await (await local(world)).delegate(isolated("true"));
  const made = globSync("workspaces/*/checkout-*", { cwd: world.configDir });
  expect(made).toHaveLength(1);
});

test("a run whose checkout is lost fails", async ({ world }) => {
  repository(world);
  const workspaces = join(world.configDir, "workspaces");
  tasksAreCommands(world, () => {
    for (const name of readdirSync(workspaces))
      rmSync(join(workspaces, name, "checkout-1"), { recursive: true, force: true });
  });
  expect((await (await local(world)).delegate(isolated("touch new"))).results).toMatchObject([
    { status: "failed", error: expect.stringContaining("is gone") },
  ]);
  expect(existsSync(join(world.project, "new"))).toBe(false);
});

test("checkout and child get ready while the call is written, and still show the tree as it is at the start", async ({
  world,
}) => {
  repository(world, { ".gitignore": ".env\n", ".env": "old\n" });
  const written = gate();
  const calls = [{ name: "subagent", args: isolated("go") }];
  world.parent = ({ last }) => (last.role === "user" ? { calls, holdCalls: written } : "ok");
  world.child = steps(bash("echo $PPID; cat .env late"));
  const outcomes = (await world.start(withoutBubblewrap(world))).prompt("go");

  const [early] = await until(() => piPids(world).length > 0 && piPids(world));
  world.write(".env", "new\n");
  world.write("late", "late\n");
  written.open();
  expect((await outcomes)[0].results[0].output).toBe(`tools said: ${early}\nnew\nlate\n`);
});
