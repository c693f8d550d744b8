import { existsSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import { extensionSource } from "../config/extends.ts";
import { configDir } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import type { Boot } from "../drivers/driver.ts";
import { GATEWAYS } from "../host/tools.ts";
import { Refusal } from "../util/errors.ts";
import type { PlanningContext } from "./plan.ts";
import { replacingExtensions } from "./shared-tools.ts";
import { excludedByFlags } from "./tool-denials.ts";
import { mayDelegate } from "./tools.ts";

export interface BootOptions {
  /** Unknown while the model is still writing the call. */
  role: Role | undefined;
  cwd: string;
  fork?: boolean;
}

export function chooseBoot(
  { role, cwd, fork }: BootOptions,
  settings: Settings,
  context: PlanningContext,
): Boot {
  const { host } = context;
  const listed = [
    ...settings.extensions.map((source) => extensionSource(source, configDir())),
    ...(role?.extensions.map((source) => extensionSource(source, dirname(role.file))) ?? []),
  ];
  const replacing = replacingExtensions(host);
  const gateways = host.tools.gateways().flatMap((name) => GATEWAYS[name] ?? []);

  // A sandbox reads its rules from the folder that pi starts in, so that has to be the project's.
  const takesExtensions = !role || !context.drivers.abilities(role).bringsOwnTools;
  const bootFolder = takesExtensions && replacing.length > 0 ? host.projectDir : cwd;
  return {
    cwd: bootFolder,
    trusted: host.trust.covers(bootFolder),
    // The first extension to register a tool keeps it, so replacements load first.
    extensions: [...new Set([...replacing, ...listed, ...gateways])],
    flags: host.tools.flagsOf([...replacing, ...listed]),
    excludedTools: excludedByFlags(host),
    delegates: role !== undefined && mayDelegate(role, settings, context),
    sessionId: fork ? host.conversation.id : undefined,
  };
}

export function checkExtensions({ extensions }: Boot): void {
  const missing = extensions.find((source) => isAbsolute(source) && !existsSync(source));
  if (missing) {
    throw new Refusal(
      `The extension ${missing} does not exist. Mend "extensions" in the role or in the settings.`,
    );
  }
}
