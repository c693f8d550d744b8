// Maps from tool to verdict, as opencode and pi-subagents write them. A child has a tool or lacks
// it, so a tool that is allowed only in part, or only after asking, is withheld.

import { isRecord } from "../../text/calls.ts";
import { findName } from "../../text/names.ts";
import type { Meaning } from "./meaning.ts";
import { isAbsentTool, piToolsFor } from "./tools.ts";

type Verdict = "allow" | "deny" | "partly";

const VERDICTS = new Map<string, Verdict>([
  ["allow", "allow"],
  ["true", "allow"],
  ["deny", "deny"],
  ["false", "deny"],
  ["ask", "partly"],
]);

/** Keys that are no tools. */
const OUTSIDE_PROJECT = "external_directory";
const GUARDS = [OUTSIDE_PROJECT, "doom_loop"];

/** Given a map from pattern to verdict, the verdict on the tool as a whole. */
function verdictOf(value: unknown): Verdict | undefined {
  if (!isRecord(value)) return VERDICTS.get(String(value).trim().toLowerCase());
  const verdicts = Object.values(value).map(verdictOf);
  if (verdicts.includes(undefined)) return undefined;
  if (verdicts.every((verdict) => verdict === "allow")) return "allow";
  return "*" in value && verdicts.every((verdict) => verdict === "deny") ? "deny" : "partly";
}

/** opencode 2 has a list of rules in place of the map. */
function asMap(value: unknown): Record<string, unknown> {
  if (isRecord(value)) return value;
  if (!Array.isArray(value) || !value.every(isRecord)) return { "*": value };

  const map = new Map<string, Record<string, unknown>>();
  for (const { action, resource = "*", effect } of value) {
    map.set(String(action), { ...map.get(String(action)), [String(resource)]: effect });
  }
  return Object.fromEntries(map);
}

/** What a tool's own patterns leave open falls to the verdict on all tools. */
function verdictOn(key: string, map: Record<string, unknown>): Verdict | undefined {
  const own = map[key];
  return verdictOf(isRecord(own) && "*" in map ? { "*": map["*"], ...own } : own);
}

function toolsUnder(key: string): string[] {
  const name = key.toLowerCase();
  if (name === "edit") return ["edit", "write"];
  // opencode names an MCP tool `server_tool`.
  const mayBeMcp = /[_*]/.test(name) && !name.startsWith("mcp_") && !isAbsentTool(name);
  return piToolsFor(name) ?? (mayBeMcp ? [name, `mcp__${name.replace("_", "__")}`] : [name]);
}

export function permissionMap(value: unknown): Meaning {
  const map = asMap(value);
  const keys = Object.keys(map);
  const unclear = keys.find((key) => !verdictOf(map[key]));
  if (unclear !== undefined) return { refusal: `must say allow, ask or deny for "${unclear}"` };

  const outside = map[findName(OUTSIDE_PROJECT, keys) ?? ""];
  if (/deny|false/i.test(JSON.stringify(outside ?? "")))
    return { refusal: `denies ${OUTSIDE_PROJECT}, and a child cannot be kept from other folders` };

  const toolKeys = keys.filter((key) => !findName(key, GUARDS));
  const keysWith = (...verdicts: (Verdict | undefined)[]): string[] =>
    toolKeys.filter((key) => verdicts.includes(verdictOn(key, map)));
  const allowed = keysWith("allow").filter((key) => key !== "*");
  const withheld = keysWith("deny", "partly");
  const granted = allowed.flatMap(toolsUnder).filter((name) => !isAbsentTool(name));
  const partly = keysWith("partly").filter((key) => !isAbsentTool(key));
  if (partly.includes("*") && granted.length === 0)
    return { refusal: "wants a question before every tool, which pi cannot ask" };
  if (withheld.includes("*") && partly.length > 0 && granted.length === 0)
    return { refusal: `allows only ${partly.join(", ")}, and only in part, which pi cannot do` };

  return {
    // A verdict on the tool itself wins over one on its group.
    deny: withheld
      .filter((key) => key !== "*")
      .flatMap(toolsUnder)
      .filter((name) => !findName(name, allowed)),
    ...(withheld.includes("*") ? { only: granted } : { grant: granted }),
    unused: keys.some((key) => findName(key, GUARDS) && verdictOf(map[key]) !== "allow"),
    caution:
      partly.length > 0
        ? `allows ${partly.join(", ")} only in part or after asking. pi cannot do that, so it is withheld.`
        : undefined,
  };
}
