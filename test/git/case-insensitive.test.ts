// Changes on a disk that ignores case and Unicode normalisation in names, as a Mac's does.
import { join, relative } from "node:path";
import {
  answered,
  COMMIT,
  isolated,
  programPath,
  read,
  tasksAreCommands,
  withoutBubblewrap,
} from "../changes-kit.ts";
import {
  bash,
  calling,
  expect,
  filesBelow,
  gate,
  statuses,
  steps,
  test,
  tool,
} from "../harness.ts";
import { CaseInsensitiveDisk, needsCaseInsensitiveDisk } from "../rig/case-insensitive.ts";

test("the test disk finds a file by any spelling, and keeps the one that it was given", async ({
  world,
  skip,
}) => {
  needsCaseInsensitiveDisk(skip);
  const disk = await CaseInsensitiveDisk.mount(world);
  const script = `git init -q; git config core.ignoreCase
    mkdir Dir; echo one > dir/Caf\u00e9; echo two >> DIR/cafe\u0301; cat dir/CAF\u00c9
    git add .; git mv Dir/Caf\u00e9 Dir/caf\u00e9
    touch -d @5 Dir/*; touch -a Dir/*; cp -a dir copy; stat -c '%n %Y' */*`;
  expect(await disk.sh(script)).toBe("true\none\ntwo\nDir/caf\u00e9 5\ncopy/caf\u00e9 5");
});

const COVERED = { both: "root", "the project": "project", "the home folder": "home" };
const FILES = {
  "a.txt": "a\n",
  "dir/x": "x\n",
  "dir/sub/y": "y\n",
  "dir/junk.log": "junk\n",
  ".gitignore": "*.log\n",
};

async function repositoryOnDisk(world, skip, covered = "both", files = {}) {
  needsCaseInsensitiveDisk(skip);
  for (const [name, content] of Object.entries({ ...FILES, ...files })) world.write(name, content);
  const disk = await CaseInsensitiveDisk.mount(world, world[COVERED[covered]]);
  await disk.sh(`git init -q; git add .; ${COMMIT} -m first`);
  tasksAreCommands(world);
  return disk;
}

/** The project's files, by the names that the disk holds. */
function tree(world) {
  const names = filesBelow(world.project).map((file) => relative(world.project, file));
  return Object.fromEntries(
    names.filter((name) => !name.startsWith(".git/")).map((name) => [name, read(world, name)]),
  );
}

/** Linux's `mv` takes the two spellings for one file, where a Mac's renames it. */
const move = (from, to) => `mv ${from} moving; mv moving ${to}`;

const [COMPOSED, DECOMPOSED] = ["caf\u00e9", "cafe\u0301"];
const MORE = { [COMPOSED]: "c\n", "lib/z": "z\n" };
const RENAME = [
  "git mv a.txt A.txt; echo more >> A.txt",
  `${move("dir", "Dir")}; ${move("Dir/sub", "Dir/SUB")}; echo more >> Dir/x`,
  "git mv lib moving; git mv moving Lib",
  move(COMPOSED, DECOMPOSED),
].join("; ");
const RENAMED = {
  ".gitignore": "*.log\n",
  "A.txt": "a\nmore\n",
  "Dir/x": "x\nmore\n",
  "Dir/SUB/y": "y\n",
  "Dir/junk.log": "junk\n",
  "Lib/z": "z\n",
  [DECOMPOSED]: "c\n",
};

test.concurrent.for([
  ["in place", "both", { isolation: "none" }],
  ["isolated", "both", { verify: "ls | grep -x Dir" }],
  ["isolated", "the project", {}],
])(
  "%s, with %s on such a disk, renames of case alone land, and are undone and applied again",
  async ([, covered, how], { world, skip }) => {
    const disk = await repositoryOnDisk(world, skip, covered, MORE);
    const pi = await disk.start();
    expect(statuses(await pi.delegate(isolated(RENAME, how)))).toEqual(["completed"]);
    expect(tree(world)).toEqual(RENAMED);

    await pi.command("/subagents undo worker-1");
    expect(tree(world)).toEqual({ ...FILES, ...MORE });
    await pi.command("/subagents apply worker-1");
    expect(tree(world)).toEqual(RENAMED);

    // The checkout is reused, and the user's index still has the old names.
    await pi.delegate(isolated("echo again >> Dir/x", how));
    expect(tree(world)).toEqual({ ...RENAMED, "Dir/x": "x\nmore\nagain\n" });
  },
);

test.concurrent("with only the home folder on such a disk, a rename lands, and a project with twins is refused", async ({
  world,
  skip,
}) => {
  const disk = await repositoryOnDisk(world, skip, "the home folder");
  const pi = await disk.start();
  await pi.delegate(isolated(`git mv a.txt A.txt; ${move("dir/sub", "dir/Sub")}`));
  const { "a.txt": a, "dir/sub/y": y, ...others } = FILES;
  const renamed = { ...others, "A.txt": a, "dir/Sub/y": y };
  expect(tree(world)).toEqual(renamed);

  world.write("dir/X", "twin\n");
  const { text } = await pi.delegate(isolated("echo more >> dir/X"));
  expect(text).toContain("cannot hold both dir/X and dir/x");
  expect(tree(world)).toEqual({ ...renamed, "dir/X": "twin\n" });
});

test.concurrent("an edit by another spelling is the run's, also where the index has a third", async ({
  world,
  skip,
}) => {
  const disk = await repositoryOnDisk(world, skip);
  await disk.sh(move("dir", "Dir"));
  const before = tree(world);
  world.child = steps(tool("write", { path: "DIR/X", content: "new\n" }));
  const pi = await disk.start();
  await pi.delegate({ agent: "worker", task: "go" });
  expect(await pi.command("/subagents diff worker-1")).toContain("+++ b/Dir/x");
  await pi.command("/subagents undo worker-1");
  expect(tree(world)).toEqual(before);
});

test.concurrent("a merge joins twin folders, and hands twin files to the child as a conflict", async ({
  world,
  skip,
}) => {
  const disk = await repositoryOnDisk(world, skip);
  const userIsDone = gate();
  const replies = steps(
    bash("echo child > readme; echo new > dir/new"),
    "done",
    bash("cat readme~* >> README; rm readme~*"),
  );
  world.child = async (request) => {
    if (request.last.role === "tool") await userIsDone;
    return replies(request);
  };
  const pi = await disk.start();
  const delegated = pi.delegate(isolated("go"));
  await answered(world, 1);
  await disk.sh(`echo user > README; ${move("dir", "Dir")}`);
  const usersTree = tree(world);
  userIsDone.open();

  expect(statuses(await delegated)).toEqual(["completed"]);
  expect(world.childRequests[2].last.text).toMatch(/README.*readme~/s);
  expect(tree(world)).toEqual({ ...usersTree, README: "user\nchild\n", "Dir/new": "new\n" });
});

test.concurrent("apply and undo refuse to put a file on its twin, and undo takes later files along with a folder", async ({
  world,
  skip,
}) => {
  const disk = await repositoryOnDisk(world, skip);
  const pi = await disk.start();
  await pi.delegate(
    isolated(`rm a.txt; echo child > notes; ${move("dir", "Dir")}`, { apply: false }),
  );
  world.write("NOTES", "user\n");
  expect(await pi.command("/subagents apply worker-1")).toMatch(/conflict .* in NOTES, notes/);
  expect(tree(world)).toEqual({ ...FILES, NOTES: "user\n" });

  await disk.sh("rm NOTES");
  await pi.command("/subagents apply worker-1");
  await disk.sh("echo user > A.TXT; echo later > Dir/later");
  const before = tree(world);
  expect(await pi.command("/subagents undo worker-1")).toMatch(/A\.TXT, a\.txt/);
  expect(tree(world)).toEqual(before);

  await disk.sh("rm A.TXT");
  await pi.command("/subagents undo worker-1");
  expect(tree(world)).toEqual({ ...FILES, "dir/later": "later\n" });
});

test.concurrent.for([
  ["one of two folders is renamed", "Dir/SUB"],
  ["some of the files are in", "Dir/x"],
])("a crash when %s is taken back", async ([, next], { world, skip }) => {
  const disk = await repositoryOnDisk(world, skip, "both", MORE);
  const killer = world.extension(
    "killer",
    `const real = process.getBuiltinModule("node:fs");
    for (const name of ["renameSync", "linkSync"]) {
      const move = real[name];
      real[name] = (from, to) => {
        if (String(to) === "${world.project}/${next}") process.kill(process.pid, "SIGKILL");
        return move(from, to);
      };
    }
    process.getBuiltinModule("node:module").syncBuiltinESMExports();`,
  );
  const args = ["-e", killer, "-p", calling(["subagent", isolated(RENAME)])];
  expect((await disk.run({ args })).signal).toBe("SIGKILL");
  expect(tree(world)).toHaveProperty(["Dir/junk.log"]);

  const pi = await disk.start();
  expect(pi.notices().join()).toContain("The tree is as it was before");
  expect(tree(world)).toEqual({ ...FILES, ...MORE });
});

test.concurrent("a cwd that has the project in another case is refused with the right spelling", async ({
  world,
  skip,
}) => {
  const disk = await repositoryOnDisk(world, skip);
  // A Mac tells a program its working folder as the disk spells it, and Linux as it was typed.
  const macsGit = `#!/bin/sh
cd "$(pwd -P | sed s/PROJECT/project/)" && exec ${programPath("git")} "$@"`;
  world.write("../bin/git", macsGit, 0o755);
  const pi = await disk.start(withoutBubblewrap(world));
  const typed = join(world.root, "PROJECT");
  const { text } = await pi.delegate(isolated("true", { cwd: join(typed, "dir") }));
  expect(text).toContain(`${typed} has to be written as the disk spells it: ${world.project}`);
});
