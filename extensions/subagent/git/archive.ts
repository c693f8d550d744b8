// A stored tree as a stream of tar.

import { execa } from "execa";
import { oneLine } from "../text/format.ts";
import { Failure } from "../util/errors.ts";
import { REPOSITORY_VARIABLES } from "./git.ts";
import { OWN_SETTINGS, type ShadowRepository, type Tree } from "./shadow-repository.ts";

/** The shadow repository's attributes overrule the tree's, so no file is left out or rewritten. */
export async function* archiveOf(shadow: ShadowRepository, tree: Tree): AsyncIterable<Buffer> {
  const unset = Object.fromEntries(REPOSITORY_VARIABLES.map((name) => [name, undefined]));
  const git = execa("git", ["-c", "tar.umask=022", "archive", "--format=tar", tree], {
    cwd: shadow.dir,
    env: { ...unset, ...OWN_SETTINGS, GIT_DIR: shadow.dir },
    stdin: "ignore",
    buffer: { stdout: false },
    reject: false,
  });
  try {
    yield* git.stdout;
    const { failed, stderr, shortMessage } = await git;
    if (failed)
      throw new Failure(
        "ERR_DELEGATE_GIT",
        `git failed: ${oneLine(stderr || shortMessage || "", 400)}`,
      );
  } finally {
    git.kill();
  }
}
