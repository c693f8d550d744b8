// pi does not export the way that its file tools read a path, so this repeats it.

import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createLsToolDefinition, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../text/calls.ts";

/** Reads a path as pi's file tools do. Like them, it throws on a URL that is no local file's. */
export function resolveToolPath(folder: string, path: string): string {
  const plain = path.replace(/^@/, "").replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ");
  if (plain.startsWith("file://")) return fileURLToPath(plain);
  return resolve(
    folder,
    plain.replace(/^~(?=$|\/)/, () => homedir()),
  );
}

/** The file that a call of edit or write is for. Undefined if the tool will refuse its input. */
export function fileNamedIn(input: unknown, folder: string): string | undefined {
  if (!isRecord(input) || typeof input.path !== "string") return undefined;
  try {
    return resolveToolPath(folder, input.path);
  } catch {
    return undefined;
  }
}

const SAMPLE_PATHS = ["a/../b", "@a", "~/a", "a\u00a0b"];

/** Compares `resolveToolPath` with where pi's `ls` would look. Nothing is read from the disk. */
export async function missingForPaths({ cwd }: ExtensionContext): Promise<string[]> {
  const seen: string[] = [];
  const exists = (path: string): boolean => {
    seen.push(path);
    return false;
  };
  const stat = () => ({ isDirectory: () => false });
  const ls = createLsToolDefinition(cwd, { operations: { exists, stat, readdir: () => [] } });

  // Each call fails, as the path is said not to exist.
  await Promise.allSettled(
    SAMPLE_PATHS.map((path) =>
      ls.execute("probe", { path }, undefined, undefined, undefined as never),
    ),
  );
  const differing = SAMPLE_PATHS.filter((path) => !seen.includes(resolveToolPath(cwd, path)));
  return differing.map((path) => `the usual meaning of the path "${path}"`);
}
