import { once } from "node:events";
import { expect, test } from "vitest";
import { Channel } from "../../extensions/subagent/protocol/channel.ts";
import { gate } from "../harness.ts";
import { portPair } from "../rig/ports.ts";

function connect(farHandlers, nearHandlers = {}) {
  const { near, far } = portPair();
  return { near: new Channel(near, nearHandlers), far: new Channel(far, farHandlers) };
}

/** A handler that tells when it is at work, and ends when it is aborted. */
function untilAborted() {
  const serving = gate();
  const handler = async (_input, { signal }) => {
    serving.open(signal);
    await once(signal, "abort");
    return "partial work";
  };
  return { serving, handler };
}

test("parallel requests get their own answers, in any order and in both directions", async () => {
  const slow = gate();
  const { near, far } = connect(
    { echo: (word) => (word === "slow" ? slow : word) },
    { double: (number) => 2 * number },
  );
  const first = near.request("echo", "slow");
  const others = [near.request("echo", "quick"), far.request("double", 21)];
  expect(await Promise.all(others)).toEqual(["quick", 42]);
  slow.open("at last");
  expect(await first).toBe("at last");
});

test("an error keeps its message, and the channel goes on", async () => {
  const { near } = connect({
    throws: () => {
      throw new Error("no key");
    },
    rejects: () => Promise.reject("plain text"),
    nothing: () => {},
  });
  await expect(near.request("throws")).rejects.toThrow("no key");
  await expect(near.request("rejects")).rejects.toThrow("plain text");
  await expect(near.request("other")).rejects.toThrow('"other" is not served');
  expect(await near.request("nothing")).toBeUndefined();
});

test("a cancellation reaches its own request only, which still answers", async () => {
  const [one, other] = [untilAborted(), untilAborted()];
  const { near } = connect({ one: one.handler, other: other.handler });
  const controller = new AbortController();
  void near.request("other");
  const answer = near.request("one", null, { signal: controller.signal });
  await one.serving;
  controller.abort();
  expect(await answer).toBe("partial work");
  expect((await other.serving).aborted).toBe(false);
});

test("a request that is cancelled beforehand is never sent", async () => {
  const served = [];
  const { near } = connect({ note: (word) => served.push(word) });
  await expect(near.request("note", "early", { signal: AbortSignal.abort() })).rejects.toThrow();
  await near.request("note", "later");
  expect(served).toEqual(["later"]);
});

test("progress goes to its own request, in order, and ends with the answer", async () => {
  let report;
  const { near } = connect({
    count: (from, { progress }) => {
      report = progress;
      for (const step of [0, 1, 2]) progress(from + step);
    },
  });
  const seen = { 10: [], 20: [] };
  await Promise.all(
    [10, 20].map((from) => near.request("count", from, { progress: (at) => seen[from].push(at) })),
  );
  report("too late");
  await near.request("count", 30);
  expect(seen).toEqual({ 10: [10, 11, 12], 20: [20, 21, 22] });
});

test("closing fails what waits, aborts what is served, and takes no more", async () => {
  const [here, there] = [untilAborted(), untilAborted()];
  const { near, far } = connect({ wait: there.handler }, { wait: here.handler });
  const waiting = near.request("wait");
  void far.request("wait");
  const [served] = await Promise.all([here.serving, there.serving]);
  near.close("The child has exited.");
  await expect(waiting).rejects.toThrow("The child has exited.");
  expect(served.aborted).toBe(true);
  await expect(near.request("wait")).rejects.toThrow(/closed/);
});

test("an answer that JSON cannot hold is an error, and such progress is left out", async () => {
  const circle = {};
  circle.itself = circle;
  const { near } = connect({
    circle: () => circle,
    count: (_input, { progress }) => {
      for (const update of [1, 2n, 3]) progress(update);
    },
  });
  const seen = [];
  await near.request("count", null, { progress: (update) => seen.push(update) });
  expect(seen).toEqual([1, 3]);
  await expect(near.request("circle")).rejects.toThrow(/circular/);
});
