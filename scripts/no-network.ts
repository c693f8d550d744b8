// Other people's code runs with a scratch home, and no network but a loopback of its own.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { onExit } from "signal-exit";

const NO_NETWORK = ["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];
/** The rest of the environment may hold real keys. */
const KEPT_VARIABLES = /^(PATH|TERM|LANG|TMPDIR|CI|NO_COLOR|PI_DELEGATE_TEST_PI)$/;

export async function checkSandbox(): Promise<void> {
  const { failed, shortMessage } = await execa("bwrap", [...NO_NETWORK, "true"], { reject: false });
  if (failed) throw new Error(`Third-party packages run only under bubblewrap. ${shortMessage}`);
}

/** It is removed when this process ends. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "pi-delegate-third-party-"));
  onExit(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Gives the command's exit code. */
export async function runWithoutNetwork(
  command: string[],
  variables: Record<string, string>,
): Promise<number> {
  const home = join(scratchFolder(), "home");
  mkdirSync(home);
  const kept = Object.entries(process.env).filter(([name]) => KEPT_VARIABLES.test(name));

  const { exitCode = 1 } = await execa("bwrap", [...NO_NETWORK, "--", ...command], {
    env: { ...Object.fromEntries(kept), HOME: home, ...variables },
    extendEnv: false,
    stdio: "inherit",
    reject: false,
  });
  return exitCode;
}
