// The files that pi reads as it starts a session. It has no way to list them without loading them.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { type Args, CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { resolveToolPath } from "./tool-paths.ts";

const CONFIG_FILES = [
  "auth.json",
  "models.json",
  "settings.json",
  "mcp.json",
  "SYSTEM.md",
  "APPEND_SYSTEM.md",
];
const CONTEXT_FILES = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];
/** Links between folders can form a circle, so the search for skills has a bound. */
const DEEPEST_SKILL = 6;

function withAncestors(folder: string): string[] {
  const parent = dirname(folder);
  return parent === folder ? [folder] : [folder, ...withAncestors(parent)];
}

function skillFilesAt(path: string, depth = 0): string[] {
  if (path.endsWith(".md")) return [path];
  if (depth > DEEPEST_SKILL || !existsSync(path)) return [];
  if (existsSync(join(path, "SKILL.md"))) return [join(path, "SKILL.md")];
  try {
    return readdirSync(path)
      .filter((name) => !name.startsWith(".") && name !== "node_modules")
      .flatMap((name) => skillFilesAt(join(path, name), depth + 1));
  } catch {
    // It is a plain file, or a folder that pi cannot read either.
    return [];
  }
}

/** The `skills` folder of a configuration folder, and the paths that its settings add. */
function skillPathsOf(configDir: string): string[] {
  const own = join(configDir, "skills");
  try {
    const settings: { skills?: string[] } = JSON.parse(
      readFileSync(join(configDir, "settings.json"), "utf8"),
    );
    return [own, ...(settings.skills ?? []).map((path) => resolveToolPath(configDir, path))];
  } catch {
    // There are no settings, or pi reports what is wrong with them.
    return [own];
  }
}

/** Some of these files may not exist: pi would read them if they did. */
export function sessionFiles(cwd: string, flags: Args): string[] {
  const configDirs = [getAgentDir(), join(cwd, CONFIG_DIR_NAME)];
  const folders = withAncestors(cwd);
  const skillPaths = [
    ...configDirs.flatMap(skillPathsOf),
    ...[homedir(), ...folders].map((folder) => join(folder, ".agents", "skills")),
    ...(flags.skills ?? []),
  ];
  const inEach = (parents: string[], names: string[]): string[] =>
    parents.flatMap((parent) => names.map((name) => join(parent, name)));

  return [
    ...inEach(configDirs, CONFIG_FILES),
    ...inEach([getAgentDir(), ...folders], CONTEXT_FILES),
    // These flags hold a text, or the path of a file with one.
    ...[flags.systemPrompt ?? [], flags.appendSystemPrompt ?? []].flat().filter(existsSync),
    ...skillPaths.flatMap((path) => skillFilesAt(path)),
  ];
}
