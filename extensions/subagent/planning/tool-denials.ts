// The tools that a run is denied: by its role, by the settings, by pi's flags, or as read-only.

import { names as nameList } from "../config/fields.ts";
import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import type { Host } from "../host/host.ts";
import { system } from "../process/system.ts";
import { FILE_TOOLS, isWildcard } from "../protocol/tool-policy.ts";
import { oneLine } from "../text/format.ts";
import { nearMiss } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { CHANGING_TOOLS, inPiNames, isBuiltIn, isForeign } from "./tool-names.ts";
import { deniesNothing } from "./tool-notes.ts";

/** The tools that the user ruled out when starting pi. One that `--tools` merely omits is not among them. */
export function excludedByFlags({ flags, tools }: Host): string[] {
  const removed = (flags.tools ?? []).flatMap((name) =>
    name.startsWith("-") ? name.slice(1) : [],
  );
  const builtIn = flags.noBuiltinTools || flags.noTools ? FILE_TOOLS : [];
  const stillOff = [...removed, ...builtIn].filter((name) => !tools.has(name));
  return [...(flags.excludeTools ?? []), ...stillOff];
}

/** Claude Code's Bash(rm:*) cannot be expressed here, so it denies the whole tool. */
function wholeTools(item: string): string[] {
  const parts = nameList.safeParse(item).data ?? [];
  // YAML cuts [Bash(rm:*, mv:*)] in two, and the second half names no tool.
  return parts.map((part) => part.replace(/\s*\(.*/s, "")).filter((name) => !name.endsWith(")"));
}

/** What is wrong with an unknown name, if it looks like a typo. Ignoring it would leave the tool allowed. */
function faultInDenial(name: string): string | undefined {
  if (/["'`“”‘’[\]\s]/.test(name))
    return `denyTools lists ${oneLine(name, 80)}, which is no plain name. Write it as [edit, write].`;
  return !isWildcard(name) && nearMiss(name, CHANGING_TOOLS) ? deniesNothing(name).text : undefined;
}

export function deniedByUser(
  role: Role,
  settings: Settings,
  isTaken: (name: string) => boolean,
): string[] {
  const typed = [...role.denyTools, ...settings.denyTools].flatMap(wholeTools);
  const denied = typed.includes("*") ? ["*"] : inPiNames(typed, isTaken);

  const fault = denied
    .filter((name) => !isBuiltIn(name) && !isForeign(name) && !isTaken(name))
    .map(faultInDenial)
    .find(Boolean);
  if (fault) throw new Refusal(`The role ${role.name} cannot run: ${fault}`);
  return denied;
}

/** Only bash runs in the sandbox, so powershell is denied too, except on Windows, which has no other shell. */
export function deniedToReaders(): string[] {
  return system().isUnix ? ["edit", "write", "powershell"] : ["edit", "write"];
}
