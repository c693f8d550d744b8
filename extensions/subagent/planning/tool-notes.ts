// What a result says about the tools that a run asked for and did not get.

import { piToolsFor } from "../config/dialects/tools.ts";
import type { Role } from "../config/role.ts";
import { type Note, note } from "../protocol/notes.ts";
import { listSome } from "../text/format.ts";
import { didYouMean } from "../text/names.ts";
import { STANDARD_TOOLS } from "./tool-names.ts";

export interface ToolNote extends Note {
  /** The same fact as a refusal words it, when the run is left with no tool and does not start. */
  readonly cause: string;
}

export function toolNote(text: string, cause = text): ToolNote {
  return { ...note("setup", text), cause };
}

function runsWithout(role: Role, reason: string): ToolNote {
  return toolNote(`${reason}, so ${role.name} runs without it.`, `${reason}.`);
}

function withheld(tools: string, reason: string): ToolNote {
  return toolNote(`Ran without ${tools}: ${reason}.`, `It lacks ${tools}: ${reason}.`);
}

export function deniesNothing(name: string): ToolNote {
  const hint = didYouMean(name, STANDARD_TOOLS);
  return toolNote(`denyTools lists "${name}", which matches no tool${hint}.`);
}

export function notesOnUnmatched(names: string[], role: Role): ToolNote[] {
  // Copilot's roles name dozens of editor tools, and each result would carry a line for each.
  if (names.length > 3)
    return [toolNote(`These tools have no match in pi: ${listSome(names, 20)}.`)];

  return names.map((name) => {
    const hint = name.startsWith("mcp__")
      ? " (/mcp shows its servers)"
      : didYouMean(name, STANDARD_TOOLS);
    return runsWithout(role, `The tool "${name}" has no match in pi${hint}`);
  });
}

/** For a role that may not delegate. `listed` are its tools in pi's names. */
export function notesOnDelegation(role: Role, listed: string[]): ToolNote[] {
  const { tools = [], allowAgents } = role;
  const typed = tools.find(
    (tool) =>
      piToolsFor(tool)?.includes("subagent") || (tool === "subagent" && allowAgents.length === 0),
  );
  if (!typed || !listed.includes("subagent")) return [];
  return [runsWithout(role, `The tool "${typed}" needs allowAgents and a higher maxDepth`)];
}

export function notesOnUnsafe(names: string[]): ToolNote[] {
  const reason = "not marked read-only. Name a tool in full in tools to allow it";
  return names.length > 0 ? [withheld(listSome(names, 5), reason)] : [];
}

export function notesOnSwitchedOff(names: string[]): ToolNote[] {
  return names.length > 0 ? [withheld(names.join(", "), "switched off in the parent")] : [];
}
