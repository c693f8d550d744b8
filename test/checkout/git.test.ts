// git inside a checkout: what it gets, and what it did to the files that is no change of the child's.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { afterEach, vi } from "vitest";
import {
  copyRepositories,
  saveSideWork,
} from "../../extensions/subagent/checkout/git/copy-repositories.ts";
import { findDrift } from "../../extensions/subagent/checkout/git/drift.ts";
import { findRepository } from "../../extensions/subagent/git/repository.ts";
import { ShadowRepository } from "../../extensions/subagent/git/shadow-repository.ts";
import { Snapshotter } from "../../extensions/subagent/git/snapshot.ts";
import {
  edit,
  gitState,
  isolated,
  LINES,
  local,
  read,
  repository,
  withoutBubblewrap,
} from "../changes-kit.ts";
import { bash, expect, filesBelow, needsSandbox, test } from "../harness.ts";

afterEach(() => vi.unstubAllEnvs());

const USER_SETTINGS = `[user]
name = user
email = user@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
`;

function useHome(world, more = "") {
  world.write(join(world.home, ".gitconfig"), USER_SETTINGS + more);
  vi.stubEnv("HOME", world.home);
}

/** Its output, and an error if any command in it fails. */
const sh = (cwd, script) =>
  execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8", stdio: "pipe" });

/** A copy of the project, with links to its siblings beside it, and its own repositories. */
async function checkOut(world) {
  const dir = join(world.root, "checkout");
  const checkout = { dir, folder: join(dir, "fs", basename(world.project)) };
  const project = await findRepository(world.project);
  mkdirSync(dirname(checkout.folder), { recursive: true });
  execFileSync("cp", ["-a", world.project, checkout.folder]);
  for (const name of readdirSync(world.root).filter((name) => name !== basename(world.project)))
    symlinkSync(join(world.root, name), join(dir, "fs", name));

  const nested = sh(checkout.folder, "find . -name .git -prune").match(
    /(?<=^\.\/).+(?=\/\.git$)/gm,
  );
  const copyGit = () => copyRepositories(checkout, project, nested ?? []);
  await copyGit();
  return { ...checkout, project, copyGit, run: (script) => sh(checkout.folder, script) };
}

const ADD_SUBMODULE = `git init -q ../lib; cd ../lib; echo 1 > lib.txt; git add .; git commit -qm one
  echo 2 > lib.txt; git commit -qam two; cd ../project; git submodule -q add ../lib; git commit -qm lib`;

const IN_LIB = "git -C lib log --format=%s; git -C lib status --short --branch";
const RESET_LIB =
  "echo x > lib/lib.txt; git -C lib commit -qam x; git -c submodule.recurse=true reset -q --hard; cat lib/lib.txt";
const SUBMODULE_USE = `${IN_LIB}; ${RESET_LIB}; git status --short`;

/** Each sets a repository up, and returns commands that must print what they do in the real tree. */
const SETUPS = {
  "a filter that keeps its key in .git": (world) => {
    const filter = `tr a-z "$(cat "$(git rev-parse --git-dir)/crypt/keys/default")" || exit 1`;
    world.write(".git/crypt/keys/default", "n-za-m");
    world.write("../crypt", `#!/bin/sh\nset -e\n${filter}`, 0o755);
    sh(
      world.project,
      `for way in clean smudge; do git config filter.crypt.$way ${world.root}/crypt; done
      echo 'secret filter=crypt' > .gitattributes; echo plain > secret; git add .; git commit -qm secret`,
    );
    return "rm secret; git checkout -q secret; cat secret; git show HEAD:secret; git status --short";
  },
  "a submodule in a submodule": (world) => {
    sh(
      world.project,
      `git init -q ../deep; git -C ../deep commit -qm deep --allow-empty; ${ADD_SUBMODULE}
      git -C lib submodule -q add ${world.root}/deep; git -C lib commit -qm nest; git commit -qam nest`,
    );
    return `git -C lib/deep log --format=%s; git submodule status --recursive; ${SUBMODULE_USE}`;
  },
  "a submodule with its own .git folder": (world) => {
    const embedded = ADD_SUBMODULE.replace("git submodule", "git clone -q ../lib; git submodule");
    sh(world.project, embedded);
    return SUBMODULE_USE;
  },
  "a submodule in a linked worktree": (world) => {
    sh(
      world.project,
      `${ADD_SUBMODULE}; git worktree add -q ../linked; git -C ../linked submodule -q update --init`,
    );
    world.project = join(world.root, "linked");
    return SUBMODULE_USE;
  },
  "a linked worktree in an ignored folder": (world) => {
    sh(world.project, "echo trees >> .git/info/exclude; git worktree add -q trees/one");
    return "cd trees/one; git commit -qm x --allow-empty; git log --format=%s; git branch --show-current";
  },
  "settings that depend on its place and branch": (world) => {
    useHome(world, `[includeIf "gitdir:${world.project}/"]\npath = work\n`);
    world.write(join(world.home, "work"), "[user]\nemail = work@example.invalid\n");
    world.write("shared", '[alias]\nsay = "!echo \\"a\\\\\\\\b\\" é #"\n');
    world.write(".git/branch", "[user]\nname = on branch\n");
    sh(
      world.project,
      "git config include.path ../shared; git config 'includeIf.onbranch:**.path' branch",
    );
    return "git commit -qm x --allow-empty; git log -1 --format='%an %ae'; git say";
  },
  "a detached HEAD and a setting that warns": (world) => {
    sh(world.project, "git checkout -q --detach; git config core.fsyncObjectFiles true");
    return "git rev-parse HEAD; git branch --show-current";
  },
  "a remote, and work that is staged or keeps a file's size": (world) => {
    sh(
      world.project,
      `git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q
      git remote set-head origin -a; git notes add -m noted; touch new; git add new; ${edit("line 1", "line X")}`,
    );
    return "git fetch -q; git symbolic-ref refs/remotes/origin/HEAD; git notes show; git status --short";
  },
};

const contents = (folder) =>
  filesBelow(folder).map((file) => `${file} ${readFileSync(file, "base64")}`);

test.for(Object.keys(SETUPS))(
  "with %s, git works in a checkout as in the real tree, and leaves that alone",
  async (name, { world }) => {
    useHome(world);
    repository(world);
    const main = world.project;
    const commands = SETUPS[name](world);
    const usersFiles = () => [main, world.project].flatMap(contents);
    const before = usersFiles();

    const checkout = await checkOut(world);
    await checkout.copyGit();
    const output = checkout.run(commands);
    expect(usersFiles()).toEqual(before);
    expect(output).toBe(sh(world.project, commands));
  },
);

test("git status in a checkout reads no file that has not changed", async ({ world }) => {
  useHome(world);
  repository(world, { ".gitattributes": "*.txt filter=seen\n" });
  sh(
    world.project,
    `touch -t 202001010000 a.txt; git status; git config filter.seen.clean 'echo read >&2; cat'`,
  );
  expect((await checkOut(world)).run("git status --short 2>&1")).toBe("");
});

test.for([".git/hooks", ".husky/_"])(
  "a push passes the user's pre-push hook in %s, and no other hook runs",
  async (hooks, { world }) => {
    useHome(world);
    repository(world);
    world.write(`${hooks}/pre-commit`, "#!/bin/sh\nexit 1", 0o755);
    world.write(`${hooks}/pre-push`, `#!/bin/sh\necho "$1 $0"; ! grep -q heads/main`, 0o755);
    const install = hooks === ".git/hooks" ? "" : `git config core.hooksPath ${hooks}`;
    sh(world.project, `git init -q --bare ../o.git; git remote add origin ../o.git\n${install}`);

    const { run, folder } = await checkOut(world);
    const output = run(
      `${install}\ngit commit -qm x --allow-empty; git push -q origin HEAD:main || git push -q origin HEAD:fix`,
    );
    expect(output).toBe(`origin ${join(folder, hooks)}/pre-push\n`.repeat(2));
    expect(sh(world.root, "git -C o.git branch")).toBe("  fix\n");
  },
);

test("a push to the user's own repository is refused", async ({ world }) => {
  useHome(world);
  repository(world);
  sh(world.project, `git worktree add -q ../linked; git remote add self ${world.project}`);
  const before = gitState(world);
  const { run } = await checkOut(world);

  for (const target of [
    world.project,
    `file://${world.project}/.git`,
    "../linked",
    "--no-verify self",
  ])
    expect(() => run(`git push ${target} HEAD:refs/heads/new`)).toThrow("may not push");
  expect(gitState(world)).toBe(before);
});

test("side work, also in a submodule, outlives a new copy of the repositories and is saved once", async ({
  world,
}) => {
  useHome(world);
  vi.stubEnv("PI_CODING_AGENT_DIR", world.agentDir);
  repository(world);
  sh(world.project, ADD_SUBMODULE);
  const checkout = await checkOut(world);
  checkout.run("echo x | tee a.txt > lib/lib.txt; git stash -q; git -C lib stash -q");
  await checkout.copyGit();
  expect(checkout.run("git stash list; git -C lib stash list")).toBe("");

  const bundles = (await saveSideWork(checkout, "run")).match(/\S+\.bundle/g);
  const fetch = (bundle, file) => `git fetch -q ${bundle} refs/stash; git show FETCH_HEAD:${file}`;
  expect(
    sh(world.project, `${fetch(bundles[0], "a.txt")}; cd lib; ${fetch(bundles[1], "lib.txt")}`),
  ).toBe("x\nx\n");
  await checkout.copyGit();
  expect(await saveSideWork(checkout, "next")).toBeUndefined();
});

test("every stash that a child leaves is saved", async ({ world }) => {
  useHome(world);
  vi.stubEnv("PI_CODING_AGENT_DIR", world.agentDir);
  repository(world);
  const checkout = await checkOut(world);
  checkout.run("for text in older newer; do echo $text > a.txt; git stash -q; done");

  const [bundle] = (await saveSideWork(checkout, "run")).match(/\S+\.bundle/);
  const showAll =
    "for commit in $(cut -f1 .git/FETCH_HEAD); do git show $commit:a.txt; done | sort";
  expect(sh(world.project, `git fetch -q ${bundle} 'refs/*:refs/saved/*'; ${showAll}`)).toBe(
    "newer\nolder\n",
  );
});

/** The user is on `feature`, which is one commit past `main` and one short of `ahead`. */
const BRANCHES = `git branch -M main; git switch -qc side; echo side > side.txt; git add .; git commit -qm side
  git switch -qc feature main; echo feature > feature.txt; ${edit("line 10", "feature")}
  git add .; git commit -qm feature
  git switch -qc ahead; echo ahead > ahead.txt; git add .; git commit -qm ahead; git switch -q feature`;
const DIRTY = `${edit("line 20", "mine")}; echo notes > notes.txt`;
const OWN = edit("line 1", "one");
const CRLF = `echo '*.txt eol=crlf' > .gitattributes; git add .; git commit -qm crlf --amend
  git switch -q main; git checkout -q feature -- .gitattributes; git commit -qm crlf
  git switch -q feature; rm *.txt; git checkout -q .`;
const OWN_CRLF = "sed -i 's/^line 1\\r/one\\r/' a.txt";

async function childRuns(world, users, command) {
  useHome(world);
  repository(world, { "b.txt": "b\n" });
  sh(world.project, `${BRANCHES}\n${users}`);
  const checkout = await checkOut(world);
  const shadow = await ShadowRepository.create(join(world.root, "vault"), checkout.project);
  const capture = async (folder = checkout.folder) =>
    (await new Snapshotter(shadow, folder).take()).tree;
  const start = await capture();
  checkout.run(command);
  const drift = async () => findDrift(shadow, checkout, { start, result: await capture() });
  return { checkout, shadow, start, capture, drift };
}

const LEFT = /^It left the commit that the run started from/;
const WIPED = /^It stashed or wiped the user's uncommitted work on/;

/** What the user did, what the child runs, the cause, and the edits that are the child's own. */
const DRIFTS = {
  "starts a branch from main": ["", `git switch -qc fix main; ${OWN}`, LEFT, OWN],
  "commits on main": ["", `git switch -q main; ${OWN}; git commit -qam own`, LEFT, OWN],
  "resets to the commit before": [DIRTY, `${OWN}; git reset -q --hard HEAD~1`, LEFT, ""],
  "switches to a branch that is ahead": [DIRTY, `git switch -q ahead; ${OWN}`, LEFT, OWN],
  "starts an orphan branch": ["", "git switch -q --orphan new; touch own", LEFT, "touch own"],
  "edits on main what the feature changed": [
    "",
    `git switch -q main; ${edit("line 10", "ten")}; touch own`,
    LEFT,
    "touch own",
  ],
  "makes a folder on main of the feature's file": [
    "",
    "git switch -q main; mkdir feature.txt; touch feature.txt/own",
    LEFT,
    "",
  ],
  "switches where line endings are converted": [
    CRLF,
    `git switch -q main; ${OWN_CRLF}`,
    LEFT,
    OWN_CRLF,
  ],
  stashes: [DIRTY, `git stash -q; ${OWN}`, /work on a.txt\.$/, OWN],
  "stashes one file and writes over the same line": [
    DIRTY,
    `git stash -q -- a.txt; ${edit("line 20", "twenty")}; git add .`,
    WIPED,
    "",
  ],
  "drops a stash with untracked files": [
    DIRTY,
    `git stash -qu; git stash drop -q; ${OWN}`,
    /work on a.txt, notes.txt\.$/,
    OWN,
  ],
  "resets and cleans": [
    `${DIRTY}; rm b.txt; echo new > new.txt; git add new.txt`,
    `git reset -q --hard; git clean -qfd; ${OWN}`,
    /work on a.txt, b.txt, new.txt, notes.txt\.$/,
    OWN,
  ],
  "resets and appends where the user did": [
    "echo mine >> a.txt",
    "git reset -q --hard; echo own >> a.txt",
    WIPED,
    "",
  ],
  "switches away by force and back": [
    DIRTY,
    `git switch -qf main; git switch -q feature; ${OWN}`,
    WIPED,
    OWN,
  ],
  "goes back in a submodule": [
    ADD_SUBMODULE,
    "git -C lib checkout -q HEAD~1; touch lib/own",
    /started from in lib\/\.$/,
    "touch lib/own",
  ],
  "resets a submodule from outside": [
    `${ADD_SUBMODULE}; echo mine >> lib/lib.txt`,
    "git reset -q --hard --recurse-submodules",
    /work on lib\/lib.txt\.$/,
    "",
  ],
  "switches to a branch without the submodule": [
    ADD_SUBMODULE,
    `git switch -q --recurse-submodules main; ${OWN}`,
    LEFT,
    OWN,
  ],
};

test.for(Object.keys(DRIFTS))(
  "if the child %s, only its own edits count, and the remedy puts it right",
  async (name, { world }) => {
    const [users, command, cause, own] = DRIFTS[name];
    const { checkout, capture, drift } = await childRuns(world, users, command);
    const found = await drift();
    sh(world.project, own);
    const expected = await capture(world.project);
    expect(found).toMatchObject({ cause: expect.stringMatching(cause), result: expected });

    checkout.run(/^sh .*/m.exec(found.remedy)[0]);
    const status = "git status --short --branch; git rev-parse HEAD";
    expect([await capture(), await drift(), checkout.run(status)]).toEqual([
      expected,
      undefined,
      sh(world.project, status),
    ]);
  },
);

const NO_DRIFTS = {
  "commits and amends": [DIRTY, `git commit -qam x --amend; ${OWN}; git commit -qam own`],
  "undoes the user's work on a new branch": [
    DIRTY,
    `git switch -qc fix; ${edit("mine", "line 20")}`,
  ],
  "merges and picks": ["", "git merge -q ahead; git cherry-pick side; git merge -q side"],
  "takes its own commit back": ["", `${OWN}; git commit -qam own; git reset -q HEAD~1`],
  "takes the user's commit back and keeps the files": ["", `git reset -q HEAD~1; ${OWN}`],
  "pops its stash and rewrites the user's work": [
    `${DIRTY}; echo added >> b.txt`,
    `git stash -qu; git stash pop -q; ${edit("mine", "own")}; sed -i s/added/own/ b.txt; mv notes.txt x`,
  ],
  "applies its stash": [DIRTY, `git stash -qu; git stash apply -q; ${OWN}`],
  "switches away and back": ["echo mine > b.txt", `git switch -q main; git switch -q -; ${OWN}`],
  "makes the first commit": ["rm -rf .git; git init -q", `git add .; git commit -qm x; ${OWN}`],
  "starts a repository of its own": [DIRTY, "rm -rf .git notes.txt; git init -q -b other"],
};

test.for(Object.keys(NO_DRIFTS))("a child that %s has not drifted", async (name, { world }) => {
  const { start, capture, drift } = await childRuns(world, ...NO_DRIFTS[name]);
  expect(await capture()).not.toBe(start);
  expect(await drift()).toBeUndefined();
});

test("a child may throw away the edits of its earlier attempt", async ({ world }) => {
  const { checkout, shadow, start: base, capture } = await childRuns(world, "", OWN);
  const start = await capture();
  checkout.run("git reset -q --hard; touch own");
  expect(
    await findDrift(shadow, checkout, { base, start, result: await capture() }),
  ).toBeUndefined();
});

test("drift is found in a checkout that recovery has moved, and not without .git", async ({
  world,
}) => {
  const { checkout, shadow, start, capture } = await childRuns(world, "", "git switch -q main");
  const trees = { start, result: await capture() };
  const dir = join(world.root, "moved");
  const moved = { dir, folder: checkout.folder.replace(checkout.dir, dir) };
  renameSync(checkout.dir, dir);
  expect(await findDrift(shadow, moved, trees)).toMatchObject({ result: start });
  sh(moved.folder, "rm -rf .git");
  expect(await findDrift(shadow, moved, trees)).toBeUndefined();
});

test.for(["bubblewrap", "no sandbox"])(
  "with %s, a child that leaves the user's branch and work is sent back, and only its edit lands",
  async (means, { world, skip }) => {
    if (means === "bubblewrap") needsSandbox(skip);
    useHome(world);
    repository(world);
    sh(world.project, `${BRANCHES}; ${ADD_SUBMODULE}; ${DIRTY}`);
    const before = gitState(world);
    const stray = `git -C lib log --format=%s; git stash -qu; git switch -qc fix HEAD~2; ${OWN}`;
    world.child = ({ last }) => {
      if (last.role === "tool") return "done";
      const remedy = /^sh .*/m.exec(last.text)?.[0];
      return bash(remedy ? `${remedy}; git status --short --branch` : stray);
    };
    const pi = await world.start(means === "bubblewrap" ? {} : withoutBubblewrap(world));

    const { results } = await pi.delegate(isolated("go", { verify: "test -f feature.txt" }));
    expect(results).toMatchObject([{ status: "completed", changedFiles: ["a.txt"] }]);
    expect(world.childRequests.at(-1).toolResults).toEqual([
      expect.stringMatching(/^two\none\n/),
      expect.stringMatching(/## feature\n M a.txt\n\?\? notes.txt\n$/),
    ]);
    expect(["a.txt", "feature.txt", "notes.txt"].map((name) => read(world, name))).toEqual([
      LINES.replace("line 1\n", "one\n").replace("line 10", "feature").replace("line 20", "mine"),
      "feature\n",
      "notes\n",
    ]);
    expect(gitState(world)).toBe(before);
  },
);

test("a child that stays away fails, and its kept changes remove nothing", async ({ world }) => {
  useHome(world);
  repository(world);
  sh(world.project, `${BRANCHES}; ${DIRTY}`);
  world.settings({ retries: 1 });
  const stray = `git stash -qu; git switch -qc fix main; ${OWN}`;
  world.child = ({ messages }) => (messages.length === 1 ? bash(stray) : "done");
  const pi = await local(world);

  const { results, text } = await pi.delegate(isolated("go"));
  expect(results).toMatchObject([{ status: "failed", changedFiles: ["a.txt"] }]);
  expect(text).toContain("left the commit that the run started from");
  await pi.control("apply", "worker-1");
  expect(sh(world.project, "git status --short; grep -v line a.txt")).toBe(
    " M a.txt\n?? notes.txt\none\nfeature\nmine\n",
  );
});
