import fc from "fast-check";
import { fairShares, report } from "../../extensions/subagent/delivery/report.ts";
import { noUsage } from "../../extensions/subagent/protocol/usage.ts";
import { expect, test } from "../harness.ts";

const RUNS = { seed: 1, numRuns: 300 };
const some = (item, maxLength) => fc.array(item, { maxLength, size: "max" });

test("shares use the budget, and nobody is cut while another gets more", () => {
  const anyWant = fc.oneof(...[9, 999, 99_999].map((most) => fc.nat(most)));
  const property = fc.property(some(anyWant, 8), fc.nat(49_999), (wants, budget) => {
    const shares = fairShares(wants, budget);
    const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
    expect(sum(shares)).toBeLessThanOrEqual(budget);
    expect(sum(shares)).toBeGreaterThanOrEqual(Math.min(budget, sum(wants)) - wants.length);
    for (const [index, share] of shares.entries()) {
      expect(share).toBeLessThanOrEqual(wants[index]);
      if (share < wants[index]) expect(share + 1).toBeGreaterThanOrEqual(Math.max(...shares));
    }
  });
  fc.assert(property, RUNS);
});

test.for([9, 200, 2000])(
  "a report on %i long results stays within 50 KB, and names every run that did not complete",
  (amount) => {
    const runs = Array.from({ length: amount }, (_, index) => {
      const record = {
        id: `scout-${index + 1}`,
        round: 1,
        notes: [],
        status: index % 3 ? "completed" : "failed",
        output: `answer ${index + 1} ${"é".repeat(9000)}`,
      };
      const rest = {
        title: "task",
        model: "a/b",
        durationMs: 1,
        usage: noUsage(),
        changedFiles: [],
        toolCalls: [],
      };
      return { record, dir: "/runs/of/a/session", result: () => ({ ...record, ...rest }) };
    });
    const files = {};
    const store = {
      saveAnswer: (dir, name, text) =>
        Object.assign(files, { [name]: text }) && `${dir}/answer-${name}.md`,
    };

    const text = report(runs, store, 20);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50_000);
    expect(text.split("\n")[1]).toBe(
      `failed: ${runs
        .filter((_, index) => index % 3 === 0)
        .map(({ record }) => record.id)
        .join(", ")}`,
    );
    expect(text).toContain("answer 1 é");
    expect(files[/answer-(all-\w+)/.exec(text)[1]]).toContain(runs.at(-1).record.output);
  },
);
