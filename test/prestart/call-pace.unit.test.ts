import { expect, test } from "vitest";
import { CallPace } from "../../extensions/subagent/prestart/call-pace.ts";

test.for([
  ["subagent", "a", 1, true],
  ["subagent", "a", 5, false],
  ["bash", "a".repeat(100), 0, true],
  ["bash", "a".repeat(100), 2, false],
  ["ls", "a", 1, false],
])(
  "a call of %s with %s in %i pieces shows an abrupt model: %s",
  ([name, text, pieces, isAbrupt]) => {
    const pace = new CallPace();
    pace.hear({ type: "toolcall_start" }, "m");
    for (let piece = 0; piece < pieces; piece++)
      pace.hear({ type: "toolcall_delta", delta: "x" }, "m");
    pace.hear({ type: "toolcall_end", toolCall: { name, arguments: { text } } }, "m");

    expect([pace.isAbrupt("m"), pace.isAbrupt("other")]).toEqual([isAbrupt, false]);
  },
);
