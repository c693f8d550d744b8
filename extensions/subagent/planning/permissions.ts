// Derives a run's permissions from its caller's and from its role.

import type { Role } from "../config/role.ts";
import { narrow, type Permissions } from "../protocol/permissions.ts";
import { matchesTool } from "../protocol/tool-policy.ts";
import type { PlanningContext } from "./plan.ts";
import { CHANGING_TOOLS, inPiNames } from "./tool-names.ts";

/** Without `cwd` and `isIsolated`, these are the permissions of a run in the caller's own folder. */
export function permissionsFor(
  role: Role,
  context: PlanningContext,
  { cwd = context.host.workingDir, isIsolated = false } = {},
): Permissions {
  const { host } = context;
  const writersScope = isIsolated ? "checkout" : "anywhere";
  return narrow(host.permissions, {
    writeScope: role.readOnly ? "nowhere" : writersScope,
    hasWritingTools: hasWritingTools(role, context),
    requiresSandbox: role.sandbox === "require",
    guardedFolders: [host.workingDir, cwd],
  });
}

function hasWritingTools(role: Role, { drivers }: PlanningContext): boolean {
  const { bringsOwnTools, cannot } = drivers.abilities(role);
  // An agent that no sandbox can reach works on another machine's files.
  if (cannot.beSandboxed) return false;
  if (bringsOwnTools || !role.tools || role.allowAgents.length > 0) return true;

  const listed = inPiNames(role.tools);
  return CHANGING_TOOLS.some((tool) => matchesTool(listed, tool)) || role.extensions.length > 0;
}
