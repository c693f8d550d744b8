import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { plainBash } from "../pi-internals/bash.ts";

/** pi's bash would run `shellCommandPrefix` before the sandbox starts. `ToolLocation` runs it inside. */
export function dropOuterPrefix(pi: ExtensionAPI, ctx: ExtensionContext): void {
  const isReplaced = pi
    .getAllTools()
    .some(({ name, sourceInfo }) => name === "bash" && sourceInfo.source !== "builtin");
  if (!isReplaced) pi.registerTool(plainBash(pi, ctx));
}
