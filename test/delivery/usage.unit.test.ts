import { expect, test } from "vitest";
import { UsageForwarder } from "../../extensions/subagent/delivery/usage.ts";
import { noUsage } from "../../extensions/subagent/protocol/usage.ts";

async function forward(responses, jobId, inherited) {
  const entries = [];
  const conversation = { addUsage: (entry) => entries.push(entry) };
  const host = { ready: Promise.resolve(), conversation, inherited };
  const tokens = () => entries.reduce((sum, { usage }) => sum + usage.totalTokens, 0);
  const forwarder = new UsageForwarder(host, jobId);

  for (let sent = 1; sent <= responses; sent++) {
    const usage = { ...noUsage(), totalTokens: 1 };
    forwarder.add(`scout-${sent}`, { provider: "p", model: sent % 2 ? "odd" : "even", usage });
    await host.ready;
    if (sent % 97 === 0) expect(tokens()).toBeGreaterThanOrEqual(0.99 * sent);
  }
  forwarder.flush();
  await host.ready;
  return entries;
}

test("a long job adds few entries to pi's session, and each model's total is exact", async () => {
  const entries = await forward(10_000, "job-1");
  const odd = entries.filter(({ model }) => model === "odd");
  expect(entries.length).toBeLessThan(1100);
  expect(odd.reduce((sum, { usage }) => sum + usage.totalTokens, 0)).toBe(5000);
  expect([entries[99].note, entries.at(-3).note]).toEqual(["scout-100", "job-1"]);
});

test("a single run, and a job in a child, hold nothing back", async () => {
  expect(await forward(300, undefined)).toHaveLength(300);
  expect(await forward(300, "job-1", {})).toHaveLength(300);
});
