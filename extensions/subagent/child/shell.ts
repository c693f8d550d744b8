import {
  createBashToolDefinition,
  type ExtensionAPI,
  type ExtensionContext,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";

/** pi's own bash, in the user's shell. */
export function plainBash(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  commandPrefix?: string,
): ReturnType<typeof createBashToolDefinition> {
  const shellPath = SettingsManager.inMemory(pi.getSettings()).getShellPath();
  return createBashToolDefinition(ctx.cwd, { commandPrefix, shellPath });
}

/** pi's bash would run `shellCommandPrefix` before the sandbox starts. `ToolLocation` runs it inside. */
export function dropOuterPrefix(pi: ExtensionAPI, ctx: ExtensionContext): void {
  const isReplaced = pi
    .getAllTools()
    .some(({ name, sourceInfo }) => name === "bash" && sourceInfo.source !== "builtin");
  if (!isReplaced) pi.registerTool(plainBash(pi, ctx));
}
