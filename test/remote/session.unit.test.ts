// The wire, against real shells on this machine.
import { execFileSync, spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { test as base, expect, vi } from "vitest";
import { TIMINGS } from "../../extensions/subagent/config/timings.ts";
import { Processes } from "../../extensions/subagent/process/processes.ts";
import { RemoteShells } from "../../extensions/subagent/remote/remote-shells.ts";
import { ReplyReader } from "../../extensions/subagent/remote/replies.ts";
import { until } from "../rig/until.ts";
import { isAlive, linesOf } from "./kit.ts";

const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  side: async ({}, use) => {
    const root = mkdtempSync(join(tmpdir(), "pi-remote-"));
    const [tree, scratch] = ["tree", "scratch"].map((name) => join(root, name));
    for (const folder of [tree, scratch]) mkdirSync(folder);
    writeFileSync(join(tree, "a.txt"), "sent\n");

    const run = (shell, work, timings = {}) => {
      const all = { ...TIMINGS, reconnectMs: 0, ...timings };
      return new RemoteShells(new Processes(0, all), all).run(
        { command: ["env", `TMPDIR=${scratch}`, ...shell], cwd: root },
        {
          ...{ root: "/no/such/project", folder: "", slot: 3, setup: [], verify: ["true"] },
          signal: new AbortController().signal,
          archive: async function* () {
            yield execFileSync("tar", ["-cf", "-", "."], { cwd: tree, maxBuffer: 1e8 });
          },
          onMachine: () => {},
          onOutput: () => {},
          ...work,
        },
      );
    };
    await use({ root, tree, scratch, run });
    rmSync(root, { recursive: true, force: true });
  },
});

const PLAIN_TOOLS =
  "bash cat chmod cmp find head id mkdir mktemp rm sh sleep sort tar tee touch uname uniq".split(
    " ",
  );

const pathOf = (name) =>
  execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();

/** busybox has only its own tools, as on Alpine. bash has no setsid and cannot search /proc, as on macOS. */
function shellCalled(name, root) {
  if (name === "dash") return [name];
  const bin = join(root, "bin");
  mkdirSync(bin);
  if (name === "bash") {
    for (const tool of PLAIN_TOOLS) symlinkSync(pathOf(tool), join(bin, tool));
    return [`PATH=${bin}`, "bash", "--posix"];
  }
  const busybox = pathOf("busybox");
  for (const tool of execFileSync(busybox, ["--list"], { encoding: "utf8" }).trim().split("\n"))
    symlinkSync(busybox, join(bin, tool));
  return [`PATH=${bin}`, "sh"];
}

test.for(["dash", "bash", "busybox"])(
  "%s runs each command as text in the tree, reports its own status, and leaves nothing",
  async (name, { side, skip }) => {
    const isRequired = process.env.CI && process.platform === "linux";
    skip(!isRequired && spawnSync("sh", ["-c", `command -v ${name}`]).status !== 0);
    vi.stubEnv("A_KEY", "secret");
    const large = Buffer.alloc(5_000_000, "exit 0\n\0\xff", "latin1");
    writeFileSync(join(side.tree, "large"), large);
    const text = `it's "$(text)" \\ ü\n!`;
    const pid = join(side.root, "pid");

    const outcome = await side
      .run(shellCalled(name, side.root), {
        folder: "it's here",
        setup: ["mkdir locked && touch locked/file && chmod 500 locked"],
        verify: [
          `cat <<'END'\n${text}\nEND\ncat; cmp ../large ${side.tree}/large && echo "$A_KEY$PI_DELEGATE_SLOT"`,
          `sleep 600 & echo $! > ${pid}; printf 'exited 0\\ndone\\nconfirmed'; exit 7`,
          "echo never",
        ],
      })
      .finally(vi.unstubAllEnvs);

    expect(outcome.results).toEqual([
      { passed: true, output: "" },
      { passed: true, output: `${text}\n3\n` },
      { passed: false, output: "exited 0\ndone\nconfirmed\n\nCommand exited with code 7" },
    ]);
    expect([readdirSync(side.scratch), isAlive(linesOf(pid)[0])]).toEqual([[], false]);
  },
);

test("a check sees nothing that setup wrote to the tree's files, and its own writes are named", async ({
  side,
}) => {
  writeFileSync(join(side.tree, "b c.txt"), "");
  // A build may know only whole seconds.
  const isLater = '[ "$(date -r a.txt +%s)" -gt "$(date -r new +%s)" ]';
  const outcome = await side.run(["sh"], {
    root: side.root,
    // The file keeps an old date, as after `cp -p`.
    setup: ["echo mended > a.txt; touch -t 200001010000 a.txt; echo installed > new"],
    verify: ["cat a.txt new; sleep 0.02; echo > 'b c.txt'; touch output", isLater],
  });
  expect(outcome).toMatchObject({
    results: [{ passed: true }, { output: "sent\ninstalled\n" }, { passed: true }],
    written: ["b c.txt"],
    seesProject: true,
  });
});

// Its find cannot tell that a file's mode has changed.
test.for(["with its find", "without find"])(
  "busybox %s puts back what setup wrote, and a mode that it changed",
  async (kind, { side, skip }) => {
    skip(!process.env.CI && spawnSync("sh", ["-c", "command -v busybox"]).status !== 0);
    const shell = shellCalled("busybox", side.root);
    if (kind === "without find") {
      // busybox's own shell may have its tools built in.
      rmSync(join(side.root, "bin", "find"));
      shell[1] = pathOf("sh");
    }
    for (const setup of ["echo mended > a.txt", "chmod +x a.txt"]) {
      const verify = ["test -x a.txt || cat a.txt"];
      const { results } = await side.run(shell, { setup: [setup], verify });
      expect(results).toMatchObject([{ passed: true }, { output: "sent\n" }]);
    }
  },
);

test("a failure is no pass in a shell whose profile has turned on job control", async ({
  side,
}) => {
  const profile = join(side.root, "profile");
  writeFileSync(profile, "set -m\n");
  const outcome = await side.run([`BASH_ENV=${profile}`, "bash"], { verify: ["exit 7"] });
  expect(outcome.results).toMatchObject([{ passed: false }]);
});

test("only the check's own status is a verdict", async ({ side }) => {
  const log = join(side.root, "tries");
  expect(await side.run(["sh", "-c", "echo passed"])).toEqual({
    kind: "unreachable",
    cause: expect.stringMatching(/in 3 tries.*env exited with code 0. It wrote: passed/),
  });
  // As a cluster does when it cancels a job. This check takes the signal for a reason to pass.
  const cancelled = `echo >> ${log}; trap 'exit 0' TERM; kill $PPID $$`;
  expect(await side.run(["sh"], { verify: [cancelled] })).toMatchObject({ kind: "lost" });
  expect(readFileSync(log, "utf8")).toBe("\n\n\n");

  const archive = async function* () {
    yield Buffer.alloc(2000, "no tar");
  };
  expect(await side.run(["sh"], { archive })).toEqual({
    kind: "lost",
    cause: expect.stringContaining("tar"),
  });
  expect(readdirSync(side.scratch)).toEqual([]);
});

test("a stop ends a command that ignores it, and a folder that SIGKILL once left goes too", async ({
  side,
}) => {
  const [stale, fresh] = ["stale", "fresh"].map((name) =>
    join(side.scratch, `pi-delegate-check.${name}`),
  );
  for (const folder of [stale, fresh]) mkdirSync(folder);
  utimesSync(stale, 0, 0);
  const stop = new AbortController();
  let output = "";

  const running = side.run(["sh"], {
    verify: ["trap '' TERM; printf %s $$; exec sleep 600"],
    signal: stop.signal,
    onOutput: (text) => {
      output = text;
    },
  });
  await until(() => output);
  stop.abort();
  await expect(running).rejects.toThrow(/aborted/);
  expect([isAlive(output), existsSync(stale)]).toEqual([false, false]);
  expect(readdirSync(side.scratch)).toEqual(["pi-delegate-check.fresh"]);
});

test("replies are found wherever the stream is cut", () => {
  const stream = "one\nSECRET began\nno line breakSECRET exited 1\n";
  const property = fc.property(fc.array(fc.nat(stream.length)), (cuts) => {
    let heard = "";
    const reader = new ReplyReader("SECRET", {
      onReply: (word, rest) => {
        heard += `<${word}|${rest}>`;
      },
      onOutput: (text) => {
        heard += text;
      },
    });
    const ends = [...cuts.toSorted((a, b) => a - b), stream.length];
    for (const [index, end] of ends.entries()) reader.read(stream.slice(ends[index - 1] ?? 0, end));
    expect(heard).toBe("one\n<began|>no line break<exited|1>");
  });
  fc.assert(property);
});

test("a variable that env sets in checkOn arrives, also if pi has one of that name", async ({
  side,
}) => {
  for (const name of ["MODE", "A_KEY"]) vi.stubEnv(name, "pi's");
  const { results } = await side.run(["MODE=given", "sh"], { verify: ['echo "$MODE,$A_KEY"'] });
  expect(results).toMatchObject([{ passed: true, output: expect.stringMatching(/^given,\s*$/) }]);
});
