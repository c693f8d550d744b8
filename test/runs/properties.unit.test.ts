import { finished } from "node:stream/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fairShares } from "../../extensions/subagent/delivery/report.ts";
import { eventDecoder } from "../../extensions/subagent/drivers/pi/event-lines.ts";
import { ENDINGS, isLive } from "../../extensions/subagent/protocol/result.ts";
import { noUsage } from "../../extensions/subagent/protocol/usage.ts";
import { advance, initialState } from "../../extensions/subagent/runs/state.ts";
import { firstBytes, inert } from "../../extensions/subagent/text/format.ts";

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

const anyId = fc.constantFrom("a", "b");
const anyEvent = fc.oneof(
  fc.constant({ type: "begin", at: 1 }),
  fc.constant({ type: "begin", at: 2 }),
  fc.constant({ type: "started" }),
  fc.constant({ type: "text", delta: "partial" }),
  fc.constant({
    type: "message",
    message: { role: "assistant", content: [{ type: "text", text: "said" }], stopReason: "stop" },
  }),
  anyId.map((id) => ({ type: "call", id, summary: "bash" })),
  anyId.map((id) => ({ type: "callEnd", id, changedFiles: [id] })),
  fc.constant({ type: "usage", usage: { ...noUsage(), totalTokens: 10 } }),
  fc.constant({
    type: "nested",
    results: [
      {
        id: "below-1",
        round: 1,
        status: "running",
        changedFiles: [],
        children: [],
        transcriptPath: "t",
      },
    ],
  }),
  fc
    .constantFrom(
      { kind: "answer", text: "the answer" },
      { kind: "failure", error: "its own failure" },
    )
    .map((outcome) => ({ type: "outcome", outcome })),
  fc
    .tuple(fc.constantFrom(...ENDINGS.slice(1)), anyId)
    .map(([status, id]) => ({ type: "stop", status, reason: `reason ${id}` })),
  fc.constant({ type: "end", at: 3 }),
  fc.constant({ type: "detach" }),
  fc.constantFrom("delivered", "skipped").map((delivery) => ({ type: "settle", delivery, at: 4 })),
);

/** What the first reason to stop calls for. A child's outcome counts only once its run has begun. */
function firstReason(events) {
  const begun = events.findIndex(({ type }) => type === "begin");
  const first = events.find(
    ({ type }, at) => type === "stop" || (type === "outcome" && begun >= 0 && at > begun),
  );
  if (first?.type === "stop") return { status: first.status, error: first.reason };
  return first?.outcome.kind === "answer"
    ? { status: "completed", output: "the answer" }
    : { status: "failed", error: first?.outcome.error };
}

test("under any order of events, the first reason to stop wins and an ending is final", () => {
  const lists = { notes: [], toolCalls: [], changedFiles: [], children: [] };
  const queued = {
    status: "queued",
    output: "",
    usage: noUsage(),
    turns: 0,
    delivery: "owed",
    setup: {},
    ...lists,
  };
  const endings = new Set();
  const property = fc.property(some(anyEvent, 60), (events) => {
    let state = initialState(queued);
    let tokens = 0;
    for (const [at, event] of events.entries()) {
      const before = state.record;
      state = advance(state, event);
      const { background, delivery, deliveredAt, ...result } = state.record;
      if (event.type === "usage" && before.status === "running") tokens += 10;
      expect(result.usage.totalTokens).toBe(tokens);
      if (before.status === "running") expect(result.status).not.toBe("queued");
      if (isLive(result)) expect(delivery).toBe("owed");
      if (before.delivery !== "owed") expect(delivery).toBe(before.delivery);
      if (!isLive(before)) expect(before).toMatchObject(result);
      else if (!isLive(result)) {
        expect(result).toMatchObject(firstReason(events.slice(0, at)));
        expect(result.children.filter(isLive)).toEqual([]);
        endings.add(result.status);
      }
    }
  });
  fc.assert(property, RUNS);
  expect([...endings].sort()).toEqual(ENDINGS.toSorted());
});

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
