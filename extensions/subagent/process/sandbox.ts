import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { isWithin, repositoryAbove } from "../config/paths.ts";
import { formatDuration, oneLine } from "../text/format.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { system, systemProgram } from "./system.ts";

/** In a worktree or a submodule, `.git` is a file that says where the history is. */
function historyOf(root: string): string {
  const follow = (from: string, name: string): string => {
    const pointer = join(from, name);
    if (!statSync(pointer, { throwIfNoEntry: false })?.isFile()) return from;
    const target = resolve(from, readFileSync(pointer, "utf8").replace("gitdir:", "").trim());
    return existsSync(target) ? realpathSync.native(target) : from;
  };
  return follow(follow(root, ".git"), "commondir");
}

/** The repositories that hold the folders, with their history, or else the folders. */
function projectRoots(folders: readonly string[]): string[] {
  const all = folders.flatMap((folder) => {
    const real = realpathSync.native(folder);
    const root = repositoryAbove(real);
    return root ? [root, historyOf(root)] : [real];
  });
  return [...new Set(all)].filter(
    (root) => !all.some((other) => other !== root && isWithin(other, root)),
  );
}

/** An overlay does not show what is mounted below its folder. */
function holdsMounts(folder: string): boolean {
  const mounts = readFileSync("/proc/self/mountinfo", "utf8").split("\n");
  const unescaped = (path = ""): string =>
    path.replace(/\\(\d{3})/g, (_all, code) => String.fromCharCode(Number.parseInt(code, 8)));
  return mounts.some((line) => unescaped(line.split(" ")[4]).startsWith(`${folder}/`));
}

interface PrefixOptions {
  /** A folder that stays writable, even if it lies inside one of the projects. */
  writable?: string;
}

/** The words to put before a program so that it cannot write to the projects that hold these folders. */
export function sandboxPrefix(
  folders: readonly string[],
  { writable }: PrefixOptions = {},
): string[] {
  const roots = projectRoots(folders);
  const exceptions = writable ? [realpathSync.native(writable)] : [];
  if (system().sandbox !== "sandbox-exec") {
    return [
      ...bubblewrap(),
      ...roots.flatMap((root) => ["--ro-bind", root, root]),
      ...exceptions.flatMap((folder) => ["--bind", folder, folder]),
      "--",
    ];
  }

  // Of the rules that match a path, the last one decides.
  const paths = [...roots, ...exceptions];
  const rules = paths.map((_path, index) => {
    const verdict = index < roots.length ? "deny" : "allow";
    return `(${verdict} file-write* (subpath (param "ROOT${index}")))`;
  });
  const parameters = paths.flatMap((path, index) => ["-D", `ROOT${index}=${path}`]);
  const profile = `(version 1)(allow default)${rules.join("")}`;
  return [systemProgram("/usr/bin/sandbox-exec"), ...parameters, "-p", profile];
}

const APPARMOR_REMEDY =
  " If AppArmor forbids it, as on Ubuntu 24.04, give bwrap a profile that allows userns";

/** Resolves to why a program cannot be run behind this prefix, if it cannot. */
async function probe(
  [program = "", ...args]: string[],
  timeout: number,
  onTimeout: () => void,
): Promise<string | undefined> {
  const options = { reject: false, stdin: "ignore", timeout } as const;
  const { failed, timedOut, code, stderr } = await execa(
    program,
    [...args, "/bin/sh", "-c", ":"],
    options,
  );
  if (!failed) return undefined;
  if (timedOut) {
    onTimeout();
    return `${program} did not start within ${formatDuration(timeout)}`;
  }
  if (code === "ENOENT") return `${program === "bwrap" ? "bubblewrap" : program} is not installed`;

  const remedy = /uid map|RTM_NEWADDR|permission denied/i.test(stderr) ? `.${APPARMOR_REMEDY}` : "";
  return `${program} does not work here: ${oneLine(stderr)}${remedy}`;
}

/** Being installed is not enough, as containers often forbid a sandbox. So each use is tried once. */
export class Sandbox {
  private readonly probes = new Map<string, Promise<string | undefined>>();

  constructor(private readonly probeMs: number) {}

  /** Why there is none, if so. */
  async problem(): Promise<string | undefined> {
    const { name, sandbox } = system();
    if (!sandbox) return `there is none for ${name}`;
    return this.tried(
      sandbox === "bubblewrap" ? [...bubblewrap(), "--"] : sandboxPrefix([import.meta.dirname]),
    );
  }

  /** Why one folder cannot be shown at the path of another, if so. */
  async bindProblem(): Promise<string | undefined> {
    const { name, sandbox } = system();
    return sandbox === "bubblewrap" ? this.problem() : `there is no bubblewrap for ${name}`;
  }

  /** Like `sandboxPrefix`, but writes succeed and are thrown away. Undefined where that cannot be had. */
  async throwawayPrefix(folders: readonly string[]): Promise<string[] | undefined> {
    const roots = projectRoots(folders);
    if (system().sandbox !== "bubblewrap" || roots.some(holdsMounts)) return undefined;

    const prefix = [
      ...bubblewrap(),
      ...roots.flatMap((root) => ["--overlay-src", root, "--tmp-overlay", root]),
      "--",
    ];
    return (await this.tried(prefix)) ? undefined : prefix;
  }

  private tried(prefix: string[]): Promise<string | undefined> {
    const key = JSON.stringify(prefix);
    // A busy machine says nothing about the next run.
    const result =
      this.probes.get(key) ?? probe(prefix, this.probeMs, () => this.probes.delete(key));
    this.probes.set(key, result);
    return result;
  }
}
