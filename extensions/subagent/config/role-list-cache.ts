// The first prompt needs the list of roles, and their parsers take a fifth as long to load as pi
// itself. So the list is kept on disk, with a stamp of each path that it was made from.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { RoleScope } from "./catalog.ts";
import { fileStamp } from "./files.ts";
import { configDir, hasRoleFiles, PACKAGE_DIR } from "./paths.ts";

export interface RoleList {
  text: string;
  madeFrom: string[];
}

const stampOf = (paths: string[]): string => paths.map(fileStamp).join();

/** All projects without roles of their own share one file. */
function cacheFile(scope: RoleScope): string {
  const project = join(scope.projectDir, CONFIG_DIR_NAME);
  const ownRoles = hasRoleFiles(project) && scope.isTrusted() && project;
  const key = JSON.stringify([PACKAGE_DIR, getAgentDir(), ownRoles, scope.allowAgents]);
  const name = createHash("sha256").update(key).digest("hex").slice(0, 16);
  return join(configDir(), "cache", `roles-${name}.json`);
}

function readIfCurrent(file: string): string | undefined {
  try {
    const { text, madeFrom, stamp } = JSON.parse(readFileSync(file, "utf8"));
    return typeof text === "string" && stamp === stampOf(madeFrom) ? text : undefined;
  } catch {
    return undefined;
  }
}

function keep(file: string, list: RoleList): void {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(file, JSON.stringify({ ...list, stamp: stampOf(list.madeFrom) }), {
      mode: 0o600,
    });
  } catch {
    // The list is then made again next time.
  }
}

export async function cachedRoleList(
  scope: RoleScope,
  make: () => Promise<RoleList>,
): Promise<string> {
  const file = cacheFile(scope);
  const kept = readIfCurrent(file);
  if (kept !== undefined) return kept;

  const list = await make();
  keep(file, list);
  return list.text;
}
