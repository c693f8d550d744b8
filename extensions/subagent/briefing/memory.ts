import { createHash } from "node:crypto";
import { existsSync, lstatSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { configDir, isWithin } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import { KB } from "../text/format.ts";
import { nameKey, slug } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";

const MAX_NOTES_BYTES = 16 * KB;

/** A repository can hold links, and the child appends to this file. */
function staysInProject(file: string, project: string): boolean {
  let existing = file;
  while (!lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing);
  return existsSync(existing) && isWithin(realpathSync(project), realpathSync(existing));
}

export function memoryFile(role: Role, project: string): string {
  const name = `${nameKey(role.name).replace(/[^\p{L}\p{N}]/gu, (sign) => `_${sign.codePointAt(0)}_`)}.md`;
  if (role.memory === "project") {
    const file = join(project, CONFIG_DIR_NAME, "agent-memory", name);
    if (!staysInProject(file, project))
      throw new Refusal(`${file} is a link that leaves the project. Remove the link.`);
    return file;
  }
  if (role.memory === "user") return join(configDir(), "memory", name);
  // Outside the repository, so local notes can be neither committed nor planted.
  const digest = createHash("sha256").update(realpathSync(project)).digest("hex").slice(0, 12);
  return join(
    configDir(),
    "memory",
    "local",
    `${slug(basename(project)).slice(0, 40)}-${digest}`,
    name,
  );
}

/** The newest notes that fit. */
export function readNotes(file: string): string {
  if (!existsSync(file)) return "";
  const bytes = readFileSync(file);
  const newest = new TextDecoder().decode(bytes.subarray(-MAX_NOTES_BYTES));
  if (bytes.length <= MAX_NOTES_BYTES) return newest.trim();
  return `(Older notes are in ${file})\n${newest.slice(newest.indexOf("\n") + 1).trim()}`;
}
