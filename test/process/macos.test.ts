// The paths for macOS: on a Mac itself, and elsewhere with the stand-ins of rig/macos.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { processInfo } from "../../extensions/subagent/process/process-table.ts";
import { answered, isolated, read, repository, tasksAreCommands } from "../changes-kit.ts";
import { bash, calling, expect, never, steps, test, tool, until } from "../harness.ts";
import { asOnMacOs, SANDBOX_EXEC } from "../rig/sandbox.ts";

const QUIET = "</dev/null >/dev/null 2>&1";

/** Follows the processes whose pids commands write to files of these names. */
function followed(world) {
  const file = (name) => join(world.root, `${name}.pid`);
  return {
    start: (name, command) => `${command} ${QUIET} & echo $! >${file(name)}`,
    async meet(name) {
      const pid = () => existsSync(file(name)) && Number(readFileSync(file(name), "utf8"));
      await until(pid);
      const info = processInfo(pid());
      const isAlive = () => processInfo(info.pid)?.identity === info.identity;
      onTestFinished(() => void (isAlive() && process.kill(info.pid, "SIGKILL")));
      return isAlive;
    },
  };
}

test("a run's background commands end with it, at any depth, and a stranger is left alone", async ({
  world,
  skip,
}) => {
  const { start, meet } = followed(world);
  const stranger = spawn("sleep", ["120"], {
    detached: true,
    env: world.env({ PI_DELEGATE_TAG: "another/1/" }),
  });
  onTestFinished(() => void stranger.kill());
  // It leaves its group, so only its environment shows whose it is.
  const daemon = world.write(
    join(world.root, "daemon.cjs"),
    `const { spawn } = require("node:child_process");
    const daemon = spawn(process.execPath, ["-e", "setTimeout(() => {}, 120000)"], { detached: true, stdio: "ignore" });
    console.log(daemon.pid);
    daemon.unref();`,
  );
  const alive = [];
  const scripts = {
    ends: steps(
      bash(`${start("sleep", "sleep 120")}; node ${daemon} >${world.root}/daemon.pid`),
      Promise.all([meet("sleep"), meet("daemon")]).then((met) => alive.push(...met) && "done"),
    ),
    delegates: steps(tool("subagent", { agent: "worker", task: "hangs" })),
    hangs: steps(bash(start("deep", "sleep 120")), never),
  };
  world.child = (request) => scripts[request.messages[0].text](request);
  world.settings({ maxDepth: 2 });
  const pi = await world.start(asOnMacOs(skip));

  const { text } = await pi.delegate({ agent: "worker", task: "ends" });
  expect(text).toMatch(/Stopped 2 leftover processes: (sleep, node|node, sleep)\./);
  await until(() => !alive.some((isAlive) => isAlive()));

  // With every pi dead, only a watchdog is left to know the group.
  await pi.begin(calling(["subagent", { agent: "worker", task: "delegates" }]));
  const isDeepAlive = await meet("deep");
  await until(() => world.childRequests.length === 5);
  for (const { pid, name } of world.children()) if (name !== "sleep") process.kill(pid, "SIGKILL");
  await pi.crash();
  await until(() => !isDeepAlive());
  expect([stranger.exitCode, stranger.signalCode]).toEqual([null, null]);
});

test("another pi leaves a live run alone, and recovers it once its pid is a stranger's", async ({
  world,
  skip,
}) => {
  repository(world, { "a/b/c.txt": "c\n" });
  tasksAreCommands(world, () => never);
  const first = await world.start(asOnMacOs(skip));
  await first.begin(calling(["subagent", isolated("cat a/b/c.txt > new.txt")]));
  await answered(world, 1);

  const meanwhile = await world.start({ env: { ...asOnMacOs(skip).env, TZ: "Asia/Tokyo" } });
  await meanwhile.command("/subagents list");
  expect(meanwhile.notices().join()).not.toContain("pi ended");
  await meanwhile.quit();

  await first.crash();
  await until(() => world.processes().length === 0);
  const stranger = spawn("sleep", ["120"], { env: world.env() });
  await once(stranger, "spawn");
  const workspaces = join(world.configDir, "workspaces");
  for (const name of readdirSync(workspaces))
    renameSync(join(workspaces, name), join(workspaces, name.replace(/^\d+/, `${stranger.pid}`)));

  const pi = await world.start(asOnMacOs(skip));
  await pi.command(`/subagents apply ${/diff (\S+)/.exec(pi.notices().join())[1]}`);
  expect(read(world, "new.txt")).toBe("c\n");
});

test("a read-only role cannot write, and one with a sandbox of its own is refused with the cause", async ({
  world,
  skip,
}) => {
  world.roles([{ name: "codex", readOnly: true, command: ["npx", "@scope/codex-acp@2"] }]);
  world.child = steps(bash("touch made || echo not-$((6 * 7))"));
  const scout = { agent: "scout", task: "go" };
  const plain = await world.local(asOnMacOs(skip));
  expect((await plain.delegate(scout)).text).toContain("not-42");
  expect(await plain.delegate({ agent: "codex", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringMatching(/^codex cannot be read-only.*sandbox-exec cannot nest/),
  });
  await plain.quit();

  const seatbelt = world.write(
    join(world.root, "seatbelt.ts"),
    `import { createBashToolDefinition } from "@earendil-works/pi-coding-agent";
    const quoted = (text) => "'" + text.replaceAll("'", "'\\\\''") + "'";
    const spawnHook = (call) => ({
      ...call,
      command: "${SANDBOX_EXEC} -p '(version 1)(allow default)' bash -c " + quoted(call.command),
    });
    export default (pi) => pi.registerTool(createBashToolDefinition(process.cwd(), { spawnHook }));`,
  );
  const guarded = await world.local({ ...asOnMacOs(skip), args: ["-e", seatbelt] });
  expect((await guarded.delegate(scout)).text).toMatch(/refused.*sandbox-exec cannot nest/s);
  expect(existsSync(join(world.project, "made"))).toBe(false);
});
