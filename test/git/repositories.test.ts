// Isolation in repositories, homes and systems as people really have them.
import { chmodSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import {
  COMMIT,
  edit,
  gitState,
  isolated,
  LINES,
  local,
  read,
  repository,
  runInside,
  tasksAreCommands,
  toolResults,
  withoutBubblewrap,
} from "../changes-kit.ts";
import { commitAll, expect, git, needsSandbox, steps, test, tool } from "../harness.ts";

const EDITED = LINES.replace("line 1\n", "one\n");

function stopAtConflict(world, run, command) {
  run("checkout", "-qb", "other");
  for (const side of ["theirs", "ours"]) {
    world.write("sub/b.txt", `${side}\n`);
    run("commit", "-qam", side);
    run("checkout", "-q", "-");
  }
  run("checkout", "-q", "-");
  expect(() => run(command, "other")).toThrow();
}

/** Each sets a repository up, and returns a command with what it must print in the checkout. */
const STATES = {
  "in mid-merge": (world, run) => {
    stopAtConflict(world, run, "merge");
    return ["git status --short; grep -c '^<' sub/b.txt", "UU sub/b.txt\n1\n"];
  },
  "in mid-rebase": (world, run) => {
    stopAtConflict(world, run, "rebase");
    return ["git status --short", "UU sub/b.txt\n"];
  },
  "with a sparse checkout": (_world, run) => {
    run("sparse-checkout", "set", "--sparse-index", "elsewhere");
    return [
      "git reset -q --hard; git sparse-checkout list; git status --short; ls",
      "elsewhere\na.txt\n",
    ];
  },
  "with skip-worktree and assume-unchanged": (world, run) => {
    run("update-index", "--skip-worktree", "sub/b.txt");
    run("update-index", "--assume-unchanged", "a.txt");
    world.write("sub/b.txt", "local\n");
    return ["git status --short; cat sub/b.txt", "local\n"];
  },
  "that is shallow": (world, run) => {
    run("commit", "-qm", "second", "--allow-empty");
    run("clone", "-q", "--depth=1", `file://${world.project}`, "../clone");
    world.project = join(world.root, "clone");
    return ["git log --format=%s", "second\n"];
  },
  "with a filter that stores pointers": (world, run) => {
    run("config", "filter.big.clean", "cksum");
    run("config", "filter.big.smudge", "false");
    world.write(".gitattributes", "*.txt filter=big\n");
    run("add", "--renormalize", ".");
    run("add", ".");
    run("commit", "-qm", "pointers");
    return ["git status --short; cat sub/b.txt", "b\n"];
  },
  "with global excludes": (world) => {
    world.write(join(world.home, ".gitconfig"), "[core]\nexcludesFile = ~/excludes\n");
    world.write(join(world.home, "excludes"), "*.local\n");
    world.write("mine.local", "lent\n");
    return ["cat mine.local; touch new.local; rm mine.local", "lent\n"];
  },
  "with sha256": (world, run) => {
    rmSync(join(world.project, ".git"), { recursive: true });
    run("init", "-q", "--object-format=sha256");
    commitAll(world.project);
    return ["git log --format=%s", "first commit\n"];
  },
  "with a detached HEAD": (_world, run) => {
    run("checkout", "-q", "--detach");
    return ["git rev-parse --abbrev-ref HEAD", "HEAD\n"];
  },
  "with core.worktree": (world, run) => {
    run("config", "core.worktree", world.project);
    return ["git rev-parse --show-toplevel | grep -c checkout-", "1\n"];
  },
  "with core.hooksPath and signing": (world, run) => {
    world.write("../hooks/post-commit", "#!/bin/sh\necho hooked", 0o755);
    run("config", "core.hooksPath", join(world.root, "hooks"));
    run("config", "commit.gpgsign", "true");
    return [`${COMMIT} --allow-empty -m mine; git log -1 --format=%s`, "mine\n"];
  },
};

test.for(Object.keys(STATES))(
  "in a repository %s, a run lands and is undone",
  async (state, { world }) => {
    repository(world, { "sub/b.txt": "b\n" });
    const [command, output] = STATES[state](world, (...args) => git(world.project, ...args));
    const before = gitState(world);
    tasksAreCommands(world);
    const pi = await local(world);

    const { results } = await pi.delegate(isolated(`${command}; ${edit("line 1", "one")}`));
    expect(results).toMatchObject([
      { status: "completed", output: `said: ${output}`, changedFiles: ["a.txt"] },
    ]);
    expect(read(world, "a.txt")).toBe(EDITED);
    await pi.control("undo", "worker-1");
    expect([read(world, "a.txt"), gitState(world)]).toEqual([LINES, before]);
  },
);

test("a new file in a submodule lands", async ({ world }) => {
  world.write("vendor/.gitignore", "*.o\n");
  commitAll(join(world.project, "vendor"));
  repository(world);
  tasksAreCommands(world);
  await (await local(world)).delegate(isolated("echo new | tee vendor/new.c vendor/new.o"));
  expect([read(world, "vendor/new.c"), read(world, "vendor/new.o")]).toEqual(["new\n", undefined]);
});

test("a side branch is saved even where reflogs are off", async ({ world }) => {
  repository(world);
  git(world.project, "config", "core.logAllRefUpdates", "false");
  tasksAreCommands(world);
  const command = `git checkout -qb side; ${COMMIT} --allow-empty -m side; git checkout -q HEAD^`;
  expect((await (await local(world)).delegate(isolated(command))).text).toContain(
    "git can fetch them",
  );
});

test("a folder whose changes could never land is refused", async ({ world }) => {
  repository(world, { ".gitignore": "scratch/\n" });
  world.write("scratch/app/file", "");
  const pi = await local(world);
  expect((await pi.delegate(isolated("go", { cwd: "scratch/app" }))).text).toMatch(
    /because git ignores \S+scratch\/app/,
  );

  git(world.project, "config", "core.worktree", world.home);
  expect((await pi.delegate(isolated("go"))).text).toContain("core.worktree");
  expect(world.childRequests).toEqual([]);
});

const MEANS = {
  bubblewrap: () => ({}),
  "no sandbox": withoutBubblewrap,
};

test.concurrent.for(Object.keys(MEANS))(
  "with %s, ignored links are lent, and their targets never change",
  async (means, { world, skip }) => {
    if (means !== "no sandbox") needsSandbox(skip);
    repository(world, { ".gitignore": "node_modules\n.env\n" });
    world.write("../store/dep", "dep\n");
    world.write("../keys", "KEY\n");
    symlinkSync("../store", join(world.project, "node_modules"));
    symlinkSync(join(world.root, "keys"), join(world.project, ".env"));
    tasksAreCommands(world);
    const pi = await world.start(MEANS[means](world));

    const command = "cat node_modules/dep .env; echo x | tee node_modules/dep > .env";
    for (const _checkout of ["new", "used"]) {
      expect((await pi.delegate(isolated(command))).results[0].output).toBe("said: dep\nKEY\n");
    }
    await pi.quit();
    expect([read(world, "../store/dep"), read(world, "../keys")]).toEqual(["dep\n", "KEY\n"]);
  },
);

test.concurrent.for(Object.keys(MEANS))(
  "with %s, pi can start in a subfolder, through a link",
  async (means, { world, skip }) => {
    if (means !== "no sandbox") needsSandbox(skip);
    repository(world, { "sub/b.txt": "b\n" });
    const link = join(world.root, "link");
    symlinkSync(world.project, link);
    world.project = join(link, "sub");
    world.child = steps(
      tool("write", { path: "near", content: "1" }),
      tool("write", { path: join(link, "deep/far"), content: "2" }),
    );
    const pi = await world.start(MEANS[means](world));

    await pi.delegate(isolated("go", { apply: false }));
    expect(git(link, "status", "--short")).toBe("");
    await pi.control("apply", "worker-1");
    expect([read(world, "near"), read(world, "../deep/far")]).toEqual(["1", "2"]);
  },
);

test.concurrent.for(Object.keys(MEANS))(
  "with %s, a repository can hold the home folder",
  async (means, { world, skip }) => {
    if (means !== "no sandbox") needsSandbox(skip);
    world.project = world.home;
    world.write(".gitignore", ".cache/\n");
    world.write(".cache/item", "cached\n");
    world.write("a.txt", LINES);
    git(world.project, "init", "-q");
    tasksAreCommands(world);
    const pi = await world.start({ session: true, ...MEANS[means](world) });

    const tasks = [isolated(edit("line 1", "one")), isolated("cp ~/.cache/item copy")];
    const { results } = await pi.delegate({ tasks });
    expect(results.map(({ changedFiles }) => changedFiles)).toEqual([["a.txt"], ["copy"]]);
    const inPlace = await pi.delegate({ agent: "worker", task: "touch plain" });
    expect(inPlace.results).toMatchObject([{ changedFiles: ["plain"], notes: [] }]);
  },
);

test.concurrent.for(["bubblewrap"])(
  "with %s, a user who is not root can have read-only and closed folders",
  async (means, { world, skip }) => {
    needsSandbox(skip);
    repository(world, { ".gitignore": "node_modules/\ndatabase/\n" });
    world.write("node_modules/dep/index.js", "dep\n", 0o444);
    world.write("database/table", "");
    const modes = { "node_modules/dep": 0o555, node_modules: 0o555, database: 0 };
    for (const [name, mode] of Object.entries(modes)) chmodSync(join(world.project, name), mode);
    tasksAreCommands(world);

    const path = MEANS[means](world).env?.PATH ?? world.env().PATH;
    const asUser = ["--unshare-user", "--uid", "1000", "--gid", "1000", "--setenv", "PATH", path];
    const call = ["subagent", isolated("cat node_modules/dep/index.js >> log")];
    await runInside(world, asUser, '"$@"; chmod -R u+rwX .', call, call);

    expect(toolResults(world)).toEqual(Array(2).fill(expect.stringMatching(/^\S+ completed/)));
    expect(read(world, "log")).toBe("dep\ndep\n");
    expect(readdirSync(join(world.configDir, "workspaces"))).toEqual([]);
  },
);
