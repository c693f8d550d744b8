import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { onTestFinished } from "vitest";
import { processInfo } from "../../extensions/subagent/process/process-table.ts";
import { Sweep } from "../../extensions/subagent/process/sweep.ts";
import { expect, filesBelow, test } from "../harness.ts";
import { ROOT } from "../rig/world.ts";

test("a group counts only while it holds a process that was seen in it", async ({ world }) => {
  const leader = spawn("sh", ["-c", "sleep 120 >/dev/null & echo $!"], {
    detached: true,
    env: world.env(),
  });
  const [[line]] = await Promise.all([once(leader.stdout, "data"), once(leader, "exit")]);
  const { pid, identity } = processInfo(Number(String(line)));
  onTestFinished(() => void (processInfo(pid)?.identity === identity && process.kill(pid)));

  const doomedBy = (id, member) => {
    const marks = { tag: `${world.root}/`, limit: "none" };
    const sweep = new Sweep({
      marks,
      rules: [],
      groups: [{ id, tag: marks.tag, members: [member] }],
    });
    return sweep.survey().doomed.map((info) => info.pid);
  };
  expect(doomedBy(leader.pid, identity)).toEqual([pid]);
  // The group's id and its member's pid have both been used again.
  expect(doomedBy(leader.pid, `${pid}-earlier`)).toEqual([]);
  // The member lives on in another group, and its old one's id is now a stranger's.
  expect(doomedBy(leader.pid, processInfo(process.pid).identity)).toEqual([]);
});

test("only one file asks which system this is", () => {
  const source = join(ROOT, "extensions/subagent");
  const asking = filesBelow(source).filter((file) =>
    /process\.platform|\bplatform\(\)/.test(readFileSync(file, "utf8")),
  );
  expect(asking.map((file) => relative(source, file))).toEqual(["process/system.ts"]);
});
