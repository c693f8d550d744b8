// Clean-up ends all of a run's work, and nobody else's.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe } from "vitest";
import { processInfo } from "../../extensions/subagent/process/process-table.ts";
import { Sweep } from "../../extensions/subagent/process/sweep.ts";
import {
  bash,
  calling,
  commitAll,
  expect,
  gate,
  IS_LINUX,
  needs,
  needsLinux,
  needsSandbox,
  piPids,
  steps,
  test,
  tool,
  until,
} from "../harness.ts";
import { modelEntry } from "../rig/world.ts";

const QUIET = "</dev/null >/dev/null 2>&1";
/** A Mac has no such program, and does not find its own programs once they have left their group. */
const SETSID = IS_LINUX ? "setsid" : "";
const worker = { agent: "worker", task: "top" };
const SHARED_MASTER = "ssh: /tmp/control [mux]";

/** Follows processes by the pid files that they write, as a title hides the world's own mark. */
function daemonsOf(world, onTestFinished) {
  const seen = new Map();
  const file = (name) => join(world.root, `${name}.pid`);
  const isAlive = (name) => processInfo(seen.get(name).pid)?.identity === seen.get(name).identity;
  onTestFinished(() => {
    for (const [name, { pid }] of seen) if (isAlive(name)) process.kill(pid, "SIGKILL");
  });
  const perl = (name, title, first = "") =>
    `perl -e '${first} $0 = "${title}"; open F, ">", "${file(name)}"; print F $$; close F; sleep 120'`;
  const written = (name) => `until [ -s ${file(name)} ]; do sleep 0.05; done`;

  return {
    file,
    perl,
    written,
    isAlive,
    /** A command that leaves a daemon which sets its title and ignores SIGTERM. */
    start: (name, title = name) =>
      `${SETSID} ${perl(name, title, '$SIG{TERM} = "IGNORE";')} ${QUIET} & ${written(name)}`,
    async meet(...names) {
      for (const name of names) {
        const pid = () => existsSync(file(name)) && Number(readFileSync(file(name), "utf8"));
        await until(pid);
        seen.set(name, processInfo(pid()));
      }
    },
    gone: (name) => until(() => !isAlive(name), 12_000),
  };
}

/** A child that runs the command, and then waits for its answer. */
function leaving(command) {
  const [ran, answer] = [gate(), gate()];
  const script = ({ toolResults }) => {
    if (toolResults.length === 0) return bash(command);
    ran.open();
    return answer;
  };
  return { ran, answer, script };
}

describe("clean-up", () => {
  test.for(["a normal end", "an abort", "SIGKILL of pi"])(
    "spares tmux and what the user runs in it, after %s",
    async (how, { world, skip, onTestFinished }) => {
      needsLinux(skip);
      needs(skip, "tmux", "-V");
      const daemons = daemonsOf(world, onTestFinished);
      const socket = join(world.root, "tmux");
      const child = leaving(
        `tmux -S ${socket} new -d 'sleep 120'; tmux -S ${socket} display -p '#{pid}' >${daemons.file("tmux")}; ${daemons.start("litter")}`,
      );
      world.child = child.script;
      const pi = await world.start();
      const finish = await pi.begin(calling(["subagent", worker]));
      await child.ran;
      const typed = `(setsid sleep 120 ${QUIET} & echo $! >${daemons.file("detached")}); exec ${daemons.perl("pane", "editor")}`;
      execFileSync("tmux", ["-S", socket, "new", "-d", typed]);
      await daemons.meet("tmux", "litter", "pane", "detached");

      if (how === "SIGKILL of pi") await pi.crash();
      else {
        if (how === "an abort") await pi.request("abort");
        else child.answer.open("done");
        expect((await finish())[0].text).toMatch(
          /Stopped 1 leftover process: litter\.\nLeft running \(keepProcesses\): tmux: server\./,
        );
      }
      await daemons.gone("litter");
      expect(["tmux", "pane", "detached"].map(daemons.isAlive)).toEqual([true, true, true]);
    },
  );

  test.for([
    "a normal end",
    "an abort",
    "SIGKILL of pi",
    "SIGKILL of the nested pi",
    "SIGKILL of both",
  ])(
    "at depth 2 ends a titled daemon and spares what the role keeps, after %s",
    async (how, { world, skip, onTestFinished }) => {
      if (IS_LINUX) needs(skip, "prlimit", "--version");
      const daemons = daemonsOf(world, onTestFinished);
      world.settings({ maxDepth: 2 });
      world.roles([{ name: "host", keepProcesses: ["dev-server --port=*"] }]);
      const leaf = leaving(
        `${daemons.start("server", "/opt/dev-server --port=1 -v")}; ${daemons.start("litter", "dev-server-two")}`,
      );
      const top = steps(tool("subagent", { agent: "host", task: "leaf" }));
      world.child = (request) => (request.messages[0].text === "leaf" ? leaf.script : top)(request);
      const pi = await world.start();
      await pi.begin(calling(["subagent", worker]));
      await leaf.ran;
      await daemons.meet("server", "litter");

      const nested = world.children().find(({ name, depth }) => name === "pi" && depth === 1);
      if (how === "a normal end") leaf.answer.open("done");
      if (how === "an abort") await pi.request("abort");
      if (/nested|both/.test(how)) process.kill(nested.pid, "SIGKILL");
      if (/of pi|both/.test(how)) await pi.crash();
      await daemons.gone("litter");
      await until(() => piPids(world).length === 0);
      // A sweep that had doomed it would kill it within the watchdog's grace.
      await expect(until(() => !daemons.isAlive("server"), 3500)).rejects.toThrow();
    },
  );

  test.for([
    ["read-only", { agent: "scout" }],
    ["isolated", { isolation: "worktree" }],
  ])(
    "of a %s run spares an ssh master and its proxy, but no server that shows files",
    async ([, request], { world, skip, onTestFinished }) => {
      needsSandbox(skip);
      world.write("a.txt", "a");
      commitAll(world.project);
      const daemons = daemonsOf(world, onTestFinished);
      // As with ssh, the proxy is joined to the master by two pipes, and is not below it.
      const proxy = `pipe A, B; pipe C, D; unless (fork) { exit if fork; open STDIN, "<&A"; open STDOUT, ">&D"; open F, ">", "${daemons.file("proxy")}"; print F $$; close F; exec "sleep", 120 }`;
      const child = leaving(
        `setsid ${daemons.perl("master", SHARED_MASTER, proxy)} ${QUIET} & ${daemons.start("screen", "SCREEN -dm")}`,
      );
      world.child = child.script;
      const pi = await world.start();
      const finish = await pi.begin(calling(["subagent", { ...worker, ...request }]));
      await daemons.meet("master", "proxy", "screen");
      child.answer.open("done");

      expect((await finish())[0].text).toMatch(/Left running.*: ssh: .*\nNot kept.*: SCREEN/);
      await daemons.gone("screen");
      expect(["master", "proxy"].map(daemons.isAlive)).toEqual([true, true]);
    },
  );

  test("spares nothing when the setting is empty", async ({ world, onTestFinished }) => {
    const daemons = daemonsOf(world, onTestFinished);
    world.settings({ keepProcesses: [] });
    const child = leaving(daemons.start("master", SHARED_MASTER));
    world.child = child.script;
    const pi = await world.start();
    await pi.begin(calling(["subagent", worker]));
    await daemons.meet("master");
    child.answer.open("done");
    await daemons.gone("master");
  });

  test("sends SIGKILL even if pi stalls through both grace periods", async ({ world }) => {
    const marks = { tag: `${world.root}/`, limit: "none" };
    const stubborn = spawn("sh", ["-c", 'trap "" TERM; echo ready; exec sleep 120'], {
      detached: true,
      env: world.env(),
    });
    await once(stubborn.stdout, "data");
    const groups = [
      { id: stubborn.pid, tag: marks.tag, members: [processInfo(stubborn.pid).identity] },
    ];
    const ended = new Sweep({ marks, groups, rules: [] }).endAll(100);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
    await ended;
    expect(processInfo(stubborn.pid)).toBeUndefined();
  });
});

test("a kill during a token refresh does not lose the rotated token", async ({ world }) => {
  const [begun, release] = [join(world.root, "begun"), join(world.root, "release")];
  const config = {
    baseUrl: `${world.url}/v1`,
    api: "openai-completions",
    models: [modelEntry("inhouse")],
  };
  const provider = world.extension(
    "login",
    `pi.registerProvider("corp", { ...${JSON.stringify(config)}, oauth: {
      name: "Corp",
      login: async () => { throw new Error("unused"); },
      getApiKey: ({ access }) => access,
      async refreshToken(_old, signal) {
        fs.writeFileSync(${JSON.stringify(begun)}, "");
        while (!fs.existsSync(${JSON.stringify(release)})) await new Promise((go) => setTimeout(go, 20));
        signal?.throwIfAborted();
        return { access: "new-access", refresh: "rotated", expires: Date.now() + 3_600_000 };
      },
    } });`,
  );
  const auth = world.write(join(world.agentDir, "auth.json"), {
    corp: { type: "oauth", access: "old-access", refresh: "first", expires: 1 },
  });
  const pi = await world.start({ args: ["-e", provider] });
  const finish = await pi.begin(calling(["subagent", { ...worker, model: "corp/inhouse" }]));
  await until(() => existsSync(begun));
  await pi.request("abort");
  expect((await finish())[0].text).toContain("killed");
  await until(() => world.children().length === 0);

  world.write(release, "");
  await until(() => readFileSync(auth, "utf8").includes("rotated"));
});
