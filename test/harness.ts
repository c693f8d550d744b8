import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test as base, expect, inject } from "vitest";
import { system } from "../extensions/subagent/process/system.ts";
import { until } from "./rig/until.ts";
import { World } from "./rig/world.ts";

export { expect } from "vitest";
export { calling } from "./rig/rpc.ts";
export { never, until } from "./rig/until.ts";

const SHORT_TIMINGS = {
  graceMs: 1000,
  reapDelayMs: 0,
  cancelWaitMs: 100,
  gatherMs: 50,
  firstBackoffMs: 20,
  longestBackoffMs: 100,
};

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  world: async ({}, use) => {
    const world = await World.create();
    world.timings = SHORT_TIMINGS;
    world.startsQuickly = inject("startsQuickly") === true;
    await use(world);
    await world.close();
  },
});

/** Skips a test whose program does not work here. CI installs them all, so there it fails instead. */
export function needs(skip, program, ...args) {
  skip(
    !process.env.CI && spawnSync(program, args).status !== 0,
    `needs ${program}; .ci/run installs it`,
  );
}

/** False on a Mac, and under `npm run test:macos`. */
export const IS_LINUX = system().name === "Linux";
export const needsLinux = (skip) => skip(!IS_LINUX, "needs Linux");

export function needsSandbox(skip) {
  needsLinux(skip);
  needs(skip, "bwrap", "--dev-bind", "/", "/", "true");
}

/** For tests that hold with or without bubblewrap: drops the line that says it is missing. */
export const apartFromSandbox = (text) => text.replace(/^(Problems\n- )?No sandbox.*\n?/m, "");

export const tool = (name, args) => ({ calls: [{ name, args }] });
export const bash = (command) => tool("bash", { command });
export const statuses = ({ results }) => results.map(({ status }) => status);
export const tasks = (agent, ...texts) => texts.map((task) => ({ agent, task }));
export const fixture = (path) => join(import.meta.dirname, "fixtures", path);
export const readFixture = (path) => readFileSync(fixture(path), "utf8");

/** A child that gives these replies in turn, and then answers with what its tools returned. */
export function steps(...replies) {
  return ({ messages, toolResults }) =>
    replies[messages.filter(({ role }) => role === "assistant").length] ??
    `tools said: ${toolResults.join(" | ")}`;
}

export const piPids = (world) =>
  world
    .children()
    .filter(({ name }) => name === "pi")
    .map(({ pid }) => pid);
export const tellsPid = steps(bash("echo $PPID"));
export const servedBy = ({ results }) => results.map(({ output }) => Number(/\d+/.exec(output)[0]));

/** A promise that a test opens when it is ready. */
export function gate() {
  const { promise, resolve } = Promise.withResolvers();
  return Object.assign(promise, { open: resolve });
}

export function filesBelow(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
}

export function git(cwd, ...args) {
  return execFileSync(
    "git",
    ["-c", "user.name=test", "-c", "user.email=test@example.invalid", ...args],
    {
      cwd,
      encoding: "utf8",
      stdio: "pipe",
    },
  );
}

export function commitAll(cwd) {
  git(cwd, "init", "-q");
  git(cwd, "add", "-A");
  git(cwd, "commit", "-qm", "first commit");
}

/** The product promises this within 7 seconds. */
export async function expectNoChildren(world) {
  await until(() => world.children().length + world.localChildren === 0, 7000).catch(() => {});
  expect(world.children()).toEqual([]);
  expect(world.localChildren).toBe(0);
}

/** No run takes this long by itself. With `-e clockHand(world)`, the command /time-up ends the wait. */
export const LONG_TIMEOUT_MS = 59_000;

export function clockHand(world) {
  return world.extension(
    "clock-hand",
    `const real = globalThis.setTimeout;
    const realClear = globalThis.clearTimeout;
    const due = new Map();
    globalThis.setTimeout = Object.assign((callback, ms, ...rest) => {
      const timer = real(callback, ms, ...rest);
      if (ms === ${LONG_TIMEOUT_MS}) due.set(timer, callback);
      return timer;
    }, real);
    globalThis.clearTimeout = (timer) => { due.delete(timer); realClear(timer); };
    pi.on("session_shutdown", () => Object.assign(globalThis, { setTimeout: real, clearTimeout: realClear }) && undefined);
    pi.registerCommand("time-up", { handler: async () => [...due].forEach(([timer, ring]) => { due.delete(timer); ring(); }) });`,
  );
}

/** How often the parent model's latest request shows this text. */
export function timesSeen(world, text) {
  const conversation = world.parentRequests.at(-1).messages.map((message) => message.text);
  return conversation.join("\n").split(text).length - 1;
}
