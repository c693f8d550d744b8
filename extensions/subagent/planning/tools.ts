// Which tools a run gets.

import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import { isReadOnly, type Permissions } from "../protocol/permissions.ts";
import {
  DELEGATION_TOOLS,
  MEMORY_TOOL,
  matchesTool,
  permitsTool,
  QUESTION_TOOL,
  SUBMIT_TOOL,
  type ToolPolicy,
} from "../protocol/tool-policy.ts";
import { listSome } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import type { Plan, PlanningContext } from "./plan.ts";
import {
  checkReplacements,
  chooseSharing,
  replacingExtensions,
  type Sharing,
  wantedFromParent,
} from "./shared-tools.ts";
import { deniedByUser, deniedToReaders, excludedByFlags } from "./tool-denials.ts";
import { asPiTools, CHANGING_TOOLS, DEFAULT_TOOLS, isBuiltIn, isForeign } from "./tool-names.ts";
import {
  deniesNothing,
  notesOnDelegation,
  notesOnSwitchedOff,
  notesOnUnmatched,
  notesOnUnsafe,
  type ToolNote,
  toolNote,
} from "./tool-notes.ts";

export interface ToolChoice {
  readonly policy: ToolPolicy;
  /** The tools that the child will have, as far as can be told without loading its extensions. */
  readonly expected: readonly string[];
  readonly shared: Sharing;
  readonly notes: readonly ToolNote[];
}

export function mayDelegate(
  role: Role,
  settings: Settings,
  { host, drivers }: PlanningContext,
): boolean {
  const hasLevelBelow = host.depth + 1 < settings.maxDepth;
  return hasLevelBelow && role.allowAgents.length > 0 && !drivers.abilities(role).bringsOwnTools;
}

/** The only tools that a background run may use: those in the setting, and those needed to reach them, to remember and to answer. */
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

/** What decides a run's tools, besides its role and the settings. */
interface ToolOptions {
  permissions: Permissions;
  hasMemory: boolean;
  fork?: boolean;
  /** Its answer must fit a schema. */
  hasShape?: boolean;
}

export function chooseTools(
  role: Role,
  settings: Settings,
  context: PlanningContext,
  { permissions, hasMemory, fork, hasShape }: ToolOptions,
): ToolChoice {
  const { host, drivers } = context;
  const { bringsOwnTools } = drivers.abilities(role);
  // With extensions, only the child can tell which names exist, and it reports the rest.
  const hasExtensions = role.extensions.length + settings.extensions.length > 0;
  const delegates = mayDelegate(role, settings, context);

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
  const incidental = [...host.tools.addedBy(replacingExtensions(host)), ...host.tools.gateways()];
  const unasked = hasExtensions ? [] : incidental.filter((name) => !sharedNames.includes(name));
  const policy = {
    allow: listed && expected,
    deny: [...deny, ...unasked],
    only: host.inherited?.tools().only,
  };
  if (settings.parentGates && !bringsOwnTools) checkReplacements(policy, role, host);

  const notes = [
    ...(role.cautions ?? []).map((caution) => toolNote(caution)),
    ...denied.filter((name) => !exists(name, inParent) && !isForeign(name)).map(deniesNothing),
    ...notesOnUnmatched(
      (listed ?? []).filter((name) => !exists(name, inParent)),
      role,
    ),
    ...notesOnUnsafe(shared.withheld.filter((name) => matchesTool(listed ?? [], name))),
    ...(delegates || bringsOwnTools ? [] : notesOnDelegation(role, listed ?? [])),
  ];
  const choice = withinParent(
    { role, permissions, tools: { policy, expected, shared, notes } },
    context,
  );
  if (!bringsOwnTools) checkHasTools(role, listed ?? [], choice);
  return choice;
}

/** Refuses a role that would get none of the tools it lists, as its model would make up an answer. */
function checkHasTools(role: Role, listed: string[], { expected, notes }: ToolChoice): void {
  // Asking the parent does no work, unless it is all that the role is for.
  const needed = listed.filter((name) => name !== QUESTION_TOOL);
  if (needed.length === 0 || expected.some((name) => matchesTool(needed, name))) return;

  const causes = notes.slice(0, 3).map(({ cause }) => cause);
  const reason = causes.join(" ") || "They are denied to it.";
  throw new Refusal(
    `The role ${role.name} cannot run: it would get none of its tools (${listSome(role.tools ?? [], 8)}). ${reason}`,
  );
}

/** Takes away the changing tools that the parent has switched off by now, and those that its flags rule out. */
export function withinParent(
  { role, permissions, tools }: Pick<Plan, "role" | "permissions" | "tools">,
  { host, drivers }: PlanningContext,
): ToolChoice {
  const off = [...CHANGING_TOOLS.filter((name) => !host.tools.has(name)), ...excludedByFlags(host)];

  const beyondParent = assumedTools(permissions).filter((name) => off.includes(name));
  if (drivers.abilities(role).bringsOwnTools && beyondParent.length > 0) {
    const cause = `the parent has switched off ${beyondParent.join(", ")}`;
    throw new Refusal(
      `${role.name} cannot run now: ${cause}, and an outside agent brings its own tools.`,
    );
  }

  const withheld = [...new Set([...off, ...tools.expected])].filter(
    (name) =>
      matchesTool(off, name) &&
      matchesTool(tools.expected, name) &&
      permitsTool(tools.policy, name),
  );
  return {
    ...tools,
    policy: { ...tools.policy, deny: [...tools.policy.deny, ...off] },
    expected: tools.expected.filter((name) => !withheld.includes(name)),
    notes: [...tools.notes, ...notesOnSwitchedOff(withheld)],
  };
}

/** What a child that brings its own tools must be taken to have, whatever its role lists. */
export function assumedTools(permissions: Permissions): string[] {
  return isReadOnly(permissions) ? ["bash"] : ["bash", "edit", "write"];
}
