// The migration of the manual, on a real package: minimist, as its tarball ships it with its tests.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { withoutBubblewrap } from "../changes-kit.ts";
import { bash, commitAll, expect, expectNoChildren, git, never, until } from "../harness.ts";
import { examples } from "../package/pages.ts";
import { ROOT } from "../rig/world.ts";

const FILES = 15;
const MIGRATE = [
  `s/^var test = require.'tape'.;/var test = require('node:test');\\nvar assert = require('node:assert');/`,
  "/t\\.(end|plan)\\(/d",
  "s/([^a-z])t\\.(equal|deepEqual)\\(/\\1assert.\\2(/",
];
/** The cheap model does not know this name of tape's, which four of the files use. */
const MIGRATE_SAME = "s/t\\.same\\(/assert.deepEqual(/";

const fileOf = ({ messages }) => /test\/\w+\.js/.exec(messages[0].text)[0];

function worker(request) {
  const isStrong = request.body.model === "other";
  const isFirst = request.toolResults.length === 0;
  if (request.last.role === "tool" || !(isFirst || isStrong))
    return `Move ${fileOf(request)} to node:test.`;
  const edits = [...MIGRATE, ...(isStrong ? [MIGRATE_SAME] : [])];
  return bash(`sed -i -E ${edits.map((edit) => `-e "${edit}"`).join(" ")} ${fileOf(request)}`);
}

/** Returns the report. `settings` can say where the checks run. */
export async function migrate(world, { settings = {}, env = {} } = {}) {
  cpSync(join(ROOT, "node_modules/minimist"), world.project, { recursive: true });
  commitAll(world.project);
  git(world.project, "config", "user.name", "Ada");
  git(world.project, "config", "user.email", "ada@example.invalid");
  world.write("migrate.yaml", examples("yaml job")[0]);
  world.settings({ retries: 0, ...settings });
  world.child = worker;

  const options = { session: true, env: { ...withoutBubblewrap(world).env, ...env } };
  const pi = (command) => world.run({ ...options, args: ["-p", `/subagents ${command}`] });
  const commits = () =>
    git(world.project, "log", "--format=%s", "HEAD..node-test").split("\n").slice(0, -1);

  const pilot = await pi("job migrate.yaml");
  expect([pilot.exitCode, world.childRequests.length], pilot.stderr).toEqual([1, 6]);
  expect(pilot.stdout + pilot.stderr).toMatch(
    /job-1 \(migrate\) paused: 2 completed, 1 failed, 12 queued.*12 tasks left would cost about \$0\.48/s,
  );

  world.child = (request) => (fileOf(request) >= "test/num.js" ? never : worker(request));
  const killed = pi("resume migrate");
  await until(() => commits().length >= 5, 300_000);
  killed.kill("SIGKILL");
  await killed;
  await expectNoChildren(world);

  const landed = git(world.project, "diff", "--name-only", "HEAD", "node-test").trim().split("\n");
  world.requests = [];
  world.child = worker;
  const rest = await pi("job migrate.yaml");
  expect(rest.exitCode, rest.stderr).toBe(1);
  expect(rest.stderr).toMatch(/Unfinished subagent jobs:\njob-1 \(migrate\) paused/);
  expect(rest.stdout + rest.stderr).toContain("4 × The check failed: node --test {item}");
  expect(world.childRequests.map(fileOf).filter((file) => landed.includes(file))).toEqual([]);

  world.requests = [];
  const retry = await pi("resume migrate --model scripted/other");
  expect([retry.exitCode, world.childRequests.length], retry.stderr).toEqual([0, 8]);
  const last = await pi("job migrate.yaml --report report.json");
  expect([last.exitCode, world.requests.length], last.stderr).toEqual([0, 8]);

  const report = JSON.parse(readFileSync(join(world.project, "report.json"), "utf8"));
  expect(report.job).toMatchObject({ id: "job-1", state: "done", counts: { completed: FILES } });
  expect(report.results.filter(({ verify }) => verify.passed)).toHaveLength(FILES);
  expect(new Set(commits()).size).toBe(FILES);
  expect(commits()).toHaveLength(FILES);
  expect(git(world.project, "status", "--short")).toBe("?? migrate.yaml\n?? report.json\n");

  git(world.project, "switch", "-q", "node-test");
  const { stdout } = await execa(process.execPath, ["--test", "test/*.js"], { cwd: world.project });
  expect(stdout).toMatch(/pass 61\n.*fail 0/);
  return report;
}
