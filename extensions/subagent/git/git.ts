// Runs git. A file's name need not be UTF-8, so names pass as raw strings: one character a byte.

import { type ExecFileException, execFile } from "node:child_process";
import { existsSync } from "node:fs";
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

export interface GitOptions {
  cwd: string;
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
  /** Exit code 1 is an answer too, as from a merge with conflicts. */
  mayDisagree?: boolean;
  signal?: AbortSignal;
}

interface Outcome {
  error: ExecFileException | null;
  stdout: string;
  stderr: string;
}

/** A run starts dozens of these, and execa would double what each costs pi's own process. */
async function runGit(
  args: string[],
  { cwd, env, input = "", signal }: GitOptions,
): Promise<Outcome> {
  const unset = Object.fromEntries(REPOSITORY_VARIABLES.map((name) => [name, undefined]));
  const options = {
    cwd,
    env: { ...process.env, ...unset, LC_ALL: "C", ...env },
    encoding: "latin1",
    maxBuffer: Number.POSITIVE_INFINITY,
    signal,
  } as const;
  const outcome = Promise.withResolvers<Outcome>();
  const child = execFile("git", args, options, (error, stdout, stderr) =>
    outcome.resolve({ error, stdout, stderr }),
  );
  // A git that ends without reading its input says why by its exit code.
  child.stdin?.on("error", () => {}).end(input, "latin1");
  // After an abort the outcome comes at once, while git may still be writing.
  await new Promise((resolve) => child.once("close", resolve));
  return outcome.promise;
}

export async function git(args: string[], options: GitOptions): Promise<string> {
  const { cwd, mayDisagree, signal } = options;
  // Looking must neither write the user's index nor run a program of the repository's.
  const quiet = ["--no-optional-locks", "-c", "core.fsmonitor=false"];
  const began = Date.now();
  const { error, stdout, stderr } = await runGit([...quiet, ...args], options);
  // Only the subcommand is logged, as other arguments can hold a URL with a password.
  const subcommand = args.find((word) => /^[a-z][a-z-]*$/.test(word));
  const exit = error ? (error.code ?? error.signal) : 0;
  debug("git %s in %s: exit %s after %d ms", subcommand, cwd, exit, Date.now() - began);
  signal?.throwIfAborted();

  // A setting can make git warn at every start, so only an error turns the answer into a failure.
  const disagrees = error?.code === 1 && (stdout !== "" || !/^(error|fatal):/m.test(stderr));
  if (!error || (mayDisagree && disagrees)) return stdout;

  const missing = existsSync(cwd) ? "git is not installed" : `${cwd} is gone`;
  const complaint = `git failed: ${oneLine(shownName(stderr) || error.message, 400)}`;
  const message = error.code === "ENOENT" ? missing : complaint;
  throw new Failure("ERR_DELEGATE_GIT", message, { cause: error });
}
