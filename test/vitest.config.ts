import { join } from "node:path";
import { defineConfig, type TestUserConfig } from "vitest/config";
import { SHARED_TMP, scratchFolder } from "./rig/scratch.ts";
import { SlowestFirst } from "./rig/sequencer.ts";

/** Also for the suites that try other people's programs. */
export const common = {
  setupFiles: ["test/rig/no-pi.ts"],
  testTimeout: 120_000,
  hookTimeout: 120_000,
  maxWorkers: 3,
  maxConcurrency: 2,
  sequence: { sequencer: SlowestFirst },
  // Each worker imports pi once. It has to be a process: a thread cannot change its home folder.
  isolate: false,
  pool: "forks",
  // Keeps pi from the real home while no world holds the environment.
  env: { PI_CODING_AGENT_DIR: join(SHARED_TMP, "no-world/agent") },
} satisfies TestUserConfig;

export default defineConfig({
  test: {
    ...common,
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/rig/bundle.ts"],
    provide: { startsQuickly: !process.env.PI_DELEGATE_TEST_FROM_SOURCE },
    // Two cores stay busy even while two workers wait for a timer or a grace period.
    maxWorkers: 4,
    env: { ...common.env, TMPDIR: scratchFolder() },
  },
});
