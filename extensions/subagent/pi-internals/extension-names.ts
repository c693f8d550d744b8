// Recognises one extension in two pi processes, by the layout of pi's installs.

import { existsSync, realpathSync } from "node:fs";
import { sep } from "node:path";
import type { LoadedExtension } from "./runner.ts";

/** Where pi installs packages: from npm, from git for `-e`, and from git for good. */
const INSTALLS = [
  /.*\/node_modules\/(.+)/,
  /\/git-([^/]+)\/[\da-f]{8}\/(.+)/,
  /\/git\/([^/]+\.[^/]+)\/(.+)/,
];

/** Names by which two pi processes can tell that they loaded the same extension. */
export function extensionNames({ resolvedPath }: LoadedExtension): string[] {
  // pi's built-in extensions, such as MCP, have no file and serve only their own process.
  if (!existsSync(resolvedPath)) return [];
  // `-e npm:x` installs a second copy of a package that the user may have installed too. pi does
  // not say which package that is, so only the path tells.
  const path = resolvedPath.replaceAll(sep, "/");
  const inPackage = INSTALLS.flatMap((layout) => layout.exec(path)?.slice(1).join("/") ?? []);
  return [realpathSync(resolvedPath), ...inPackage];
}
