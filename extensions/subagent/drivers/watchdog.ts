// A pi that is killed cannot clean up, and a hung child or an outside agent does not notice. So while
// any child lives, one small shell waits for this process to close its pipe, and then ends them all.
import { execa, type ResultPromise } from "execa";
import { TAG_VARIABLE } from "./process-table.ts";

// Each line of input lists the live process groups. $1 matches the tag of every child.
const SCRIPT = `
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
sweep() {
  for group in $groups; do kill -"$1" -"$group"; done
  for file in $(grep -lsz "$mark" /proc/[0-9]*/environ); do file=\${file#/proc/}; kill -"$1" "\${file%/environ}"; done
}
mark=$1
sweep TERM; sleep 3; sweep KILL; sweep KILL`;

const groups = new Set<number>();
let shell: ResultPromise | undefined;

function tellShell(): void {
  shell?.stdin?.write(`${[...groups].join(" ")}\n`);
}

/** Returns the function to call once the group and all that it started are gone. */
export function guard(group: number, tagPrefix: string): () => void {
  if (process.platform === "win32") return () => {};
  shell ??= execa("/bin/sh", ["-c", SCRIPT, "pi-delegate-watchdog", `^${TAG_VARIABLE}=${tagPrefix}`], {
    cwd: "/",
    detached: true,
    extendEnv: false,
    env: { PATH: `${process.env.PATH}:/usr/bin:/bin` },
    stdio: ["pipe", "ignore", "ignore"],
    reject: false,
  });
  groups.add(group);
  tellShell();
  return () => {
    groups.delete(group);
    tellShell();
    if (groups.size > 0) return;
    shell?.stdin?.end();
    shell = undefined;
  };
}
