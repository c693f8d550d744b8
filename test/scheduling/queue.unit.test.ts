import { setImmediate as nextTick } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Queue } from "../../extensions/subagent/scheduling/queue.ts";

const upTo = (max) => fc.integer({ min: 1, max });
/** A move adds a job to a lane or ends a running job. `settles` lets the queue act before the next. */
const anyMove = fc.record({ adds: fc.boolean(), which: fc.nat(20), settles: fc.boolean() });
const anyMoves = fc.array(anyMove, { maxLength: 60, size: "max" });
const anyWidths = fc.array(upTo(4), { minLength: 1, maxLength: 4 });

async function play(slots, widths, moves) {
  const queue = new Queue();
  const calls = widths.map((width) => ({
    lane: queue.openLane(width, slots),
    added: [],
    begun: [],
  }));
  const running = [];
  const runningIn = (call) => running.filter((job) => job.call === call).length;
  const breaches = [];

  const add = (call) => {
    const number = call.added.length;
    call.added.push(number);
    queue.add(call.lane, () => {
      const { promise, resolve } = Promise.withResolvers();
      call.begun.push(number);
      running.push({ call, end: resolve });
      if (running.length > slots) breaches.push("over the slots");
      if (runningIn(call) > call.lane.width) breaches.push("over the width");
      return promise;
    });
  };
  const end = (which) => running.splice(which % running.length, 1)[0]?.end();
  const settle = async () => {
    await nextTick();
    const couldBegin = (call) =>
      call.begun.length < call.added.length && runningIn(call) < call.lane.width;
    if (running.length < slots && calls.some(couldBegin)) breaches.push("a slot is idle");
  };

  for (const { adds, which, settles } of moves) {
    if (adds) add(calls[which % calls.length]);
    else end(which);
    if (settles) await settle();
  }
  await settle();
  while (running.length > 0) {
    end(0);
    await settle();
  }
  return { calls, breaches };
}

test("slots and lane widths hold, no slot idles, and each lane runs its jobs once and in order", async () => {
  const property = fc.asyncProperty(upTo(6), anyWidths, anyMoves, async (...game) => {
    const { calls, breaches } = await play(...game);
    expect(breaches).toEqual([]);
    for (const { added, begun } of calls) expect(begun).toEqual(added);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
