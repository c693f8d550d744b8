import { expect, test } from "vitest";
import { noUsage } from "../../extensions/subagent/protocol/usage.ts";
import { runCard } from "../../extensions/subagent/ui/card.ts";

const PLAIN = { fg: (_color, text) => text, bold: (text) => text };

test("a card names the branch of changes that are not in the working tree", () => {
  const result = {
    id: "worker-1",
    status: "completed",
    output: "",
    durationMs: 0,
    usage: noUsage(),
    notes: [],
    children: [],
    changedFiles: ["a.js"],
    changes: { state: "applied", files: 1, added: 2, removed: 0, branch: "port" },
  };
  const card = runCard({ results: [result] }, { theme: PLAIN, expanded: false, waiting: false });
  expect(card.render(60)).toContain("  +2 -0 in 1 file · applied (branch port)");
});
