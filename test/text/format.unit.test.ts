import fc from "fast-check";
import { expect, test } from "vitest";
import { firstBytes, inert } from "../../extensions/subagent/text/format.ts";

const RUNS = { seed: 1, numRuns: 300 };
const some = (item, maxLength) => fc.array(item, { maxLength, size: "max" });
const words = (pieces, most = 30) =>
  some(fc.constantFrom(...pieces), most).map((all) => all.join(""));
const PIECES = ["a", " ", "漢字", "🙂", "\u2028", "\n", "\r", '"', "\\", '{"type":"kept"}'];

test("a cut never splits a character, and inert text holds no control character", () => {
  const escapes = [
    "\x1b",
    "[",
    "]",
    "31m",
    "0;title",
    "\x07",
    "\x9b",
    "\x9d",
    "\b",
    "\u202e",
    "P",
    "\x1b\\",
  ];
  const property = fc.property(words([...PIECES, ...escapes]), fc.nat(59), (text, room) => {
    const cut = firstBytes(text, room);
    expect(text.startsWith(cut) && cut.isWellFormed()).toBe(true);
    expect(Buffer.byteLength(cut)).toBeLessThanOrEqual(room);
    if (cut !== text) expect(Buffer.byteLength(cut)).toBeGreaterThan(room - 4);
    expect(inert(text).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  });
  fc.assert(property, RUNS);
});
