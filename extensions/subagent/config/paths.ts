import { createHash } from "node:crypto";
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

export const PACKAGE_DIR = resolve(import.meta.dirname, "../../..");
export const BUILT_IN_ROLES = join(PACKAGE_DIR, "agents", "agents.yaml");
export const MANUAL = join(PACKAGE_DIR, "docs", "README.md");

export function configDir(): string {
  return join(dirname(resolve(getAgentDir())), "piex-dev", "subagent");
}

export function hasRoleFiles(folder: string): boolean {
  return ["agents", "agents.yaml", "agents.yml"].some((name) => existsSync(join(folder, name)));
}

export function allRunsDir(): string {
  return join(configDir(), "runs");
}

export function sessionRunsDir(sessionId: string): string {
  return join(allRunsDir(), encodeURIComponent(sessionId));
}

/** Holds a marker for each run whose result is still owed: all that start-up has to look at. */
export function owedDir(runsDir: string): string {
  return join(runsDir, "owed");
}

/** The jobs of all projects, in a folder for each. */
export function allJobsDir(): string {
  return join(configDir(), "jobs");
}

export function projectJobsDir(project: string): string {
  const path = existsSync(project) ? realpathSync(project) : project;
  return join(allJobsDir(), createHash("sha256").update(path).digest("hex").slice(0, 12));
}

/** Holds a marker for each job that is running, paused or cut off. */
export function unfinishedDir(jobsDir: string): string {
  return join(jobsDir, "unfinished");
}

/** Resolves a path as a user types it, `~` included. */
export function resolveTyped(base: string, path: string): string {
  return resolve(base, /^~($|[\\/])/.test(path) ? join(homedir(), path.slice(1)) : path);
}

export function isWithin(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return steps !== ".." && !steps.startsWith(`..${sep}`) && !isAbsolute(steps);
}

export function withTilde(path: string): string {
  return isWithin(homedir(), path) ? join("~", relative(homedir(), path)) : path;
}

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** What runs changed, in a folder for each state. */
export function changesDir(): string {
  return join(configDir(), "changes");
}

/** Checkouts, in a folder for each pi that has some. Its name starts with that pi's process id. */
export function workspacesDir(): string {
  return join(configDir(), "workspaces");
}

/** pi's folder and ours, where they lie inside this one. */
export function ownFoldersIn(root: string): string[] {
  const folders = [getAgentDir(), configDir()]
    .filter(existsSync)
    .map((folder) => realpathSync(folder));
  return folders.filter((folder) => isWithin(root, folder));
}

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

/** The nearest folder that has a `.git`, found without running git. */
export function repositoryAbove(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return folder === dirname(folder) ? undefined : repositoryAbove(dirname(folder));
}
