// Finds loaded extensions in a setting that lists them by path or by package name.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { configDir, isWithin, resolveTyped } from "../config/paths.ts";
import type { LoadedExtension } from "../pi-internals/runner.ts";

const packageNames = new WeakMap<LoadedExtension, string | undefined>();

function nameOfPackageAt(folder: string): string | undefined {
  try {
    const { name } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    if (typeof name === "string") return name;
  } catch {
    // The package may begin further up.
  }
  return folder === dirname(folder) ? undefined : nameOfPackageAt(dirname(folder));
}

function packageNameOf(extension: LoadedExtension): string | undefined {
  if (!packageNames.has(extension))
    packageNames.set(extension, nameOfPackageAt(dirname(realpathSync(extension.resolvedPath))));
  return packageNames.get(extension);
}

/** A package may be written as pi's settings have it, such as `npm:@scope/name@1.2.3`. */
const withoutSourceAndVersion = (entry: string): string =>
  entry.replace(/^npm:/, "").replace(/(?<=.)@[^/]*$/, "");

/** A path is that of the extension's file or of a folder above it, and starts at the settings' folder. */
export function isListed(extension: LoadedExtension, entries: readonly string[]): boolean {
  // pi's own extensions have no file.
  if (!existsSync(extension.resolvedPath)) return false;

  return entries.some((entry) => {
    if (withoutSourceAndVersion(entry) === packageNameOf(extension)) return true;
    const path = resolveTyped(configDir(), entry);
    return existsSync(path) && isWithin(realpathSync(path), realpathSync(extension.resolvedPath));
  });
}
