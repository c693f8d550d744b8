// The working tree's changes, for a role with autoContext.

import { execa } from "execa";
import { firstBytes, KB, oneLine } from "../text/format.ts";

// A submodule's own status would run that repository's filters.
const DIFF = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"];
const PARTS = [
  { title: "Staged changes", args: [...DIFF, "--cached"], bytes: 48 * KB },
  { title: "Unstaged changes", args: DIFF, bytes: 48 * KB },
  // `:/` is the whole repository, as the diffs are, also from a subfolder.
  {
    title: "New files",
    args: ["ls-files", "--others", "--exclude-standard", "--full-name", ":/"],
    bytes: 4 * KB,
  },
];
const QUIET = ["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false"];

/** `prefix` puts git where the child's own commands run, as a diff starts the repository's clean filters. */
export async function describeWorkingTree(
  cwd: string,
  prefix: string[],
  cancelSignal: AbortSignal,
): Promise<{ text: string; note?: string }> {
  const git = (args: string[], maxBuffer = KB) => {
    const [program = "", ...words] = [...prefix, "git", ...QUIET, ...args];
    return execa(program, words, { cwd, cancelSignal, maxBuffer, reject: false, stdin: "ignore" });
  };

  const inside = await git(["rev-parse", "--is-inside-work-tree"]);
  if (inside.failed) {
    const note = `No git diff was added: ${inside.code === "ENOENT" ? "git is not installed" : oneLine(inside.stderr)}`;
    return { text: note, note };
  }

  const parts = PARTS.map(async ({ title, args, bytes }) => {
    const { stdout, stderr, isMaxBuffer, failed } = await git(args, bytes);
    if (failed && !isMaxBuffer) return `${title}: git failed: ${oneLine(stderr)}`;

    const shown = firstBytes(stdout, bytes);
    const cut =
      isMaxBuffer || shown !== stdout ? `\n[Cut at ${bytes / KB} KB. Run git for the rest.]` : "";
    return stdout ? `${title}:\n${shown}${cut}` : `${title}: none`;
  });
  return { text: (await Promise.all(parts)).join("\n\n") };
}
