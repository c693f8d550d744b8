// Where the tests put their files. On a disk, they would spend much of their time deleting them.
import { readFileSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** pi's compile caches live in the temporary folder. Sharing them saves every world a cold start. */
export const SHARED_TMP = join(tmpdir(), `pi-delegate-rig-${process.getuid?.()}`);

const IN_MEMORY = "/dev/shm";
const NEEDED_BYTES = 4 * 2 ** 30;

/** In a container it is often small, and does not run programs. */
function isMemoryFit(): boolean {
  if (process.platform !== "linux") return false;
  const mount = readFileSync("/proc/mounts", "utf8")
    .split("\n")
    .findLast((line) => line.includes(` ${IN_MEMORY} tmpfs rw,`));
  if (!mount || mount.includes("noexec")) return false;
  const { bavail, bsize } = statfsSync(IN_MEMORY);
  return bavail * bsize >= NEEDED_BYTES;
}

export const scratchFolder = (): string =>
  !process.env.TMPDIR && isMemoryFit() ? IN_MEMORY : tmpdir();
