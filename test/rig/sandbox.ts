import { join } from "node:path";
import type { StartOptions, World } from "./world.ts";

/** As on macOS. */
export function withoutBubblewrap(world: World): StartOptions {
  world.write(join(world.root, "bin/bwrap"), "#!/bin/sh\necho not here >&2; exit 1", 0o755);
  return { env: { PATH: `${world.root}/bin:${world.env().PATH}` } };
}
