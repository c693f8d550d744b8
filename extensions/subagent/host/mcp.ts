// MCP servers connect in the background, so their tools can be missing for a while.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  CONFIG_DIR_NAME,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
} from "@earendil-works/pi-coding-agent";
import { matchesTool, reachesNamespace } from "../protocol/tool-policy.ts";
import { untilAborted } from "../util/abort.ts";

const WAIT_MS = 10_000;
const POLL_MS = 25;

interface Server {
  exposure?: string;
  enabled?: boolean;
}

function serversIn(folder: string): [string, Server][] {
  try {
    return Object.entries(JSON.parse(readFileSync(join(folder, "mcp.json"), "utf8")).mcpServers);
  } catch {
    // There is no such file, or pi reports it.
    return [];
  }
}

/** The namespaces of the servers that pi connects without listing them as pending. */
function unlistedNamespaces(pi: ExtensionAPI, ctx: ExtensionContext): string[] {
  if (!pi.getCommands().some(({ sourceInfo }) => sourceInfo.path === "builtin:mcp")) return [];

  const folders = [
    getAgentDir(),
    ...(ctx.isProjectTrusted() ? [join(ctx.cwd, CONFIG_DIR_NAME)] : []),
  ];
  // pi 1.9 lists none, and later ones all but those with direct exposure.
  const listsAny = "getPendingNamespaces" in pi;
  return [...new Map(folders.flatMap(serversIn))]
    .filter(
      ([, server]) => server?.enabled !== false && (!listsAny || server?.exposure === "direct"),
    )
    .map(([name]) => `mcp__${name}`);
}

export interface McpWait {
  patterns: readonly string[];
  /** When pi began to connect its servers. They have ten seconds from then. */
  since: number;
  /** pi has itself waited for those with direct exposure. */
  hasPrompted: boolean;
}

/** Resolves once the servers that the patterns may match have connected, or have had their time. */
export async function waitForMcpServers(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { patterns, since, hasPrompted }: McpWait,
): Promise<void> {
  const timeLeft = (): number => Math.max(0, since + WAIT_MS - Date.now());
  if (timeLeft() === 0) return;
  const isWanted = (namespace: string): boolean => reachesNamespace(patterns, namespace);

  const pending = (pi.getPendingNamespaces?.() ?? []).filter(({ namespace }) =>
    isWanted(namespace.name),
  );
  const connected = Promise.allSettled(pending.map(({ ready }) => ready));
  await untilAborted(connected, AbortSignal.timeout(timeLeft())).catch(() => {});

  // There is no event for a tool's arrival.
  const unlisted = hasPrompted ? [] : unlistedNamespaces(pi, ctx).filter(isWanted);
  const hasTools = (namespace: string): boolean =>
    pi.getAllTools().some(({ name }) => matchesTool([namespace], name));
  while (!unlisted.every(hasTools) && timeLeft() > 0) await sleep(POLL_MS);
}
