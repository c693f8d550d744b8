import { once } from "node:events";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import {
  commitAll,
  expect,
  filesBelow,
  fixture,
  git,
  statuses,
  steps,
  test,
  tool,
} from "../harness.ts";
import { ROOT } from "../rig/world.ts";

/** Dependencies come from the registry and cache that this machine's npm uses. */
async function install(world, source) {
  const env = {
    ...process.env,
    ...world.env({ PI_CODING_AGENT_DIR: world.agentDir }),
    npm_config_userconfig: process.env.npm_config_userconfig ?? join(homedir(), ".npmrc"),
    npm_config_cache: process.env.npm_config_cache ?? join(homedir(), ".npm"),
    npm_config_prefer_offline: "true",
  };
  const { exitCode, stderr } = await world.run({
    bare: true,
    session: true,
    args: ["install", source],
    env,
  });
  expect(exitCode, stderr).toBe(0);
}

async function expectDelegation(world) {
  const installed = filesBelow(world.agentDir);
  expect(installed.filter((file) => file.endsWith("subagent/index.ts"))).toHaveLength(1);
  expect(
    installed.filter((file) => /node_modules\/(vitest|typebox|@earendil-works)\//.test(file)),
  ).toEqual([]);

  world.write("note.txt", "the installed copy works");
  world.roles([{ name: "outside", command: [process.execPath, fixture("acp-agent.mjs")] }]);
  world.child = steps(tool("read", { path: "note.txt" }));
  const pi = await world.start({ bare: true });
  const outcome = await pi.delegate({
    tasks: ["scout", "outside"].map((agent) => ({ agent, task: "go" })),
  });
  expect(statuses(outcome)).toEqual(["completed", "completed"]);
  expect(outcome.text).toContain("tools said: the installed copy works");
}

test("installed from npm pack, it delegates", async ({ world }) => {
  const { stdout } = await execa("npm", ["pack", "--silent", "--pack-destination", world.root], {
    cwd: ROOT,
  });
  await install(world, `npm:pi-delegate@file:${join(world.root, stdout)}`);
  await expectDelegation(world);
});

test("installed from a git URL, it delegates", async ({ world, onTestFinished }) => {
  const copy = join(world.root, "copy");
  cpSync(ROOT, copy, { recursive: true, filter: (path) => !/\/(node_modules|\.git)$/.test(path) });
  commitAll(copy);
  git(copy, "update-server-info");
  const server = createServer((request, response) => {
    const file = join(
      copy,
      ".git",
      new URL(request.url, "http://localhost").pathname.replace(/^\/[^/]+\/[^/]+/, ""),
    );
    if (existsSync(file)) response.end(readFileSync(file));
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  await install(world, `http://127.0.0.1:${server.address().port}/owner/pi-delegate.git`);
  await expectDelegation(world);
});

test("an older pi gets one line, and works on without the tools", async ({ world }) => {
  world.timings = undefined;
  // pi takes its version from the manifest in this folder.
  const real = join(ROOT, "node_modules/@earendil-works/pi-coding-agent");
  const older = join(world.root, "older");
  cpSync(real, older, {
    recursive: true,
    filter: (path) => !path.slice(real.length).includes("node_modules"),
  });
  world.write(join(older, "package.json"), {
    ...JSON.parse(readFileSync(join(real, "package.json"))),
    version: "1.0.3",
  });
  const { stdout, stderr } = await world.run({
    args: ["-p", "hello"],
    env: { PI_PACKAGE_DIR: older },
  });
  expect(stderr).toBe(
    'pi-delegate is off: it needs pi 1.9.1 or newer, and this is 1.0.3. Run "pi update".',
  );
  expect(stdout).toBe("ok");
  expect(world.parentRequests[0].tools).not.toContain("subagent");
});

test("the demo lands one checked, approved change, and says that its models are scripted", async () => {
  const { stdout } = await execa("tsx", ["scripts/demo.ts"], { cwd: ROOT, preferLocal: true });
  const [story, diff] = stdout.split("$ git diff");
  const scenes = [
    "scripted models",
    "cheap +→ edit discount.test.js",
    "cheap +← is sent back: These paths are protected",
    "reviewer +says: FAIL",
    "strong +← takes over",
    "reviewer +says: PASS",
    "completed · scripted/strong",
    "Passed: node --test",
    "Approved by reviewer",
    "Escalated from scripted/cheap to scripted/strong. The review by reviewer rejected it",
  ];
  expect(story).toMatch(new RegExp(scenes.join(".*"), "s"));
  expect(diff.match(/^[-+] .*/gm)).toEqual([
    "-  return price - percent;",
    "+  return price - (price * percent) / 100;",
  ]);
});
