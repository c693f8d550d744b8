import { calling, expect, gate, statuses, tasks, test, until } from "../harness.ts";

test("eight children start together, and maxConcurrent holds across calls", async ({ world }) => {
  const pi = await world.local();
  const twoCalls = calling(
    ...["a", "b"].map((call) => [
      "subagent",
      { tasks: tasks("scout", ...[1, 2, 3, 4].map((n) => call + n)) },
    ]),
  );
  for (const limit of [8, 3]) {
    world.settings({ maxConcurrent: limit });
    const full = gate();
    let running = 0;
    let most = 0;
    world.child = async () => {
      most = Math.max(most, ++running);
      await full;
      running--;
      return "done";
    };
    const from = pi.events.length;
    const finish = await pi.begin(twoCalls);
    const shownRunning = () => {
      const latest = new Map(
        pi.events
          .slice(from)
          .filter((event) => event.partialResult)
          .map((event) => [event.toolCallId, event.partialResult.details]),
      );
      return [...latest.values()].flatMap(statuses).filter((status) => status === "running");
    };
    // Progress comes on a timer, so it can lag behind the children's requests.
    await until(() => running >= limit && shownRunning().length >= limit);
    expect(shownRunning()).toHaveLength(limit);
    full.open();
    expect((await finish()).flatMap(statuses)).toEqual(Array(8).fill("completed"));
    expect(most).toBe(limit);
  }
});
