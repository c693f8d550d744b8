// Tool names as people write them.
import { isAbsentTool, piToolsFor } from "../config/dialects/tools.ts";
import { BRIDGE_TOOLS, DELEGATION_TOOLS, matchesTool, SHELLS } from "../protocol/tool-policy.ts";
import { findName } from "../text/names.ts";

export const STANDARD_TOOLS = ["read", "bash", "edit", "write", "grep", "find", "ls"];
/** What pi turns on when nothing says otherwise. */
export const DEFAULT_TOOLS = ["read", "bash", "edit", "write"];
/** The tools that can change things. A child gets one only if its parent has it. */
export const CHANGING_TOOLS = [...SHELLS, "edit", "write"];

const KNOWN_TOOLS = [...STANDARD_TOOLS, "powershell", ...BRIDGE_TOOLS, ...DELEGATION_TOOLS];
/** These mean pi's tools even where an extension has one of the name. */
const ALWAYS_TRANSLATED = ["Glob", "MultiEdit"];

function ownNames(name: string): string[] | undefined {
  if (/^(\*|all)$/i.test(name)) return STANDARD_TOOLS;
  if (findName(name, ALWAYS_TRANSLATED)) return piToolsFor(name);
  const known = findName(name, KNOWN_TOOLS);
  return known ? [known] : undefined;
}

/** `isTaken`: an extension has a tool of this name, so it is not another agent's word for ours. */
export function asPiTools(names: readonly string[], isTaken: (name: string) => boolean): string[] {
  const translated = names.flatMap(
    (name) =>
      ownNames(name) ??
      (/^[\w-]+$/.test(name) && isTaken(name) ? name : (piToolsFor(name) ?? name)),
  );
  return [...new Set(translated)];
}

/** All that these names may mean, where it is not known what extensions a child will have. */
export function inPiNames(names: readonly string[], isTaken = (_name: string) => false): string[] {
  return [...new Set([...asPiTools(names, isTaken), ...asPiTools(names, () => true)])];
}

/** Whether this matches a tool that a child has without loading any extension. */
export function isBuiltIn(pattern: string): boolean {
  return KNOWN_TOOLS.some((name) => matchesTool([pattern], name));
}

/** Whether this is another agent's name for a tool. */
export function isForeign(name: string): boolean {
  return isAbsentTool(name) || piToolsFor(name) !== undefined;
}
