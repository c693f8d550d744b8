// Runs git. A file's name need not be UTF-8, so names pass as raw strings: one character a byte.

import { existsSync } from "node:fs";
import { execa } from "execa";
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

export async function git(
  args: string[],
  { cwd, env, input = "", mayDisagree, signal }: GitOptions,
): Promise<string> {
  const unset = Object.fromEntries(REPOSITORY_VARIABLES.map((name) => [name, undefined]));
  // Looking must neither write the user's index nor run a program of the repository's.
  const quiet = ["--no-optional-locks", "-c", "core.fsmonitor=false"];
  const result = await execa("git", [...quiet, ...args], {
    cwd,
    env: { ...unset, LC_ALL: "C", ...env },
    input: typeof input === "string" ? Buffer.from(input, "latin1") : input,
    encoding: "latin1",
    stripFinalNewline: false,
    maxBuffer: Number.POSITIVE_INFINITY,
    cancelSignal: signal,
    reject: false,
  });
  // Only the subcommand is logged, as other arguments can hold a URL with a password.
  const subcommand = args.find((word) => /^[a-z][a-z-]*$/.test(word));
  const ms = Math.round(result.durationMs);
  debug("git %s in %s: exit %s after %d ms", subcommand, cwd, result.exitCode, ms);

  signal?.throwIfAborted();
  const { stdout, stderr, exitCode, code, shortMessage } = result;
  // A setting can make git warn at every start, so only an error turns the answer into a failure.
  const disagrees = exitCode === 1 && (stdout !== "" || !/^(error|fatal):/m.test(stderr));
  if (exitCode === 0 || (mayDisagree && disagrees)) return stdout;

  const missing = existsSync(cwd) ? "git is not installed" : `${cwd} is gone`;
  const complaint = `git failed: ${oneLine(shownName(stderr) || (shortMessage ?? ""), 400)}`;
  throw new Failure("ERR_DELEGATE_GIT", code === "ENOENT" ? missing : complaint, { cause: result });
}
