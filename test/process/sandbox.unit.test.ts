import { sandboxPrefix } from "../../extensions/subagent/process/sandbox.ts";
import { expect, test } from "../harness.ts";

test("on macOS, a folder's name stays out of the sandbox profile", ({ world }) => {
  const folder = `${world.project}/a") (allow "b`;
  world.write(`${folder}/file`, "");
  expect(sandboxPrefix([folder], { platform: "darwin" })).toEqual([
    "sandbox-exec",
    "-D",
    `ROOT0=${folder}`,
    "-p",
    '(version 1)(allow default)(deny file-write* (subpath (param "ROOT0")))',
  ]);
});
