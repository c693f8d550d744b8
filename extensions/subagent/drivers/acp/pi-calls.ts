// What an outside agent asks to do, as the calls of pi's tools that would do the same.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Diff, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Detour } from "../../protocol/child-config.ts";
import { inProject } from "../../protocol/detours.ts";
import { isRecord } from "../../text/calls.ts";
import { commandLine } from "../../text/shell.ts";

export interface PiCall {
  name: string;
  input: Record<string, unknown>;
}

export interface AgentLocation {
  cwd: string;
  isRemote: boolean;
  detours: Detour[];
}

const PATH_FIELDS = ["path", "file_path", "filePath", "filepath"];

/** Gemini gives the command only as the title. */
function commandOf({ rawInput, title }: ToolCallUpdate): string {
  const command = isRecord(rawInput) ? rawInput.command : undefined;
  if (Array.isArray(command)) return commandLine(command.map(String));
  return typeof command === "string" ? command : (title ?? "");
}

function namedPaths({ locations, rawInput }: ToolCallUpdate): string[] {
  if (locations?.length) return locations.map(({ path }) => path);
  const fields = isRecord(rawInput) ? rawInput : {};
  return PATH_FIELDS.map((key) => fields[key]).filter((path) => typeof path === "string");
}

const write = (path: string, content = ""): PiCall => ({ name: "write", input: { path, content } });
const edit = (path: string, ...edits: object[]): PiCall => ({
  name: "edit",
  input: { path, edits },
});
const read = (path: string): PiCall => ({ name: "read", input: { path } });

/** ACP calls it an edit also when a file is created, replaced or deleted. */
function changeOf({ path, oldText, newText, _meta }: Diff): PiCall {
  const isEdit = oldText && _meta?.kind !== "delete";
  return isEdit ? edit(path, { oldText, newText }) : write(path, newText);
}

export function asPiCalls(
  call: ToolCallUpdate,
  { cwd, isRemote, detours }: AgentLocation,
): PiCall[] {
  const diffs = (call.content ?? [])
    .filter((part) => part.type === "diff")
    .map((diff) => ({ ...diff, path: resolve(cwd, diff.path) }));
  const paths = namedPaths(call).map((path) => resolve(cwd, path));
  const pathsOrFolder = paths.length > 0 ? paths : [cwd];

  function changes(): PiCall[] {
    // A call that could be an edit or a write has to be allowed as both.
    if (diffs.length + paths.length === 0) return [edit(cwd), write(cwd)];
    const withoutDiff = paths.filter((path) => !diffs.some((diff) => diff.path === path));
    const inferred = withoutDiff.flatMap((path) => {
      if (isRemote) return [edit(path), write(path)];
      return existsSync(path) ? edit(path) : write(path);
    });
    return [...diffs.map(changeOf), ...inferred];
  }

  /** Gates know the project's paths, and not those of a checkout. */
  function forGates({ name, input }: PiCall): PiCall {
    return { name, input: { ...input, path: inProject(String(input.path), detours) } };
  }

  switch (call.kind) {
    case "execute":
      return [{ name: "bash", input: { command: commandOf(call) } }];
    case "read":
      return pathsOrFolder.map(read).map(forGates);
    case "search":
      return paths.map(read).map(forGates);
    case "edit":
      return changes().map(forGates);
    case "delete":
    case "move":
      return pathsOrFolder.map((path) => forGates(write(path)));
    default:
      return [];
  }
}
