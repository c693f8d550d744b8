// Which of the parent's own tools a run gets.

import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import type { Host } from "../host/host.ts";
import { isWildcard, matchesTool, permitsTool, type ToolPolicy } from "../protocol/tool-policy.ts";
import type { SharedTool } from "../protocol/world.ts";
import { Refusal } from "../util/errors.ts";
import { inPiNames } from "./tool-names.ts";

export interface Sharing {
  tools: SharedTool[];
  /** The tools through which it reaches those that are not declared. */
  gateways: string[];
  /** Matched only by a wildcard, and not known to be harmless. */
  withheld: string[];
}

/** The files of the extensions that have replaced one of pi's tools. */
export function replacingExtensions(host: Host): string[] {
  return [...new Set(host.tools.replacements().flatMap(({ file }) => file ?? []))];
}

/** The names and patterns by which a role asks for the parent's tools. */
export function wantedFromParent(role: Role, settings: Settings): string[] {
  const inherits = role.inheritTools ?? role.tools === undefined;
  return [...inPiNames(role.tools ?? []), ...(inherits ? settings.shareTools : [])];
}

/** `mustBeHarmless`: the run may not change the project, and shared tools run outside its sandbox. */
export function chooseSharing(
  wanted: string[],
  deny: string[],
  mustBeHarmless: boolean,
  host: Host,
): Sharing {
  const named = wanted.filter((pattern) => !isWildcard(pattern));
  const isSafe = ({ name, annotations }: SharedTool): boolean =>
    !mustBeHarmless || annotations?.readOnlyHint === true || matchesTool(named, name);

  const usableGateways = host.tools.gateways().filter((name) => !matchesTool(deny, name));
  const matched = host.tools
    .shareable()
    .filter(({ name }) => matchesTool(wanted, name) && !matchesTool(deny, name))
    .filter(({ isDeclared }) => isDeclared || usableGateways.length > 0);
  const tools = matched.filter(isSafe);

  const needsGateway = tools.some(({ isDeclared }) => !isDeclared);
  return {
    tools,
    gateways: usableGateways.filter((name) => needsGateway || matchesTool(named, name)),
    withheld: matched.filter((tool) => !isSafe(tool)).map(({ name }) => name),
  };
}

/** A replacement that a child cannot load would leave it with pi's plain tool. */
export function checkReplacements(policy: ToolPolicy, role: Role, host: Host): void {
  const lost = host.tools
    .replacements()
    .find(({ tool, file }) => !file && permitsTool(policy, tool));
  if (!lost) return;
  throw new Refusal(
    `${role.name} cannot run: the program that embeds pi has replaced ${lost.tool}, and a child cannot load that. Deny the tool to the role, or set "parentGates": false to use pi's own.`,
  );
}
