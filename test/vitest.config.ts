import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { SlowestFirst } from "./rig/sequencer.ts";
import { SHARED_TMP } from "./rig/world.ts";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/rig/no-pi.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // A third worker uses the time in which the others wait for a timer or a grace period.
    maxWorkers: 3,
    maxConcurrency: 2,
    sequence: { sequencer: SlowestFirst },
    // Each worker imports pi once. It has to be a process: a thread cannot change its home folder.
    isolate: false,
    pool: "forks",
    // Keeps pi from the real home while no world holds the environment.
    env: { PI_CODING_AGENT_DIR: join(SHARED_TMP, "no-world/agent") },
  },
});
