// pi does not hand out its own bash tool, so this builds it as pi does.

import {
  createBashToolDefinition,
  type ExtensionAPI,
  type ExtensionContext,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { Runner } from "./runner.ts";

/** pi's own bash, in the user's shell. */
export function plainBash(pi: ExtensionAPI, ctx: ExtensionContext, commandPrefix?: string) {
  const shellPath = SettingsManager.inMemory(pi.getSettings()).getShellPath();
  return createBashToolDefinition(ctx.cwd, { commandPrefix, shellPath });
}

/** The bash that this pi's agent has: an extension's, or else pi's own. */
export function bashOf(pi: ExtensionAPI, ctx: ExtensionContext, runner: Runner) {
  return (
    runner.getToolDefinition("bash") ?? plainBash(pi, ctx, pi.getSettings().shellCommandPrefix)
  );
}
