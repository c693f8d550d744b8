// Runs git. A file's name need not be UTF-8, so names pass as raw strings: one character a byte.

import { spawn, spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync } from "node:fs";
import { oneLine } from "../text/format.ts";
import { debug } from "../util/debug.ts";
import { Failure } from "../util/errors.ts";

export const rawName = (path: string): string => Buffer.from(path).toString("latin1");
export const shownName = (raw: string): string => Buffer.from(raw, "latin1").toString();
export const onDisk = (folder: string, raw: string): Buffer =>
  Buffer.from(`${rawName(folder)}/${raw}`, "latin1");

export const splitNames = (output: string): string[] => output.split("\0").filter(Boolean);
export const joinNames = (names: readonly string[]): string =>
  names.map((name) => `${name}\0`).join("");

/** With these set, as inside a git hook, git would work on another repository than its folder's. */
export const REPOSITORY_VARIABLES = [
  "GIT_DIR",
  "GIT_WORK_TREE",
  "GIT_INDEX_FILE",
  "GIT_COMMON_DIR",
  "GIT_OBJECT_DIRECTORY",
  "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/** Looking must neither write the user's index nor run a program of the repository's. */
const QUIET = ["--no-optional-locks", "-c", "core.fsmonitor=false"];

export interface GitOptions {
  cwd: string;
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
  /** These two are for what can be too large to hold in memory. */
  inputFile?: string;
  outputFile?: string;
  /** Exit code 1 is an answer too, as from a merge with conflicts. */
  mayDisagree?: boolean;
  signal?: AbortSignal;
}

interface Outcome {
  /** Set if git could not be started. */
  error?: NodeJS.ErrnoException;
  /** Its exit code, or the signal that ended it. */
  exit: number | string | null;
  stdout: string;
  stderr: string;
}

/** Options that change these settings, each as `key=value`, for one command. */
export const withSettings = (settings: readonly string[]): string[] =>
  settings.flatMap((setting) => ["-c", setting]);

function environmentFor({ env }: GitOptions): NodeJS.ProcessEnv {
  const unset = Object.fromEntries(REPOSITORY_VARIABLES.map((name) => [name, undefined]));
  return { ...process.env, ...unset, LC_ALL: "C", ...env };
}

/** A run starts dozens of these, and execa would double what each costs pi's own process. */
async function runGit(args: string[], options: GitOptions): Promise<Outcome> {
  const { cwd, input = "", inputFile, outputFile, signal } = options;
  const outcome: Outcome = { exit: null, stdout: "", stderr: "" };
  let source: number | undefined;
  let sink: number | undefined;

  try {
    if (inputFile) source = openSync(inputFile, "r");
    if (outputFile) sink = openSync(outputFile, "w", 0o600);
    const child = spawn("git", [...QUIET, ...args], {
      cwd,
      env: environmentFor(options),
      stdio: [source ?? "pipe", sink ?? "pipe", "pipe"],
      signal,
    });
    child.on("error", (error) => {
      outcome.error = error;
      // After an abort, a filter that git started could hold these open.
      child.stdout?.destroy();
      child.stderr?.destroy();
    });
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.setEncoding("latin1").on("data", (text) => {
        outcome[name] += text;
      });
    }
    // A git that ends without reading its input says why by its exit code.
    child.stdin?.on("error", () => {}).end(input, "latin1");
    await new Promise((resolve) => child.once("close", resolve));
    return { ...outcome, exit: child.exitCode ?? child.signalCode };
  } finally {
    for (const file of [source, sink]) if (file !== undefined) closeSync(file);
  }
}

function answerIn(outcome: Outcome, args: string[], options: GitOptions, began: number): string {
  const { error, exit, stdout, stderr } = outcome;
  const { cwd, mayDisagree, signal } = options;
  // Only the subcommand is logged, as other arguments can hold a URL with a password.
  const subcommand = args.find((word) => /^[a-z][a-z-]*$/.test(word));
  debug("git %s in %s: exit %s after %d ms", subcommand, cwd, exit, Date.now() - began);
  signal?.throwIfAborted();

  // A setting can make git warn at every start, so only an error turns the answer into a failure.
  const disagrees = exit === 1 && (stdout !== "" || !/^(error|fatal):/m.test(stderr));
  if (exit === 0 || (mayDisagree && disagrees)) return stdout;

  const cause = error ?? new Error(`git ${subcommand} ended with ${exit}`);
  const missing = existsSync(cwd) ? "git is not installed" : `${cwd} is gone`;
  const complaint = `git failed: ${oneLine(shownName(stderr) || cause.message, 400)}`;
  throw new Failure("ERR_DELEGATE_GIT", error?.code === "ENOENT" ? missing : complaint, { cause });
}

export async function git(args: string[], options: GitOptions): Promise<string> {
  const began = Date.now();
  return answerIn(await runGit(args, options), args, options, began);
}

/** Holds pi up until git has ended, for a short step that nothing may come between. */
export function gitSync(args: string[], options: Pick<GitOptions, "cwd" | "env">): string {
  const began = Date.now();
  const how = { cwd: options.cwd, env: environmentFor(options), encoding: "latin1" } as const;
  const { error, status, signal, stdout, stderr } = spawnSync("git", [...QUIET, ...args], how);
  const outcome = { error, exit: status ?? signal, stdout: stdout ?? "", stderr: stderr ?? "" };
  return answerIn(outcome, args, options, began);
}
