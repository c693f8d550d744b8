// The command that boots a pi child, and the fingerprint that says whether one is still current.

import { existsSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Args, getPackageDir } from "@earendil-works/pi-coding-agent";
import { fileStamp } from "../../config/files.ts";
import { sessionFiles } from "../../pi-internals/session-files.ts";
import { SERVE_COMMAND } from "../../protocol/requests.ts";
import { SOURCE } from "../../update/source.ts";
import type { Boot } from "../driver.ts";

const HEAP_TUNING = [
  // V8 would let the heap for young objects grow to many times this in a child that is used again.
  "--max-semi-space-size=1",
  // Each thread that optimises code holds on to memory of its own.
  "--no-concurrent-recompilation",
];

/** The program comes from pi's package, because argv[1] is the host program when pi is embedded. */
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
    // Another flag has to follow these, or pi would take the next word for the last one's value.
    ...Object.entries(flags).map(([name, value]) =>
      value === true ? `--${name}` : `--${name}=${value}`,
    ),
    trusted ? "--approve" : "--no-approve",
    ...loaded.flatMap((extension) => ["-e", extension]),
    `/${SERVE_COMMAND}`,
  ];
}

/** Two children with the same fingerprint were started alike and have read the same files. */
export function bootFingerprint(boot: Boot, parentFlags: Args): string {
  const stamps = [...sessionFiles(boot.cwd, parentFlags), ...boot.extensions].flatMap((file) => {
    const stamp = fileStamp(file);
    return stamp ? [file, stamp] : [];
  });
  const folder = statSync(boot.cwd, { throwIfNoEntry: false })?.ino;
  return JSON.stringify([boot, process.env, stamps, folder]);
}
