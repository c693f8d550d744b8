// Which tools a run gets. Every rule about that is here.

import { isAbsentTool, piToolsFor } from "../config/dialects/tools.ts";
import { names as nameList } from "../config/fields.ts";
import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import type { Host } from "../host/host.ts";
import { type Note, note } from "../protocol/notes.ts";
import { isReadOnly, type Permissions } from "../protocol/permissions.ts";
import {
  DELEGATION_TOOLS,
  FILE_TOOLS,
  isWildcard,
  MEMORY_TOOL,
  matchesTool,
  permitsTool,
  QUESTION_TOOL,
  SUBMIT_TOOL,
  type ToolPolicy,
} from "../protocol/tool-policy.ts";
import { listSome, oneLine } from "../text/format.ts";
import { didYouMean, nearMiss } from "../text/names.ts";
import type { Plan, Surroundings } from "./plan.ts";
import {
  checkReplacements,
  chooseSharing,
  replacingExtensions,
  type Sharing,
  wantedFromParent,
} from "./shared-tools.ts";
import {
  asPiTools,
  CHANGING_TOOLS,
  DEFAULT_TOOLS,
  inPiNames,
  isBuiltIn,
  STANDARD_TOOLS,
} from "./tool-names.ts";

export interface ToolChoice {
  readonly policy: ToolPolicy;
  /** The tools that the child will have, as far as can be told without loading its extensions. */
  readonly expected: readonly string[];
  readonly shared: Sharing;
  readonly notes: readonly Note[];
}

export function mayDelegate(
  role: Role,
  settings: Settings,
  { host, drivers }: Surroundings,
): boolean {
  const hasLevelBelow = host.depth + 1 < settings.maxDepth;
  return hasLevelBelow && role.allowAgents.length > 0 && !drivers.abilities(role).bringsOwnTools;
}

/** What the user ruled out when starting pi. Leaving a tool out of `--tools` does not. */
export function excludedByFlags({ flags, tools }: Host): string[] {
  const removed = (flags.tools ?? []).flatMap((name) =>
    name.startsWith("-") ? name.slice(1) : [],
  );
  const builtIn = flags.noBuiltinTools || flags.noTools ? FILE_TOOLS : [];
  const stillOff = [...removed, ...builtIn].filter((name) => !tools.has(name));
  return [...(flags.excludeTools ?? []), ...stillOff];
}

/** The ceiling for background runs. A role keeps its notes there, and its way to what is listed. */
export function backgroundCeiling(
  { backgroundTools }: Settings,
  { shared }: ToolChoice,
): string[] | undefined {
  if (!backgroundTools) return undefined;
  const listed = asPiTools(backgroundTools, () => true);
  const needsGateway = shared.tools.some(
    ({ name, isDeclared }) => !isDeclared && matchesTool(listed, name),
  );
  return [...listed, MEMORY_TOOL, SUBMIT_TOOL, ...(needsGateway ? shared.gateways : [])];
}

/** What the run is, beyond its role. */
export interface Circumstances {
  permissions: Permissions;
  hasMemory: boolean;
  fork?: boolean;
  /** Its answer must fit a schema. */
  hasShape?: boolean;
}

export function chooseTools(
  role: Role,
  settings: Settings,
  around: Surroundings,
  { permissions, hasMemory, fork, hasShape }: Circumstances,
): ToolChoice {
  const { host, drivers } = around;
  const { bringsOwnTools } = drivers.abilities(role);
  // With extensions, only the child can tell which names exist, and it reports the rest.
  const hasExtensions = role.extensions.length + settings.extensions.length > 0;
  const delegates = mayDelegate(role, settings, around);

  const inParent = [...host.tools.shareable().map(({ name }) => name), ...host.tools.gateways()];
  const isTaken = (name: string): boolean =>
    role.extensions.length > 0 || matchesTool(inParent, name);

  const denied = deniedByUser(role, settings, (name) => matchesTool(inParent, name));
  const barred = isReadOnly(permissions) ? deniedToReaders() : [];
  // Where the parent has powershell in place of bash, what a role says of bash goes for that.
  const usesPowershell =
    !host.tools.has("bash") && host.tools.has("powershell") && !barred.includes("powershell");
  const withParentsShell = (names: string[]): string[] =>
    names.map((name) => (usesPowershell && name === "bash" ? "powershell" : name));
  const deny = [
    ...new Set([...denied, ...withParentsShell(denied)]),
    ...barred,
    ...(delegates ? [] : DELEGATION_TOOLS),
    ...(hasMemory || hasExtensions ? [] : [MEMORY_TOOL]),
    ...(fork || bringsOwnTools ? [QUESTION_TOOL] : []),
  ];

  const shared = chooseSharing(
    bringsOwnTools ? [] : wantedFromParent(role, settings),
    deny,
    permissions.writeScope !== "anywhere",
    host,
  );
  const sharedNames = [...shared.tools.map(({ name }) => name), ...shared.gateways];
  const exists = (pattern: string, others: string[]): boolean =>
    hasExtensions || isBuiltIn(pattern) || others.some((name) => matchesTool([pattern], name));

  const listed = role.tools && withParentsShell(asPiTools(role.tools, isTaken));
  const wanted = [
    ...(listed?.filter((name) => exists(name, sharedNames)) ?? [
      ...withParentsShell(DEFAULT_TOOLS),
      QUESTION_TOOL,
    ]),
    ...sharedNames,
    ...(delegates ? DELEGATION_TOOLS : []),
    ...(hasMemory ? [MEMORY_TOOL] : []),
    ...(hasShape && !fork && !bringsOwnTools ? [SUBMIT_TOOL] : []),
  ];
  const expected = [...new Set(wanted)].filter((name) => !matchesTool(deny, name));

  // These are in the child only because their extension replaces a tool, or they lead to others.
  const alongForTheRide = [
    ...host.tools.addedBy(replacingExtensions(host)),
    ...host.tools.gateways(),
  ];
  const unasked = hasExtensions
    ? []
    : alongForTheRide.filter((name) => !sharedNames.includes(name));
  const policy = {
    allow: listed && expected,
    deny: [...deny, ...unasked],
    only: host.inherited?.tools().only,
  };
  if (settings.parentGates && !bringsOwnTools) checkReplacements(policy, role, host);

  const notes = [
    ...(role.cautions ?? []),
    ...denied.filter((name) => !exists(name, inParent) && !isForeign(name)).map(deniesNothing),
    ...notesOnUnmatched(
      (listed ?? []).filter((name) => !exists(name, inParent)),
      role,
    ),
    ...withheldFromList(shared, listed ?? []),
    ...(delegates || bringsOwnTools ? [] : notesOnDelegation(role, listed ?? [])),
  ].map((text) => note("setup", text));
  const choice = withinParent(
    { role, permissions, tools: { policy, expected, shared, notes } },
    around,
  );
  if (!bringsOwnTools) checkNotEmptyHanded(role, listed ?? [], choice);
  return choice;
}

function isForeign(name: string): boolean {
  return isAbsentTool(name) || piToolsFor(name) !== undefined;
}

function notesOnDelegation({ name, tools = [], allowAgents }: Role, listed: string[]): string[] {
  const typed = tools.find(
    (tool) =>
      piToolsFor(tool)?.includes("subagent") || (tool === "subagent" && allowAgents.length === 0),
  );
  if (!typed || !listed.includes("subagent")) return [];
  return [
    `The tool "${typed}" needs allowAgents and a higher maxDepth, so ${name} runs without it.`,
  ];
}

/** A model without its tools makes up an answer. */
function checkNotEmptyHanded(role: Role, listed: string[], { expected, notes }: ToolChoice): void {
  // Asking the parent does no work, unless it is all that the role is for.
  const needed = listed.filter((name) => name !== QUESTION_TOOL);
  if (needed.length === 0 || expected.some((name) => matchesTool(needed, name))) return;

  const causes = notes
    .slice(0, 3)
    .map(({ text }) =>
      text.replace(/, so .* runs without it\.$/, ".").replace(/^Ran without/, "It lacks"),
    );
  const cause = causes.join(" ") || "They are denied to it.";
  throw new Error(
    `The role ${role.name} cannot run: it would get none of its tools (${listSome(role.tools ?? [], 8)}). ${cause}`,
  );
}

function withheldFromList({ withheld }: Sharing, listed: string[]): string[] {
  const names = withheld.filter((name) => matchesTool(listed, name));
  if (names.length === 0) return [];
  return [
    `Ran without ${listSome(names, 5)}: not marked read-only. Name a tool in full in tools to allow it.`,
  ];
}

/** Claude Code's Bash(rm:*) cannot be expressed here, so it denies the whole tool. */
function wholeTools(item: string): string[] {
  const parts = nameList.safeParse(item).data ?? [];
  // YAML cuts [Bash(rm:*, mv:*)] in two, and the second half names no tool.
  return parts.map((part) => part.replace(/\s*\(.*/s, "")).filter((name) => !name.endsWith(")"));
}

/** Why a name that is none of pi's cannot be passed over, as that would leave a tool with the child. */
function faultInDenial(name: string): string | undefined {
  if (/["'`“”‘’[\]\s]/.test(name))
    return `denyTools lists ${oneLine(name, 80)}, which is no plain name. Write it as [edit, write].`;
  return !isWildcard(name) && nearMiss(name, CHANGING_TOOLS) ? deniesNothing(name) : undefined;
}

function deniedByUser(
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
  if (fault) throw new Error(`The role ${role.name} cannot run: ${fault}`);
  return denied;
}

/** Only bash is put in the sandbox, and only Windows has no other shell. */
function deniedToReaders(): string[] {
  return process.platform === "win32" ? ["edit", "write"] : ["edit", "write", "powershell"];
}

function deniesNothing(name: string): string {
  return `denyTools lists "${name}", which matches no tool${didYouMean(name, STANDARD_TOOLS)}.`;
}

/** Copilot's roles name dozens of editor tools, and each result would carry a line for each. */
function notesOnUnmatched(names: string[], role: Role): string[] {
  if (names.length <= 3) return names.map((name) => hasNoMatch(name, role));
  return [`These tools have no match in pi: ${listSome(names, 20)}.`];
}

function hasNoMatch(name: string, role: Role): string {
  const hint = name.startsWith("mcp__")
    ? " (/mcp shows its servers)"
    : didYouMean(name, STANDARD_TOOLS);
  return `The tool "${name}" has no match in pi${hint}, so ${role.name} runs without it.`;
}

/** Takes away the changing tools that the parent has switched off by now, and those that its flags rule out. */
export function withinParent(
  { role, permissions, tools }: Pick<Plan, "role" | "permissions" | "tools">,
  { host, drivers }: Surroundings,
): ToolChoice {
  const off = [...CHANGING_TOOLS.filter((name) => !host.tools.has(name)), ...excludedByFlags(host)];

  const beyondParent = assumedTools(permissions).filter((name) => off.includes(name));
  if (drivers.abilities(role).bringsOwnTools && beyondParent.length > 0) {
    const cause = `the parent has switched off ${beyondParent.join(", ")}`;
    throw new Error(
      `${role.name} cannot run now: ${cause}, and an outside agent brings its own tools.`,
    );
  }

  const withheld = [...new Set([...off, ...tools.expected])].filter(
    (name) =>
      matchesTool(off, name) &&
      matchesTool(tools.expected, name) &&
      permitsTool(tools.policy, name),
  );
  const text = `Ran without ${withheld.join(", ")}: switched off in the parent.`;
  return {
    ...tools,
    policy: { ...tools.policy, deny: [...tools.policy.deny, ...off] },
    expected: tools.expected.filter((name) => !withheld.includes(name)),
    notes: withheld.length > 0 ? [...tools.notes, note("setup", text)] : tools.notes,
  };
}

/** What a child that brings its own tools must be taken to have, whatever its role lists. */
export function assumedTools(permissions: Permissions): string[] {
  return isReadOnly(permissions) ? ["bash"] : ["bash", "edit", "write"];
}
