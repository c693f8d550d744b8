import { defineConfig } from "vitest/config";
import { common } from "../vitest.config.ts";

// The files end in .check.ts, which keeps them out of npm test.
export default defineConfig({ test: { ...common, include: ["test/guards/*.check.ts"] } });
