import { onTestFinished, vi } from "vitest";
import { sandboxPrefix } from "../../extensions/subagent/process/sandbox.ts";
import { expect, test } from "../harness.ts";

test("on macOS, a folder's name stays out of the sandbox profile", ({ world }) => {
  const folder = `${world.project}/a") (allow "b`;
  world.write(`${folder}/file`, "");
  vi.stubEnv("PI_DELEGATE_AS_MACOS", "/usr/bin");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(sandboxPrefix([folder])).toEqual([
    "/usr/bin/sandbox-exec",
    "-D",
    `ROOT0=${folder}`,
    "-p",
    '(version 1)(allow default)(deny file-write* (subpath (param "ROOT0")))',
  ]);
});
