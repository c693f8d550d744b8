import { visibleWidth } from "@earendil-works/pi-tui";
import { expect, test } from "vitest";
import { withZeros } from "../../extensions/subagent/protocol/result.ts";
import { drawJob } from "../../extensions/subagent/ui/job-line.ts";

const PLAIN = { fg: (_color, text) => text, bold: (text) => text };
const JOB = {
  id: "job-12",
  label: "\x1b[31mport the tests of the old suite",
  state: "running",
  counts: withZeros({ completed: 228, failed: 12, running: 4, queued: 756 }),
  spentUsd: 14.2,
  forecast: { usd: 45, ms: 3_150_000 },
};

test("at any usual width, a job's line keeps its bar, failures, cost and forecast", () => {
  for (let width = 54; width <= 160; width++) {
    const line = drawJob(JOB, PLAIN, width);
    expect(visibleWidth(line)).toBe(width);
    expect(line).toMatch(/^● job-12 .*█░+ 240\/1000.* 12( failed|✗).*\$14\.20.*~\$59\.20.*~52m/);
    expect(line).not.toContain("\x1b");
  }
});
