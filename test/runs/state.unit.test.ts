import fc from "fast-check";
import { expect, test } from "vitest";
import { ENDINGS, isLive } from "../../extensions/subagent/protocol/result.ts";
import { noUsage } from "../../extensions/subagent/protocol/usage.ts";
import { advance, initialState } from "../../extensions/subagent/runs/state.ts";

const RUNS = { seed: 1, numRuns: 300 };
const some = (item, maxLength) => fc.array(item, { maxLength, size: "max" });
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

test("an answer stays handed in until its run has ended as completed", () => {
  const record = { status: "running", isHandedIn: true, notes: [], toolCalls: [], children: [] };
  const outcome = { kind: "answer", text: "Done." };
  const decided = advance(initialState(record), { type: "outcome", outcome });
  expect(decided.record.isHandedIn).toBe(true);
  expect(advance(decided, { type: "end", at: 1 }).record.isHandedIn).toBeUndefined();
});
