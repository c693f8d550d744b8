import { expect, test } from "vitest";
import { commitMessage } from "../../extensions/subagent/runs/commit-message.ts";

const LONG = "Move every assertion of the file from tape to node:test and keep its comments";

test.for([
  ["Port a/b.js to vitest. Report what you did.", "a/b.js", "Port a/b.js to vitest"],
  ["Port this to vitest.", "a/b.js", "a/b.js: Port this to vitest"],
  ["Drop the text", "a", "a: Drop the text"],
  ["# Fix the\nparser:\n- first this", undefined, "Fix the parser"],
  ["Use names, e.g. Ada. Then stop.", undefined, "Use names, e.g. Ada"],
  ["\u001b[31mFix\u0000 it", undefined, "Fix it"],
  ["{previous}", undefined, "Apply a delegated change"],
  [LONG, undefined, `${LONG.slice(0, -9)}…\n\n${LONG.slice(0, -9)}\ncomments.`],
])("%j with the label %s", ([task, label, message]) => {
  expect(commitMessage({ task, label })).toBe(message);
});
