import { finished } from "node:stream/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { eventDecoder } from "../../extensions/subagent/drivers/pi/event-lines.ts";

const RUNS = { seed: 1, numRuns: 300 };
const some = (item, maxLength) => fc.array(item, { maxLength, size: "max" });
const words = (pieces, most = 30) =>
  some(fc.constantFrom(...pieces), most).map((all) => all.join(""));
const PIECES = ["a", " ", "漢字", "🙂", "\u2028", "\n", "\r", '"', "\\", '{"type":"kept"}'];

const anyLine = fc.record({
  junk: fc.constantFrom("", "", "\n", "null\n", "42\n", "hello\n", '{"type":"kept",\n'),
  stray: fc.constantFrom("", "", "stray 🙂"),
  type: fc.constantFrom("kept", "kept", "passed_over"),
  text: words(PIECES, 60),
  ending: fc.constantFrom("\n", "\r\n"),
});
const chunkSizes = (max) => fc.array(fc.integer({ min: 1, max }), { minLength: 1 });

/** Feeds the bytes in chunks of these sizes, over and over. */
async function decode(bytes, sizes, limit) {
  const events = [];
  const decoder = eventDecoder(new Set(["kept"]), (event) => events.push(event), limit);
  for (let at = 0, chunk = 0; at < bytes.length; chunk++) {
    const size = sizes[chunk % sizes.length];
    decoder.write(bytes.subarray(at, at + size));
    at += size;
  }
  await finished(decoder.end());
  return events;
}

test("the decoder gives the same events however its input is cut", async () => {
  const limit = 200;
  const cuts = fc.tuple(...[1, 7, 300, 5000].map(chunkSizes));
  const property = fc.asyncProperty(some(anyLine, 12), cuts, async (lines, cuts) => {
    const expected = [];
    const texts = lines.map(({ junk, stray, type, text, ending }) => {
      const line = stray + JSON.stringify({ type, text }) + ending;
      if (type === "kept" && Buffer.byteLength(line) <= limit) expected.push({ type, text });
      return junk + line;
    });
    const bytes = Buffer.from(texts.join(""));
    for (const sizes of cuts) expect(await decode(bytes, sizes, limit)).toEqual(expected);
  });
  await fc.assert(property, RUNS);
});
