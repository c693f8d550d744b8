// An extension that replaces pi's tools is loaded here too. This checks that it keeps its place,
// and that the run's bounds hold through it.

import { statSync } from "node:fs";
import { contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, ToolInfo } from "@earendil-works/pi-coding-agent";
import { failureOf } from "../pi-internals/probe.ts";
import { runnerOf } from "../pi-internals/runner.ts";
import type { ToolConfig } from "../protocol/child-config.ts";
import { permitsTool, reachOf } from "../protocol/tool-policy.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import type { ToolLocation } from "./tool-location.ts";

const PROBE_SECONDS = 20;

async function tryBash(ctx: ExtensionContext, command: string): Promise<string> {
  const runner = runnerOf(ctx);
  if (!runner) throw await failureOf(ctx, "tools");
  const bash = runner.getToolDefinition("bash");
  if (!bash) return "it cannot be tried on this version of pi";

  const input = { command, timeout: PROBE_SECONDS };
  const context = runner.createToolContext("probe", undefined);
  return bash
    .execute("probe", input, undefined, undefined, context)
    .then(({ content }) => contentText(content), messageOf);
}

export async function checkReplacedTools(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  config: ToolConfig,
  location: ToolLocation,
): Promise<void> {
  const isOwnBash = ({ name, sourceInfo }: ToolInfo): boolean =>
    name === "bash" && sourceInfo.source !== "builtin";
  if (config.hasRemoteChecks && pi.getAllTools().some(isOwnBash)) {
    throw new Refusal(
      "An extension replaces bash, and checks that run elsewhere (checkOn) would bypass it, so the run was refused.",
    );
  }

  const used = config.replacedTools.filter((name) => permitsTool(config.tools, name));
  const isPlain = ({ name, sourceInfo }: ToolInfo): boolean =>
    used.includes(name) && sourceInfo.source === "builtin";
  const plain = pi.getAllTools().find(isPlain);
  if (plain && config.origin.gates) {
    throw new Refusal(
      `An extension replaces ${plain.name} in the parent, but does not in a child, so the run was refused. Deny that tool to the role, or set "parentGates": false to use pi's own.`,
    );
  }

  const bounds = [
    config.sandbox && "read-only",
    location.isAway && "cwd",
    config.isIsolated && "isolation",
  ].filter(Boolean);
  // Only bash can be tried. Where it leaves the checkout, so may the tools replaced along with it.
  const writesInCheckout = config.isIsolated && used.some((name) => reachOf(name) !== "none");
  const needsProbe = used.includes("bash") ? bounds.length > 0 : writesInCheckout;
  if (!needsProbe || !config.replacedTools.includes("bash")) return;

  // The sum shows that a shell ran, and the inode that it is in this very folder.
  const output = await tryBash(ctx, location.wrap("echo holds-$((40 + 2)); ls -di ."));
  const isSameFolder =
    !config.isIsolated || output.includes(`${statSync(config.cwd, { bigint: true }).ino} .`);
  if (output.includes("holds-42") && isSameFolder) return;
  const cause = output.includes("sandbox_apply")
    ? "its bash has a sandbox of its own, and sandbox-exec cannot nest. Deny bash to the role, or use one that is not read-only."
    : oneLine(output, 300);
  throw new Refusal(
    `An extension replaces bash, and ${bounds.join(" and ")} cannot hold through it, so the run was refused: ${cause}`,
  );
}
