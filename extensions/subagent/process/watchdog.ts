// A pi that is killed cannot clean up, and a hung child or an outside agent does not notice. So while
// any child lives, one small shell waits for this process to close its pipe, and then ends them all.

import { join } from "node:path";
import { execa, type ResultPromise } from "execa";
import { PACKAGE_DIR } from "../config/paths.ts";
import type { Scope } from "./sweep.ts";
import { STAND_INS_VARIABLE, system } from "./system.ts";

const LAST_SWEEP = join(PACKAGE_DIR, "extensions", "subagent", "process", "last-sweep.mjs");

// Each line of input has the live process groups and the scopes. The arguments are the command that
// sweeps. Should that fail, say because the package was removed, the groups can still be ended.
const SCRIPT = `
while IFS='|' read -r first rest; do groups=$first scopes=$rest; done
[ -n "$scopes" ] || exit 0
printf %s "$scopes" | "$@" && exit 0
for group in $groups; do kill -TERM -"$group"; done
sleep 3
for group in $groups; do kill -KILL -"$group"; done`;

export class Watchdog {
  private shell: ResultPromise | undefined;

  /** Replaces what it guards. With nothing to guard, its shell ends. */
  guard(scopes: Scope[]): void {
    if (!system().isUnix) return;
    if (scopes.length === 0) {
      this.shell?.stdin?.end("\n");
      this.shell = undefined;
      return;
    }

    const groups = scopes.flatMap(({ leader }) => leader ?? []);
    this.shell ??= this.startShell();
    this.shell.stdin?.write(`${groups.join(" ")}|${JSON.stringify(scopes)}\n`);
  }

  private startShell(): ResultPromise {
    return execa("/bin/sh", ["-c", SCRIPT, "pi-delegate-watchdog", process.execPath, LAST_SWEEP], {
      cwd: "/",
      detached: true,
      extendEnv: false,
      env: {
        PATH: `${process.env.PATH}:/usr/bin:/bin`,
        // This makes a pi that was compiled with Bun run a script.
        BUN_BE_BUN: "1",
        [STAND_INS_VARIABLE]: process.env[STAND_INS_VARIABLE],
      },
      stdio: ["pipe", "ignore", "ignore"],
      reject: false,
    });
  }
}
