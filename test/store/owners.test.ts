// What another pi owns is taken over only when that pi is known to have ended.
import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { processInfo } from "../../extensions/subagent/process/process-table.ts";
import { isAbandonedWorkspace, ownName, stateOf } from "../../extensions/subagent/store/owner.ts";
import { answered, isolated, local, read, repository, tasksAreCommands } from "../changes-kit.ts";
import {
  calling,
  expect,
  gate,
  IS_LINUX,
  needs,
  needsLinux,
  never,
  statuses,
  test,
  until,
} from "../harness.ts";
import { RpcPi } from "../rig/rpc.ts";

const CONTAINER = ["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"];

async function startInContainer(world, options = {}) {
  const command = [process.execPath, ...world.command(options), "--mode", "rpc"];
  const how = { cwd: world.project, env: world.env() };
  const pi = new RpcPi(spawn("bwrap", [...CONTAINER, ...command], how));
  await pi.request("get_state");
  return pi;
}

/** This process's name, with other values for some of its parts. */
function ownerWith(...changed) {
  const [pid, digests] = ownName().split(/(?<=[.-])/);
  const parts = ["start", "machine", "boot", "namespace"].map((part, index) =>
    changed.includes(part) ? "zzzz" : digests.slice(index * 4, index * 4 + 4),
  );
  return `${pid}${parts.join("")}`;
}

test.for([
  ["this process", [], "self"],
  ["an earlier process with this pid", ["start"], "gone"],
  ["this machine before a reboot", ["boot"], "gone"],
  ["another machine", ["machine", "boot"], "unseen"],
  ["another namespace", ["namespace"], "unseen"],
  ["an earlier process under another host name", ["start", "machine"], "gone"],
])("an owner from %s", ([, changed, state]) => {
  expect(stateOf(ownerWith(...changed))).toBe(state);
  expect(isAbandonedWorkspace(`${ownerWith(...changed)}_0a1b`)).toBe(state === "gone");
});

test("owners in the form of earlier releases are understood, and unknown forms are left alone", () => {
  const released = (pid) => (IS_LINUX ? processInfo(pid).identity : String(pid));
  const owners = [released(process.pid), released(process.ppid), "4194305-1", "0", "nobody", "7~x"];
  expect(owners.map(stateOf)).toEqual(["self", "alive", "gone", "gone", "gone", "unseen"]);
  expect(isAbandonedWorkspace(`4194305-1_${crypto.randomUUID()}`)).toBe(true);
  expect(isAbandonedWorkspace("lock-1-2")).toBe(false);
});

test("a pi in a container leaves a live run on the host alone", async ({ world, skip }) => {
  needsLinux(skip);
  needs(skip, "bwrap", ...CONTAINER, "true");
  repository(world);
  const mayAnswer = gate();
  tasksAreCommands(world, () => mayAnswer);
  const host = await world.start({ session: true });
  const ended = await host.begin(calling(["subagent", isolated("echo new > new.txt")]));
  await answered(world, 1);
  const workspaces = readdirSync(join(world.configDir, "workspaces"));
  expect(workspaces).toEqual([expect.stringMatching(/^.{1,29}$/)]);

  const guest = await startInContainer(world, { session: true, args: ["-c"] });
  await guest.command("/subagents info worker-1");
  expect(guest.notices().join()).toContain("belongs to another pi");
  expect(readdirSync(join(world.configDir, "workspaces"))).toEqual(workspaces);

  mayAnswer.open();
  expect(statuses((await ended())[0])).toEqual(["completed"]);
  expect(read(world, "new.txt")).toBe("new\n");
});

test("a run in a container is left alone until the container is killed, and then recovered", async ({
  world,
  skip,
}) => {
  needsLinux(skip);
  needs(skip, "bwrap", ...CONTAINER, "true");
  repository(world);
  tasksAreCommands(world, () => never);
  const guest = await startInContainer(world);
  await guest.begin(calling(["subagent", isolated("echo new > new.txt")]));
  await answered(world, 1);

  const meanwhile = await world.start();
  await meanwhile.command("/subagents list");
  expect(meanwhile.notices().join()).not.toContain("pi ended");
  await meanwhile.quit();

  await guest.crash();
  await until(() => world.processes().length === 0);
  const pi = await world.start();
  await pi.command(`/subagents apply ${/diff (\S+)/.exec(pi.notices().join())[1]}`);
  expect(read(world, "new.txt")).toBe("new\n");
});

test("a landing gives up on the silent lock of an unseen pi, keeps its changes and names the lock", async ({
  world,
}) => {
  repository(world);
  tasksAreCommands(world);
  const { dev, ino } = statSync(world.project);
  const lock = join(world.configDir, "workspaces", `lock-${dev}-${ino}`);
  mkdirSync(join(lock, ".."), { recursive: true });
  symlinkSync(ownerWith("machine", "boot"), lock);
  const pi = await local(world);

  const realNow = performance.now.bind(performance);
  const fastClock = vi.spyOn(performance, "now").mockImplementation(() => realNow() * 1000);
  onTestFinished(() => fastClock.mockRestore());
  const { text, results } = await pi.delegate(isolated("echo new > new.txt"));

  expect(results).toMatchObject([{ status: "failed", changes: { state: "kept" } }]);
  expect(text).toContain(`delete ${lock}`);
  expect(read(world, "new.txt")).toBeUndefined();
});
