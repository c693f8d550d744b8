import { expect, test } from "vitest";
import { costsByModel, describeModelCost } from "../../extensions/subagent/protocol/model-costs.ts";

const round = (model, total, state, more = {}) => ({
  model,
  status: "completed",
  usage: { cost: total === null ? null : { total } },
  changes: state && { state },
  ...more,
});

test("each model is charged for its own share of a run, and credited with what it landed", () => {
  const escalations = [{ from: "small", to: "large", spentUsd: 0.25 }];
  const runs = [
    [round("small", 0.1, "applied")],
    [round("small", 0.05, undefined, { status: "needs_input" }), round("small", 0.1, "applied")],
    [round("large", 2.25, "applied", { escalations })],
    [round("small", 0.2, "kept")],
    [round("small", 0.3, "applied", { status: "failed" })],
    // These two do not count: one only looked, and one has not begun.
    [round("small", 9)],
    [round("small", 0, undefined, { status: "queued", verify: {} })],
    [round("acp/other", null, "undone")],
  ];
  expect(costsByModel(runs).map(describeModelCost)).toEqual([
    "small: $0.50 per landed change · 2 landed, 1 escalated of 5 runs",
    "acp/other: at least $0.00 for no landed change · 0 landed, 0 escalated of 1 run",
    "large: $2.00 per landed change · 1 landed, 0 escalated of 1 run",
  ]);
});
