// The first extension to register a tool has it, and the bridge is loaded last. So a tool with the
// name of one of ours may be another's.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { SERVE_COMMAND } from "../protocol/requests.ts";
import { BRIDGE_TOOLS } from "../protocol/tool-policy.ts";

function sourceOf(pi: ExtensionAPI, tool: string): string | undefined {
  return pi.getAllTools().find(({ name }) => name === tool)?.sourceInfo.path;
}

export function isOurs(pi: ExtensionAPI, tool: string): boolean {
  if (!BRIDGE_TOOLS.includes(tool)) return false;
  const bridge = pi.getCommands().find(({ name }) => name === SERVE_COMMAND);
  return bridge !== undefined && sourceOf(pi, tool) === bridge.sourceInfo.path;
}

/** The extension whose tool has taken the place of ours, if any. */
export function extensionOverriding(pi: ExtensionAPI, tool: string): string | undefined {
  return isOurs(pi, tool) ? undefined : sourceOf(pi, tool);
}
