// The command that boots a pi child, and what that child reads as it boots.

import { existsSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  type Args,
  CONFIG_DIR_NAME,
  getAgentDir,
  getPackageDir,
} from "@earendil-works/pi-coding-agent";
import { fileStamp } from "../../config/files.ts";
import { SERVE_COMMAND } from "../../protocol/requests.ts";
import { SOURCE } from "../../update/source.ts";
import type { Boot } from "../driver.ts";

const PI_FILES = [
  "auth.json",
  "models.json",
  "settings.json",
  "mcp.json",
  "SYSTEM.md",
  "APPEND_SYSTEM.md",
];
const CONTEXT_FILES = ["AGENTS.md", "CLAUDE.md"];

const HEAP_TUNING = [
  // V8 would let the heap for young objects grow to many times this in a child that is used again.
  "--max-semi-space-size=1",
  // Each thread that optimises code holds on to memory of its own, about 6 MB in all.
  "--no-concurrent-recompilation",
];

/** Not argv[1]: when pi is embedded, that is the host program. */
function piProgram(): string[] {
  if (process.versions.bun && /\$bunfs|~BUN/.test(process.argv[1] ?? "")) return [process.execPath];
  const manifest: { bin: { pi: string } } = JSON.parse(
    readFileSync(join(getPackageDir(), "package.json"), "utf8"),
  );
  const tuning = process.versions.bun ? [] : HEAP_TUNING;
  return [process.execPath, ...tuning, join(getPackageDir(), manifest.bin.pi)];
}

/** The parent's flags that shape a child too. `--offline` travels in the environment. */
function handedDown(flags: Args): string[] {
  // pi takes a value for a path if it exists, and a child may start in another folder.
  const each = (flag: string, values: string[] = []): string[] =>
    values.flatMap((value) => [flag, existsSync(value) ? resolve(value) : value]);
  return [
    ...(flags.noSkills ? ["--no-skills"] : []),
    ...(flags.noContextFiles ? ["--no-context-files"] : []),
    ...(flags.noMcp ? ["--no-mcp"] : []),
    ...each("--skill", flags.skills),
    ...each("--system-prompt", flags.systemPrompt ? [flags.systemPrompt] : []),
    ...each("--append-system-prompt", flags.appendSystemPrompt),
  ];
}

export function bootCommand(
  { trusted, extensions, flags, excludedTools, delegates, sessionId }: Boot,
  parentFlags: Args,
): string[] {
  // Ours comes last: it has the last word on prompt and tools, and gates see commands unwrapped.
  const loaded = [...extensions, SOURCE.pathOf(delegates ? "nested.ts" : "child/bridge.ts")];
  return [
    ...piProgram(),
    ...[
      "--mode",
      "json",
      "--no-session",
      "--no-extensions",
      "--no-prompt-templates",
      "--no-themes",
    ],
    ...handedDown(parentFlags),
    ...(excludedTools.length > 0 ? ["--exclude-tools", excludedTools.join(",")] : []),
    ...(sessionId ? ["--session-id", sessionId] : []),
    // Before another flag, or pi would take the next word for the last one's value.
    ...Object.entries(flags).map(([name, value]) =>
      value === true ? `--${name}` : `--${name}=${value}`,
    ),
    trusted ? "--approve" : "--no-approve",
    ...loaded.flatMap((extension) => ["-e", extension]),
    `/${SERVE_COMMAND}`,
  ];
}

/** Equal for two moments exactly when a child booted at either would be the same. */
export function bootFingerprint(boot: Boot): string {
  const files = [
    ...[...PI_FILES, ...CONTEXT_FILES].map((name) => join(getAgentDir(), name)),
    ...PI_FILES.map((name) => join(boot.cwd, CONFIG_DIR_NAME, name)),
    ...CONTEXT_FILES.map((name) => join(boot.cwd, name)),
    ...boot.extensions,
  ];
  return JSON.stringify([
    boot,
    process.env,
    files.map(fileStamp),
    statSync(boot.cwd, { throwIfNoEntry: false })?.ino,
  ]);
}
