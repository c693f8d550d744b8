import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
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
