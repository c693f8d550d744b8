// The patches of stored sets. One can be larger than pi's memory, so none is read whole.

import { createHash } from "node:crypto";
import { appendFileSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { changesDir, namesIn } from "../config/paths.ts";
import { shownName } from "../git/git.ts";
import { chunksOf } from "../util/chunks.ts";
import { type ChangeSet, patchPath } from "./change-store.ts";

const JOINED_PATCH_LIFE_MS = 24 * 60 * 60 * 1000;

/** The start of the sets' patches, one after the other. A binary file is only named. */
export function readPatch(sets: ChangeSet[], maxBytes: number): { text: string; isCut: boolean } {
  let text = "";
  let unfinishedLine = "";
  let isInBinary = false;

  for (const set of sets) {
    for (const chunk of chunksOf(patchPath(set))) {
      const lines = (unfinishedLine + chunk.toString("latin1")).split("\n");
      unfinishedLine = lines.pop() ?? "";
      for (const line of lines) {
        const opensBinary = line === "GIT binary patch";
        isInBinary = opensBinary || (isInBinary && !line.startsWith("diff --git "));
        if (opensBinary) text += "Binary file\n";
        else if (!isInBinary) text += `${line}\n`;
      }
      if (text.length + unfinishedLine.length > maxBytes)
        return { text: shownName((text + unfinishedLine).slice(0, maxBytes)), isCut: true };
    }
  }
  return { text: shownName(text), isCut: false };
}

/** One file with the patches of all these sets, for `git apply`. A joined one is removed after a day. */
export function patchFileOf(sets: ChangeSet[]): string {
  const [only, ...others] = sets;
  if (only && others.length === 0) return patchPath(only);

  const folder = join(changesDir(), "patches");
  for (const old of namesIn(folder).map((name) => join(folder, name))) {
    const writtenAt = statSync(old, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (writtenAt < Date.now() - JOINED_PATCH_LIFE_MS) rmSync(old, { force: true });
  }

  const hash = createHash("sha256").update(sets.map(({ name }) => name).join());
  const file = join(folder, `${hash.digest("hex").slice(0, 12)}.patch`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(file, "", { mode: 0o600 });
  for (const set of sets) for (const chunk of chunksOf(patchPath(set))) appendFileSync(file, chunk);
  return file;
}
