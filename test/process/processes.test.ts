import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe } from "vitest";
import {
  bash,
  calling,
  clockHand,
  expect,
  expectNoChildren,
  gate,
  IS_LINUX,
  LONG_TIMEOUT_MS,
  needs,
  piPids,
  steps,
  test,
  until,
} from "../harness.ts";

/** A Mac does not find its own programs once they have left their group. */
const SETSID = IS_LINUX ? "setsid" : "";
const DAEMONS = `${SETSID} bash -c 'trap "" TERM; exec sleep 600' >/dev/null 2>&1 & nohup sleep 600 >/dev/null 2>&1 &`;
const STUBBORN = `trap "" TERM; env -i PI_WORLD=$PI_WORLD PIEX_SUBAGENT_DEPTH=1 sleep 600 & wait`;
const sleepers = (world) => world.children().filter(({ name }) => name === "sleep");

/** Starts a child that has left two daemons behind and now waits on a command that ignores SIGTERM. */
async function entrench(world, request = {}, options = {}) {
  world.child = steps(bash(DAEMONS), bash(STUBBORN));
  const pi = await world.start(options);
  const finish = await pi.begin(
    calling(["subagent", { agent: "worker", task: "dig in", ...request }]),
  );
  await until(() => sleepers(world).length === 3);
  return { pi, finish };
}

describe.skipIf(process.platform !== "linux").concurrent("no process is left", () => {
  test("after a timeout", async ({ world }) => {
    // With the real grace period, this holds the product to its 7 seconds.
    world.timings = undefined;
    const options = { args: ["-e", clockHand(world)] };
    const { pi, finish } = await entrench(world, { timeoutMs: LONG_TIMEOUT_MS }, options);
    await pi.command("/time-up");
    const [{ text }] = await finish();
    expect(text).toMatch(/timed_out.*Stopped 2 leftover processes: sleep/s);
    await expectNoChildren(world);
  });

  test("after an abort, even without ps, and a stranger is left alone", async ({ world }) => {
    const bin = join(world.root, "bin");
    mkdirSync(bin);
    for (const name of ["bash", "sleep", "setsid", "nohup", "env"])
      symlinkSync(`/usr/bin/${name}`, join(bin, name));
    const stranger = spawn("sleep", ["600"], {
      cwd: world.project,
      env: world.env({ PI_DELEGATE_TAG: "another/1/" }),
    });
    const { pi, finish } = await entrench(world, {}, { env: { PATH: bin } });
    await pi.request("abort");
    expect((await finish())[0].text).toMatch(/killed.*aborted.*leftover/s);
    await expectNoChildren(world);
    expect([stranger.exitCode, stranger.signalCode]).toEqual([null, null]);
  });

  test.for(["quit", "SIGTERM", "SIGHUP", "SIGKILL"])(
    "after %s of the parent",
    async (how, { world }) => {
      const { pi } = await entrench(world, { agent: "scout" });
      if (how === "quit") pi.process.stdin.end();
      else pi.process.kill(how);
      await expectNoChildren(world);
      await pi.exited;
    },
  );

  test("after SIGKILL of the child", async ({ world }) => {
    const { finish } = await entrench(world);
    process.kill(piPids(world)[0], "SIGKILL");
    expect((await finish())[0].text).toMatch(/failed.*killed by SIGKILL.*leftover/s);
    await expectNoChildren(world);
  });

  test("after SIGKILL of a parent whose child hangs", async ({ world }) => {
    const hung = join(world.root, "hung");
    world.settings({
      extensions: [
        world.extension(
          "hang",
          `fs.writeFileSync(${JSON.stringify(hung)}, ""); process.on("SIGTERM", () => {}); for (;;);`,
        ),
      ],
    });
    const pi = await world.start();
    await pi.begin(calling(["subagent", { agent: "scout", task: "go" }]));
    await until(() => existsSync(hung));
    await pi.crash();
    await expectNoChildren(world);
  });

  test("after a normal end, which leaves another run's processes alone", async ({ world }) => {
    const later = gate();
    world.child = ({ messages, toolResults }) => {
      if (toolResults.length === 0) return bash(DAEMONS);
      return messages[0].text === "slow"
        ? later.then(() => "done")
        : until(() => sleepers(world).length === 4).then(() => "done");
    };
    const pi = await world.start();
    await pi.delegate({ agent: "worker", task: "slow", background: true });
    expect((await pi.delegate({ agent: "worker", task: "quick" })).text).toMatch(
      /completed.*\nStopped 2 leftover processes/,
    );
    await until(() => sleepers(world).length === 2, 7000);
    later.open();
    await until(() => pi.pushes().length === 1);
    await expectNoChildren(world);

    // The watchdog goes too: an idle pi has no process below it.
    const threads = `/proc/${pi.process.pid}/task`;
    await until(() =>
      readdirSync(threads).every(
        (thread) => readFileSync(`${threads}/${thread}/children`, "utf8") === "",
      ),
    );
  });
});

test.skipIf(process.platform !== "linux").for(["a normal end", "SIGKILL of the parent"])(
  "a daemon that wipes its environment is gone after %s",
  async (how, { world, skip }) => {
    if (IS_LINUX) needs(skip, "prlimit", "--version");
    const answer = gate();
    world.child = steps(
      bash(`${SETSID} env -i PI_WORLD=$PI_WORLD PIEX_SUBAGENT_DEPTH=1 sleep 600 >/dev/null 2>&1 &`),
      answer,
    );
    const pi = await world.start();
    const finish = await pi.begin(calling(["subagent", { agent: "worker", task: "serve" }]));
    await until(() => sleepers(world).length === 1 && world.childRequests.length === 2);
    if (how === "a normal end") {
      answer.open("done");
      expect((await finish())[0].text).toContain("Stopped 1 leftover process: sleep.");
    } else await pi.crash();
    await expectNoChildren(world);
  },
);
