// The harness, on the scripted model. No test runs a real one.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { evaluate } from "../../eval/evaluate.ts";
import { HELD_OUT } from "../../eval/requests.ts";
import { bash, expect, steps, test, tool } from "../harness.ts";
import { ROOT } from "../rig/world.ts";

async function report(world, ...names) {
  const lines = [];
  // pi takes this variable, which the test run sets, over the home folder.
  const env = world.env({ PI_CODING_AGENT_DIR: world.agentDir });
  await evaluate({ model: "scripted/other", folder: world.root, env }, names, (line) =>
    lines.push(line),
  );
  return lines.join("\n");
}

test("a first reply is scored, and neither run nor asked for again", async ({ world }) => {
  // Most who run it have this very package installed.
  world.piSettings({ packages: [ROOT] });
  const trace = join(world.root, "ran");
  const calls = [
    { name: "subagent", args: { agent: "scout", timeoutMs: "soon" } },
    { name: "subagent", args: { agent: "worker", task: "go" } },
    ...bash(`sleep 0; touch ${trace}`).calls,
  ];
  world.parent = () => ({ calls });

  const text = await report(world, "held-out.polling");
  expect(text).toContain("held-out.polling: WRONG (delegates: NO, noPolling: NO)");
  expect(text).toMatch(/refused: .*timeoutMs/);
  expect(existsSync(trace)).toBe(false);
  expect(world.requests).toMatchObject([{ body: { model: "other" } }]);
  const { earlier } = HELD_OUT.find(({ name }) => name === "polling");
  expect(world.requests[0].toolResults).toEqual([earlier[0].result]);
});

test("a whole task is judged by the project's tests", async ({ world }) => {
  const edits = [{ oldText: "price + amount", newText: "price * amount" }];
  world.child = steps(tool("edit", { path: "src/cart.js", edits }), "Done.");

  expect(await report(world, "tasks.fix")).toBe(
    "tasks.fix: completed (landed: yes, tests pass: yes)\n  Done.",
  );
  expect(world.parentRequests).toEqual([]);
});

test("an objection is put to the model in the product's own words", async ({ world }) => {
  world.child = steps(tool("read", { path: "made-up.js" }), "Done.");

  expect(await report(world, "tasks.objection")).toContain("a call succeeds: NO, tests pass: NO");
  expect(world.requests[0].last.text).toContain("The check failed: node --test");
});

test("a provider's failure is not scored", async ({ world }) => {
  world.parent = () => ({ status: 401, text: "bad key" });
  await expect(report(world, "tuning.small")).rejects.toThrow(/did not answer.*bad key/);
});
