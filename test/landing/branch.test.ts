// `branch`: changes land as the user's commits, and nothing else of theirs is touched.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isReview } from "../acceptance-kit.ts";
import { LINES, local, programPath, read, repository, tasksAreCommands } from "../changes-kit.ts";
import { bash, calling, commitAll, expect, git, statuses, test } from "../harness.ts";
import { beforeEachStep, DIE } from "./meddler.ts";

function project(world, files = {}) {
  repository(world, files);
  git(world.project, "config", "user.name", "Ada");
  git(world.project, "config", "user.email", "ada@example.invalid");
  tasksAreCommands(world);
  return (...args) => git(world.project, ...args).trim();
}

const onBranch = (task, more = {}) => ({ agent: "worker", task, branch: "work", ...more });

test("each run is one commit of the user's, with their filters and signing and without their hooks", async ({
  world,
}) => {
  const ask = project(world, {
    ".gitattributes": "*.secret filter=rot\n",
    ".gitignore": "deps\n",
    "key.secret": "nop\n",
  });
  const [hooksRun, signer] = [join(world.root, "hooks-run"), join(world.root, "signer")];
  const signature = "-----BEGIN PGP SIGNATURE-----\\nmade-up\\n-----END PGP SIGNATURE-----\\n";
  const sign = `#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED ' >&2; printf -- '${signature}'`;
  world.write(signer, sign, 0o755);
  for (const way of ["clean", "smudge"]) ask("config", `filter.rot.${way}`, "tr a-z n-za-m");
  ask("config", "gpg.program", signer);
  ask("config", "commit.gpgSign", "true");
  world.write("key.secret", "abc\n");
  world.write("a.txt", "staged\n");
  ask("add", "a.txt");
  world.write("notes", "untracked\n");
  world.write("deps/lib", "ignored\n");
  const usersState = () => [ask("status", "-sb"), ask("rev-parse", "HEAD"), read(world, "a.txt")];
  const before = usersState();
  for (const hook of ["reference-transaction", "post-index-change", "pre-commit", "post-commit"])
    world.write(`.git/hooks/${hook}`, `#!/bin/sh\necho ${hook} >> ${hooksRun}`, 0o755);

  const pi = await local(world);
  const look = "git --no-optional-locks status -sb; echo *; head -qn1 a.txt key.secret deps/lib";
  const { results } = await pi.delegate({
    branch: "team/work",
    chain: true,
    verify: "test ! -e notes",
    tasks: [
      { agent: "worker", task: `Extend the key. Report back.\n\n${look}; echo d >> key.secret` },
      { agent: "worker", label: "a", task: `Drop the text\n\ngit diff --stat >&2; rm a.txt` },
      { agent: "reviewer", task: "git log -1 --format=%s; cat key.secret" },
    ],
  });
  expect(results).toMatchObject([
    {
      output: "said: ## team/work\na.txt deps key.secret\nline 1\nabc\nignored\n",
      changes: { state: "applied", branch: "team/work" },
    },
    { verify: { passed: true } },
    { output: "said: a: Drop the text\nabc\nd\n" },
  ]);
  expect(ask("log", "--format=%an %cn %B", "HEAD..team/work")).toBe(
    "Ada Ada a: Drop the text\n\nAda Ada Extend the key",
  );
  expect(ask("show", "team/work:key.secret")).toBe("nop\nq");
  expect(ask("cat-file", "commit", "team/work")).toContain("made-up");

  // The child's own git runs the copies of these hooks, so only what follows can be counted.
  world.write(hooksRun, "");
  const reverted = ask("rev-parse", "team/work");
  await pi.control("undo", "worker-2");
  expect(ask("log", "-1", "--format=%B", "team/work")).toBe(
    `Revert "a: Drop the text"\n\nThis reverts commit ${reverted}.`,
  );
  expect(ask("show", "team/work:a.txt")).toBe(LINES.trim());
  await pi.delegate(onBranch("touch other", { branch: "second" }));
  expect(readFileSync(hooksRun, "utf8")).toBe("");
  expect(usersState()).toEqual(before);
});

test("kept changes, follow-ups and a branch that becomes checked out", async ({ world }) => {
  const ask = project(world);
  const subjects = () => ask("log", "--format=%s", "HEAD..work").split("\n");
  const pi = await local(world);

  await pi.delegate(onBranch("touch one two", { apply: false }));
  expect((await pi.control("diff", "worker-1")).text).toContain("kept (branch work)");
  await pi.command("/subagents apply worker-1 -- one");
  await pi.control("discard", "worker-1");
  expect(ask("ls-tree", "--name-only", "work")).toBe("a.txt\none");

  const elsewhere = join(world.root, "elsewhere");
  tasksAreCommands(world, () => void ask("worktree", "add", elsewhere, "work"));
  const { results } = await pi.delegate(onBranch("touch three"));
  expect(results).toMatchObject([{ status: "failed", changes: { state: "kept" } }]);
  for (const text of [
    results[0].error,
    (await pi.control("apply", "worker-2")).text,
    (await pi.control("undo", "worker-1")).text,
    (await pi.delegate(onBranch("touch four"))).text,
  ])
    expect(text).toContain(`the branch work is checked out in ${elsewhere}`);

  ask("worktree", "remove", elsewhere);
  world.child = ({ last }) => (last.role === "tool" ? "ok" : bash(last.text.split("\n").at(-1)));
  await pi.control("send", "worker-2", "true");
  await pi.control("send", "worker-2", "touch five");
  expect(subjects()).toEqual(["touch five", "touch three", "touch one two"]);
  expect(ask("status", "--short")).toBe("");
});

test("a branch that moves during every check gets nothing that was not checked", async ({
  world,
}) => {
  const ask = project(world);
  const log = join(world.root, "checked");
  const user = `git -C ${world.project}`;
  const commit = `export GIT_INDEX_FILE=${log}.index; ${user} read-tree work; ${user} update-index --add --cacheinfo 100644,$(${user} rev-parse HEAD:a.txt),user-$n; ${user} branch -f work $(${user} commit-tree -m user -p work $(${user} write-tree))`;
  const verify = `echo * >> ${log}; n=$(grep -c . ${log}); if [ $n -lt 4 ]; then ${commit}; fi`;
  const pi = await local(world);
  expect(statuses(await pi.delegate(onBranch("touch mine", { verify })))).toEqual(["completed"]);
  const landed = ask("ls-tree", "--name-only", "work").replaceAll("\n", " ");
  expect(landed).toBe("a.txt mine user-1 user-2 user-3");
  expect(readFileSync(log, "utf8").trim().split("\n").at(-1)).toBe(landed);
});

test("a later session undoes a file whose line endings git has changed", async ({ world }) => {
  const ask = project(world, { ".gitattributes": "*.bat eol=crlf\n" });
  const first = await local(world, { session: true });
  await first.delegate(onBranch("echo text > {item}", { each: ["new.bat"] }));
  await first.quit();
  await (await local(world, { session: true })).control("undo", "job-1");
  expect(ask("rev-list", "--count", "HEAD..work")).toBe("2");
  expect(ask("diff", "HEAD", "work")).toBe("");
});

test("a submodule is as the branch has it, and a change inside it is kept", async ({ world }) => {
  const ask = project(world);
  world.write("lib/file", "committed\n");
  commitAll(join(world.project, "lib"));
  commitAll(world.project);
  world.write("lib/file", "uncommitted\n");
  const pi = await local(world);
  const { results } = await pi.delegate({
    branch: "work",
    tasks: ["cp lib/file copy", "echo more >> lib/file"].map((task) => ({ agent: "worker", task })),
  });
  expect(results).toMatchObject([
    { status: "completed" },
    { error: expect.stringContaining("lib/file is in a submodule"), changes: { state: "kept" } },
  ]);
  expect(ask("diff", "--name-only", "HEAD", "work")).toBe("copy");
  expect(ask("show", "work:copy")).toBe("committed");
});

test("a branch that cannot be landed on is refused before anything runs", async ({ world }) => {
  const ask = project(world);
  ask("branch", "taken/below");
  ask("branch", "rebased");
  ask("symbolic-ref", "refs/heads/alias", ask("symbolic-ref", "HEAD"));
  world.write(".git/rebase-merge/head-name", "refs/heads/rebased\n");
  const pi = await local(world);
  const refusals = [
    ...["a..b", "-f", "HEAD", "@{-1}", "two words"].map((branch) => [{ branch }, "no valid name"]),
    [{ branch: ask("branch", "--show-current") }, "is checked out in"],
    [{ branch: "rebased" }, "for a rebase"],
    [{ branch: "alias" }, "only stands for"],
    [{ branch: "Taken" }, "beside the branch taken/below"],
    [{ isolation: "none" }, "would write to the working tree"],
    [{ cwd: world.root }, "not in a git repository"],
  ];
  for (const [options, cause] of refusals)
    expect((await pi.delegate(onBranch("touch x", options))).text).toContain(cause);
  ask("config", "user.name", "");
  expect((await pi.delegate(onBranch("touch x"))).text).toContain("Set user.name");
  expect(world.childRequests).toEqual([]);
});

/** Kills pi from the git that moves the branch, after this has run in that git's place. */
function dieInMove(world, script) {
  const real = programPath("git");
  const wrapper = `#!/bin/sh
case "$*" in *update-ref*applied*) ${script}; kill -9 $PPID; exit;; esac
exec ${real} "$@"`;
  world.write(join(world.root, "bin/git"), wrapper.replace("REAL", real), 0o755);
  return { env: { PATH: `${world.root}/bin:${world.env().PATH}` }, args: [] };
}

const CRASHES = {
  "git holds the branch's lock": (world) => dieInMove(world, "touch .git/refs/heads/work.lock"),
  "the branch has just moved": (world) => dieInMove(world, 'REAL "$@"'),
  "its changes are being stored": (world) => ({
    args: ["-e", beforeEachStep(world, `if (to.includes("/applied/")) ${DIE}`)],
  }),
};

test.for(Object.keys(CRASHES))(
  "after SIGKILL when %s, resume in a new session lands the change once, and asks no model",
  async (moment, { world }) => {
    const ask = project(world);
    const { args, env } = CRASHES[moment](world);
    const call = calling(["subagent", onBranch("echo {item} >> a.txt", { each: ["once"] })]);
    const { signal } = await world.run({ args: [...args, "-p", call], env, session: true });
    expect(signal).toBe("SIGKILL");

    const how = moment.includes("just moved") ? "start" : "local";
    const pi = await world[how]({ session: true });
    expect((await pi.control("resume", "job-1")).results).toMatchObject([
      {
        status: "completed",
        round: moment.includes("lock") ? 2 : 1,
        output: "said: (no output)",
        changes: { state: "applied" },
      },
    ]);
    expect(world.childRequests).toHaveLength(2);
    expect(ask("rev-list", "--count", "HEAD..work")).toBe("1");
    expect(ask("show", "work:a.txt")).toBe(`${LINES}once`);
    expect(existsSync(join(world.project, ".git/refs/heads/work.lock"))).toBe(false);
  },
);

test("a job pauses when its branch is checked out, and resume lands what had finished unasked", async ({
  world,
}) => {
  const ask = project(world);
  const start = ask("branch", "--show-current");
  world.settings({ maxParallel: 1 });
  tasksAreCommands(world, (task) => void (task.includes("touch b") && ask("switch", "work")));
  const { child } = world;
  world.child = (request) => (isReview(request) ? "PASS" : child(request));
  const pi = await local(world);
  const call = onBranch("touch {item}", {
    each: ["a", "b", "c"],
    verify: "true",
    review: "reviewer",
  });
  const paused = await pi.delegate(call);
  expect(statuses(paused)).toEqual(["completed", "failed", "queued"]);
  expect(paused.text).toContain("Nothing can land while the branch work is checked out");
  expect((await pi.control("resume", "job-1")).text).toContain("is checked out in");

  ask("switch", start);
  const asked = world.childRequests.length;
  expect((await pi.control("resume", "job-1")).results).toMatchObject([
    { round: 1 },
    { round: 2, status: "completed", output: "said: (no output)", verify: { passed: true } },
    { status: "completed" },
  ]);
  const workers = world.childRequests.slice(asked).filter((request) => !isReview(request));
  expect(workers.map(({ messages }) => messages[0].text)).toEqual(["touch c", "touch c"]);

  await pi.control("undo", "job-1");
  expect(ask("log", "--reverse", "--format=%s", "HEAD..work").split("\n")).toEqual([
    ...["touch a", "touch b", "touch c"],
    ...['Revert "touch c"', 'Revert "touch b"', 'Revert "touch a"'],
  ]);
});
