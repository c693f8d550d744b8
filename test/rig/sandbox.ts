import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { STAND_INS_VARIABLE } from "../../extensions/subagent/process/system.ts";
import type { StartOptions, World } from "./world.ts";

const STAND_INS = join(import.meta.dirname, "macos");
const IS_MAC = process.platform === "darwin";

export const SANDBOX_EXEC = IS_MAC ? "/usr/bin/sandbox-exec" : join(STAND_INS, "sandbox-exec");

/** Has pi take all its paths for macOS. */
export function asOnMacOs(skip: (condition: boolean, why: string) => void): StartOptions {
  if (IS_MAC) return { env: {} };
  const { status } = spawnSync(SANDBOX_EXEC, ["-p", "", join(STAND_INS, "ps"), "axe"], {
    stdio: "ignore",
  });
  skip(!process.env.CI && status !== 0, "needs bwrap, perl and ps; .ci/run installs them");
  return { env: { [STAND_INS_VARIABLE]: STAND_INS } };
}

/** Leaves pi no sandbox at all on Linux. */
export function withoutBubblewrap(world: World): StartOptions {
  world.write(join(world.root, "bin/bwrap"), "#!/bin/sh\necho not here >&2; exit 1", 0o755);
  return { env: { PATH: `${world.root}/bin:${world.env().PATH}` } };
}
