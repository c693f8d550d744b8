// A snapshot copes with files that cannot be read, and with a tree that changes under it.
import { chmodSync, renameSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { findRepository } from "../../extensions/subagent/git/repository.ts";
import { ShadowRepository } from "../../extensions/subagent/git/shadow-repository.ts";
import { Snapshotter } from "../../extensions/subagent/git/snapshot.ts";
import { Survey } from "../../extensions/subagent/git/spelling.ts";
import {
  isolated,
  LINES,
  local,
  programPath,
  read,
  repository,
  runInside,
  tasksAreCommands,
  toolResults,
} from "../changes-kit.ts";
import { expect, git, needsSandbox, statuses, test } from "../harness.ts";

/** Without its capabilities, even root is bound by a file's mode. */
const runUnprivileged = (world, ...calls) =>
  runInside(world, ["--cap-drop", "ALL"], '"$@"; chmod -R u+rwX .', ...calls);

function withUnreadable(world) {
  repository(world, { known: "k\n", "lib/x": "x\n" });
  for (const name of ["secret", "new/closed/file"]) world.write(name, "s\n");
  for (const name of ["secret", "new/closed"]) chmodSync(join(world.project, name), 0);
  tasksAreCommands(world);
}

const everything = (world) =>
  ["a.txt", "known", "lib/x", "secret", "new/closed/file"].map((name) => read(world, name));

test.concurrent("in place, what cannot be read is named, and is neither made nor deleted by the run", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  withUnreadable(world);
  const task =
    "echo end >> a.txt; echo more >> known; chmod 0 known lib; chmod 700 secret new/closed";
  await runUnprivileged(
    world,
    ["subagent", { agent: "worker", task }],
    ["subagents", { action: "undo", target: "worker-1" }],
  );
  const [result] = toolResults(world);
  expect(result).toContain("1 file, +1 -0");
  expect(result).toContain("permission to read: new/closed/, secret, lib/, known.");
  expect(everything(world)).toEqual([LINES, "k\nmore\n", "x\n", "s\n", "s\n"]);
});

test.concurrent("an isolated run lands beside what cannot be read, and deletes nothing that it made unreadable", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  withUnreadable(world);
  await runUnprivileged(world, ["subagent", isolated("echo end >> a.txt; chmod 0 known lib")]);
  expect(toolResults(world)[0]).toMatch(/completed.*1 file, \+1 -0, applied/s);
  expect(everything(world)).toEqual([`${LINES}end\n`, "k\n", "x\n", "s\n", "s\n"]);
});

/** Two branches that differ in every way. The first is checked out. */
function twoBranches(world) {
  repository(world, { both: "first\n", "only-first": "first\n" });
  git(world.project, "branch", "-m", "first");
  git(world.project, "switch", "-qc", "second");
  git(world.project, "mv", "only-first", "only-second");
  for (const name of ["both", "only-second"]) world.write(name, "second\n");
  git(world.project, "commit", "-qam", "second");
  git(world.project, "switch", "-q", "first");
  tasksAreCommands(world);
}

/** Runs `act` in the project, with the real git, whenever a snapshot of it is about to store files. */
function whenFilesAreStored(world, act) {
  const script = `#!/bin/sh
git() { env -u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE ${programPath("git")} "$@"; }
once() { mkdir ../once 2>/dev/null; }
case "$GIT_WORK_TREE $*" in "${world.project} "*"update-index -z --add"*) ${act};; esac
exec ${programPath("git")} "$@"`;
  world.write("../bin/git", script, 0o755);
}

/** It finds the git that `whenFilesAreStored` wrote. */
async function cameraOn(world) {
  const { PATH } = process.env;
  process.env.PATH = `${world.root}/bin:${PATH}`;
  onTestFinished(() => {
    process.env.PATH = PATH;
  });
  const shadow = await ShadowRepository.create(
    join(world.root, "vault"),
    await findRepository(world.project),
  );
  return new Snapshotter(shadow, world.project);
}

/** Like git, it holds the lock until the lock has become the new index. */
const SLOW_SWITCH = `cp .git/index .git/index.lock; rm only-first
  (until [ -e ../half-stored ]; do sleep 0.02; done
  env -u GIT_DIR -u GIT_WORK_TREE GIT_INDEX_FILE="$PWD/.git/index.lock" ${programPath("git")} switch -qf second
  mv .git/index.lock .git/index) >/dev/null 2>&1 &
  ${programPath("git")} "$@"; touch ../half-stored; exit`;

test.for([
  ["git fails", `git switch -q second; echo "fatal: unable to stat 'only-first'" >&2; exit 128`],
  ["the files were listed on the other branch", "git switch -q second"],
  ["the switch is still under way", SLOW_SWITCH],
])("a snapshot starts over when the user switches branch and %s", async ([, act], { world }) => {
  twoBranches(world);
  whenFilesAreStored(world, `if once; then ${act}; fi`);
  const { tree } = await (await cameraOn(world)).take();
  expect(tree).toBe(git(world.project, "rev-parse", "second^{tree}").trim());
});

test("a finished run lands on the branch that the user switches to at that moment", async ({
  world,
}) => {
  twoBranches(world);
  whenFilesAreStored(world, "if once; then git switch -q second; fi");
  const pi = await local(world);
  expect(statuses(await pi.delegate(isolated("echo end >> a.txt")))).toEqual(["completed"]);
  expect(git(world.project, "status", "--short", "--branch")).toBe("## second\n M a.txt\n");
});

test("a snapshot gives up on a tree that never stops switching", async ({ world }) => {
  twoBranches(world);
  whenFilesAreStored(world, "git switch -q -; echo $$ >> a.txt; touch new-$$");
  await expect((await cameraOn(world)).take()).rejects.toThrow("git kept switching branches");
});

test("a lock that a crashed git left does not stop a snapshot", async ({ world }) => {
  repository(world);
  tasksAreCommands(world);
  utimesSync(world.write(".git/index.lock", ""), 0, 0);
  const pi = await local(world);
  expect(statuses(await pi.delegate(isolated("echo end >> a.txt")))).toEqual(["completed"]);
  expect(read(world, "a.txt")).toBe(`${LINES}end\n`);
});

test("in place, the files of a folder that the run renamed are the run's", async ({ world }) => {
  repository(world, { "lib/deep/x": "x\n" });
  tasksAreCommands(world);
  const pi = await local(world);
  await pi.delegate({ agent: "worker", task: "mv lib src" });
  await pi.command("/subagents undo worker-1");
  expect(git(world.project, "status", "--short")).toBe("");
});

test("a later survey reads again only the folders that have changed", ({ world }) => {
  for (const name of ["same/x", "replaced/x", "other/y"]) world.write(name, "");
  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => {
    vi.useRealTimers();
  });
  const first = new Survey(world.project);
  const [same] = ["same/", "replaced/"].map((folder) => first.entriesOf(folder));
  renameSync(join(world.project, "replaced"), join(world.project, "away"));
  renameSync(join(world.project, "other"), join(world.project, "replaced"));

  const later = first.renewed();
  expect(later.entriesOf("same/")).toBe(same);
  expect(later.entriesOf("replaced/")).toEqual(new Set(["y"]));
});
