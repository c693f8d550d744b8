// The words with which every use of bubblewrap begins. Unless root starts it, bubblewrap shows root's
// files as nobody's, and ssh refuses such settings. So it is shown copies that belong to the user.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { configDir } from "../config/paths.ts";
import { debugError } from "../util/debug.ts";

const WRITABLE_BY_OTHERS = 0o022;

function includedBy(file: string, folder: string): string[] {
  const lines = fs.readFileSync(file, "utf8").matchAll(/^[ \t]*include[ \t=]+(.*)$/gim);
  return [...lines]
    .flatMap(([, patterns = ""]) => patterns.match(/"[^"]*"|[^\s"]+/g) ?? [])
    .map((pattern) => pattern.replaceAll('"', "").replace(/^~(?=\/)/, homedir))
    .flatMap((pattern) => fs.globSync(resolve(folder, pattern)));
}

function isReadableFile(path: string): boolean {
  try {
    fs.accessSync(path, fs.constants.R_OK);
    return fs.statSync(path).isFile();
  } catch {
    return false;
  }
}

/** One of ssh's two files of settings, and all that it includes. */
function withIncludes(top: string): string[] {
  const files = new Set([top].filter(isReadableFile));
  for (const file of files) {
    for (const included of includedBy(file, dirname(top)).filter(isReadableFile))
      files.add(fs.realpathSync(included));
  }
  return [...files].map((file) => fs.realpathSync(file));
}

function ownCopyOf(file: string): string {
  const content = fs.readFileSync(file);
  const folder = join(configDir(), "ssh");
  const copy = join(folder, createHash("sha256").update(content).digest("hex"));
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!fs.existsSync(copy)) writeFileAtomic.sync(copy, content, { mode: 0o600 });
  return copy;
}

function sshMounts(): string[] {
  const isRoots = (file: string): boolean => {
    const { uid, mode } = fs.statSync(file);
    return uid === 0 && (mode & WRITABLE_BY_OTHERS) === 0;
  };
  try {
    // ssh asks who owns each of these files, but for the first.
    const files = [
      ...withIncludes("/etc/ssh/ssh_config").slice(1),
      ...withIncludes(join(homedir(), ".ssh", "config")),
    ];
    return files.filter(isRoots).flatMap((file) => ["--ro-bind", ownCopyOf(file), file]);
  } catch (error) {
    // All but ssh still works, and ssh names the file that it refuses.
    debugError("ssh's settings were not copied", error);
    return [];
  }
}

export function bubblewrap(): string[] {
  return ["bwrap", "--dev-bind", "/", "/", ...(process.getuid?.() === 0 ? [] : sshMounts())];
}
