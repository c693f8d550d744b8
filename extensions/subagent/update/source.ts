// This package's own files. An update replaces them under a pi that is running, and code of two
// versions must never meet: not in the parent, and not between the parent and a child's bridge.

import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PACKAGE_DIR } from "../config/paths.ts";

const SOURCE_DIR = join(PACKAGE_DIR, "extensions", "subagent");

function sourceFiles(): string[] {
  return readdirSync(SOURCE_DIR, { recursive: true, encoding: "utf8" }).filter((name) =>
    /\.(ts|mjs|sh)$/.test(name),
  );
}

function readSource(): Map<string, string> {
  return new Map(sourceFiles().map((name) => [name, readFileSync(join(SOURCE_DIR, name), "utf8")]));
}

export function sourceChangedSince(time: number): boolean {
  try {
    return sourceFiles().some((name) => statSync(join(SOURCE_DIR, name)).ctimeMs > time);
  } catch {
    // It is being replaced right now.
    return true;
  }
}

/** The files as they were when this was made. Make it as the code is loaded. */
export class Source {
  private readonly readAt = Date.now();
  private readonly files = readSource();
  private copy: string | undefined;

  get isOutdated(): boolean {
    return this.copy !== undefined || sourceChangedSince(this.readAt);
  }

  /** Where a file of this version is. After an update, that is in a copy. */
  pathOf(name: string): string {
    if (!this.copy && this.isOutdated) this.copy = this.writeCopy();
    return join(this.copy ? join(this.copy, "extensions", "subagent") : SOURCE_DIR, name);
  }

  private writeCopy(): string {
    const copy = mkdtempSync(join(tmpdir(), "pi-delegate-"));
    process.once("exit", () => rmSync(copy, { recursive: true, force: true }));

    for (const [name, text] of this.files) {
      const file = join(copy, "extensions", "subagent", name);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, text);
    }
    // npm puts the dependencies below the package, or beside it.
    const modules = [join(PACKAGE_DIR, "node_modules"), dirname(PACKAGE_DIR)];
    for (const [index, folder] of [join(copy, "extensions"), copy].entries()) {
      symlinkSync(modules[index] ?? "", join(folder, "node_modules"));
    }
    symlinkSync(join(PACKAGE_DIR, "agents"), join(copy, "agents"));
    return copy;
  }
}

/** Only the lazily loaded code imports this. */
export const SOURCE = new Source();
