// Tells whether anything in a folder was written to.
import { hash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

export type Fingerprint = Map<string, string>;

/** Every file, link and folder, with `.git` and all that is ignored. Links are not followed. */
export function fingerprint(folder: string, entries: Fingerprint = new Map()): Fingerprint {
  for (const name of readdirSync(folder)) {
    const path = join(folder, name);
    const stats = lstatSync(path);
    if (stats.isDirectory()) {
      entries.set(path, `folder ${stats.mode}`);
      fingerprint(path, entries);
    } else if (stats.isSymbolicLink()) {
      entries.set(path, `link ${readlinkSync(path)}`);
    } else {
      const content = stats.isFile() ? hash("sha1", readFileSync(path)) : "special";
      // Git touches an object that it finds stored already, to keep it from being pruned.
      const time = /\/\.git\/(.+\/)?objects\//.test(path) ? "" : stats.mtimeMs;
      entries.set(path, `${content} ${stats.mode} ${time}`);
    }
  }
  return entries;
}

export function differences(before: Fingerprint, after: Fingerprint): string[] {
  const paths = new Set([...before.keys(), ...after.keys()]);
  return [...paths].filter((path) => before.get(path) !== after.get(path)).sort();
}
