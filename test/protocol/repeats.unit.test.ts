import { expect, test } from "vitest";
import { Repeats } from "../../extensions/subagent/protocol/repeats.ts";

const same = { summary: "bash ls", input: { command: "ls" }, result: "a", durationMs: 3 };
const times = (amount, ...calls) => Array(amount).fill(calls).flat();

/** The verdicts, each with the number of its call. */
function verdicts(most, calls) {
  const repeats = new Repeats(most);
  return calls.flatMap((call, index) => {
    const verdict = repeats.count(structuredClone(call));
    return verdict ? `${verdict.kind} ${index + 1}` : [];
  });
}

test.for([
  ["the same call and result", 20, times(20, same), ["remind 5", "stuck 20"]],
  ["a limit below five", 3, times(3, same), ["stuck 3"]],
  ["no limit", 0, times(50, same), []],
  ["a result that changes", 20, times(20, same, { ...same, result: "b" }), []],
  ["another call in between", 20, times(20, same, { ...same, input: {}, durationMs: 2000 }), []],
  ["slow calls", 20, times(50, { ...same, durationMs: 1001 }), []],
  [
    "one slow call",
    6,
    times(6, same).toSpliced(2, 0, { ...same, durationMs: 2000 }),
    ["remind 6", "stuck 7"],
  ],
])("repeats with %s", ([, most, calls, expected]) => {
  expect(verdicts(most, calls)).toEqual(expected);
});
