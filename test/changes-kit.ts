// What the tests of changes share.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { bash, calling, commitAll, filesBelow, git, steps, until } from "./harness.ts";
import { withoutBubblewrap } from "./rig/sandbox.ts";

export { withoutBubblewrap };

export const LINES = Array.from({ length: 30 }, (_, index) => `line ${index + 1}\n`).join("");

export function repository(world, files = {}) {
  for (const [name, content] of Object.entries({ "a.txt": LINES, ...files }))
    world.write(name, content);
  commitAll(world.project);
}

export function read(world, name) {
  const path = join(world.project, name);
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/** Each child runs its task as a command. It answers with the output once `hold` lets it. */
export function tasksAreCommands(world, hold = () => undefined) {
  world.child = async (request) => {
    const command = request.last.text.split("\n").at(-1);
    if (request.last.role === "tool") await hold(request.messages[0].text);
    if (request.last.text.includes("conflict")) return "I give up.";
    return request.last.role === "tool"
      ? `said: ${request.last.text}`
      : steps(bash(command))({ messages: [] });
  };
}

export const isolated = (task, more = {}) => ({
  agent: "worker",
  task,
  isolation: "worktree",
  ...more,
});

/** All of the user's git state, byte for byte. */
export function gitState(world) {
  const files = filesBelow(join(world.project, ".git")).sort();
  return (
    files.map((file) => `${file} ${readFileSync(file, "hex")}`).join("\n") +
    git(world.project, "stash", "list")
  );
}

/** As bubblewrap before 0.11. */
export function withoutOverlays(world) {
  const script = `#!/bin/sh
case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac
exec ${programPath("bwrap")} "$@"`;
  world.write(join(world.root, "bin/bwrap"), script, 0o755);
  return { env: { PATH: `${world.root}/bin:${world.env().PATH}` } };
}

export const programPath = (name) =>
  execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();

export const edit = (from, to) => `sed -i 's/^${from}$/${to}/' a.txt`;

export const COMMIT = "git -c user.name=c -c user.email=c@example.invalid commit -q";

export const answered = (world, amount) =>
  until(() => world.childRequests.filter(({ last }) => last.role === "tool").length >= amount);

/** Variations need no sandbox, and so no process. */
export const local = (world, options = {}) =>
  world.local({ ...withoutBubblewrap(world), ...options });

/** Runs pi to its end under bubblewrap with these options, as the `"$@"` of a script. */
export async function runInside(world, options, script, ...calls) {
  const pi = [
    process.execPath,
    ...world.command({ args: ["-p", ...calls.map((call) => calling(call))] }),
  ];
  const command = ["--dev-bind", "/", "/", ...options, "sh", "-c", script, "sh", ...pi];
  const how = { cwd: world.project, env: world.env(), extendEnv: false, stdin: "ignore" };
  return (await execa("bwrap", command, how)).stdout;
}

/** What the parent's tool calls returned, for a pi that ran to its end. */
export const toolResults = (world) => world.parentRequests.at(-1).toolResults;
