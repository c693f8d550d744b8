// Which tools a child may use. The parent decides it, and the child enforces it.

export const MEMORY_TOOL = "remember";
export const QUESTION_TOOL = "ask_parent";
export const SUBMIT_TOOL = "submit";
/** pi-delegate's own tools. They exist only in a child, and no hook sees their calls. */
export const BRIDGE_TOOLS = [MEMORY_TOOL, QUESTION_TOOL, SUBMIT_TOOL];
export const DELEGATION_TOOLS = ["subagent", "subagents"];
export const SHELLS = ["bash", "powershell"];
/** pi's tools that take a `path`. */
export const FILE_TOOLS = ["read", "edit", "write", "grep", "find", "ls"];

/** Names may hold `*`. */
export interface ToolPolicy {
  /** Absent: the tools that pi turns on by default. */
  readonly allow?: readonly string[];
  readonly deny: readonly string[];
  /** A ceiling on top of `allow`, for background runs. */
  readonly only?: readonly string[];
}

/** pi turns the `-` or `.` in the name of an MCP server or tool into `_`. */
const toolKey = (name: string): string => name.toLowerCase().replace(/[^\w*]/g, "_");

/** `mcp__docs`, without a tool, stands for all tools of that server. */
function expand(pattern: string): string {
  const key = toolKey(pattern);
  return /^mcp__(?!.*__)[^*]+$/.test(key) ? `${key}__*` : key;
}

export const isWildcard = (pattern: string): boolean => expand(pattern).includes("*");

export function matchesTool(patterns: readonly string[], name: string): boolean {
  const key = toolKey(name);
  return patterns.some((pattern) => {
    if (toolKey(pattern) === key) return true;
    return (
      isWildcard(pattern) && new RegExp(`^${expand(pattern).replace(/\*+/g, ".*")}$`).test(key)
    );
  });
}

/** Whether a pattern could match a tool of this namespace, such as `mcp__docs`. */
export function reachesNamespace(patterns: readonly string[], namespace: string): boolean {
  const prefix = `${toolKey(namespace)}__`;
  return patterns.some((pattern) => {
    const [start = ""] = expand(pattern).split("*");
    return start.startsWith(prefix) || (isWildcard(pattern) && prefix.startsWith(start));
  });
}

export function permitsTool(
  { allow = ["*"], deny, only = ["*"] }: ToolPolicy,
  name: string,
): boolean {
  return matchesTool(allow, name) && matchesTool(only, name) && !matchesTool(deny, name);
}

/** Which files a call can change: none, those that it names, or any. */
export type Reach = "none" | "named" | "any";

export function reachOf(tool: string): Reach {
  if (tool === "edit" || tool === "write") return "named";
  // The calls that a gateway makes have events of their own.
  const harmless = [...FILE_TOOLS, ...BRIDGE_TOOLS, "codemode", "tool_search"];
  return harmless.includes(tool) ? "none" : "any";
}
