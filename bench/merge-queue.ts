// How long it takes to check and land the changes of many writers.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { withoutBubblewrap } from "../test/rig/sandbox.ts";
import { World } from "../test/rig/world.ts";
import { runGit } from "./large-repository.ts";
import { printTable, printTargets } from "./report.ts";
import { median, ratios, Samples } from "./statistics.ts";

const AT_ONCE = 8;
const TURN_MS = 2000;
const CHECK_MS = 4000;
const LEAST_MS_A_WRITER = (2 * TURN_MS + CHECK_MS) / AT_ONCE;

interface Case {
  writers: number;
  /** Every fourth writer's first change fails the check. */
  failures?: "named" | "silent";
  checkMs?: number;
  settings?: object;
}

const SOUND = "24 writers, all sound";
const NAMED = "A quarter fail, and the check names the file";
const SILENT = "A quarter fail, and the check says nothing";
const MANY = "200 writers, all sound";
const SHELL = "A shell loop, 24 writers";
const CASES: Record<string, Case> = {
  [SOUND]: { writers: 24 },
  [NAMED]: { writers: 24, failures: "named" },
  [SILENT]: { writers: 24, failures: "silent" },
  [MANY]: { writers: 200 },
};

interface Figures {
  ms: number;
  checks: number;
}

/** Times `work`, which has to land a sound file for each writer. */
async function inRepository(
  { writers, failures, checkMs = CHECK_MS }: Case,
  work: (world: World, check: string) => Promise<() => Promise<unknown>>,
): Promise<Figures> {
  const world = await World.create();
  try {
    for (let file = 0; file < 100; file++) world.write(`src/old-${file}.txt`, `${file}\n`);
    runGit(world, "init", "--quiet", "--initial-branch=main");
    runGit(world, "add", "--all");
    runGit(world, "commit", "--quiet", "--message", "first");
    const log = join(world.root, "checks");
    const search = `grep -r${failures === "silent" ? "q" : "l"} broken src`;
    const timed = await work(world, `echo >> ${log}; sleep ${checkMs / 1000}; ! ${search}`);

    const from = performance.now();
    await timed();
    const ms = performance.now() - from;

    const src = join(world.project, "src");
    const sound = readdirSync(src).filter(
      (name) => readFileSync(join(src, name), "utf8") === "sound\n",
    );
    if (sound.length !== writers) throw new Error(`${sound.length} of ${writers} changes landed.`);
    return { ms, checks: readFileSync(log).length };
  } finally {
    world.destroy();
  }
}

export function throughPi(scene: Case): Promise<Figures> {
  return inRepository(scene, async (world, verify) => {
    world.settings({ maxParallel: AT_ONCE, ...scene.settings });
    world.child = ({ messages, last }) => {
      if (last.role === "tool") return { text: "done", silentMs: TURN_MS };
      const item = Number(messages[0]?.text);
      const isBroken = scene.failures && item % 4 === 1 && messages.length === 1;
      const args = { path: `src/new-${item}.txt`, content: isBroken ? "broken\n" : "sound\n" };
      return { calls: [{ name: "write", args }], silentMs: TURN_MS };
    };
    const each = Array.from({ length: scene.writers }, (_, index) => String(index));
    const args = { agent: "worker", task: "{item}", each, isolation: "worktree", verify };
    const answered = Promise.withResolvers<void>();
    world.parent = ({ last }) => {
      if (last.role === "user") return { calls: [{ name: "subagent", args }] };
      answered.resolve();
      return "ok";
    };

    const pi = await world.start(withoutBubblewrap(world));
    return () => pi.begin("go").then(() => answered.promise);
  });
}

/** The writers work side by side. Each is then merged and checked in turn, as the same promise needs. */
const SHELL_LOOP = `
seq 24 | xargs -P ${AT_ONCE} -I % sh -c '
  flock ../lock git worktree add -q -b w% ../w% && cd ../w% && sleep ${(2 * TURN_MS) / 1000}
  echo sound > src/new-%.txt && git add -A && git commit -qm %
  flock ../turn sh -c "git merge -q --no-edit main && sh ../check && git -C ../project merge -q w%"'`;

function throughShell(): Promise<Figures> {
  return inRepository({ writers: 24 }, async (world, check) => {
    world.write("../check", check);
    runGit(world, "config", "user.name", "bench");
    runGit(world, "config", "user.email", "bench@example.invalid");
    return async () =>
      execFileSync("sh", ["-c", SHELL_LOOP], { cwd: world.project, env: world.env() });
  });
}

export async function benchMergeQueue(rounds = 3): Promise<void> {
  const samples = new Samples();
  const record = (name: string, { ms, checks }: Figures): void => {
    console.error(`merge queue: ${name}: ${Math.round(ms)} ms, ${checks} checks`);
    samples.add(name, "ms", ms);
    samples.add(name, "checks", checks);
  };
  for (let round = 0; round < rounds; round++) {
    for (const [name, scene] of Object.entries(CASES)) record(name, await throughPi(scene));
    record(SHELL, await throughShell());
  }

  printTable(
    ["", "Time", "Checks"],
    [...samples.rows].map((name) => [
      name,
      `${(median(samples.of(name, "ms")) / 1000).toFixed(1)} s`,
      String(median(samples.of(name, "checks"))),
    ]),
  );
  const sound = samples.of(SOUND, "ms");
  printTargets([
    ["All sound: time over the least possible", sound.map((ms) => ms / 24 / LEAST_MS_A_WRITER), 2],
    ["All sound: checks run", Math.max(...samples.of(SOUND, "checks")), 24],
    [`${NAMED}: time over all sound`, ratios(samples.of(NAMED, "ms"), sound), 3],
    [`${SILENT}: time over all sound`, ratios(samples.of(SILENT, "ms"), sound), 3],
    [
      "200 writers: time a run, over that of 24",
      ratios(samples.of(MANY, "ms"), sound).map((ratio) => (ratio * 24) / 200),
      1.1,
    ],
  ]);
}
