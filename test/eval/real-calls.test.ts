// The faulty calls that SmolLM2-1.7B-Instruct made in the evaluation. Only the folders that it made
// up are changed, to ones that cannot exist.
import { commitAll, expect, readFixture, test } from "../harness.ts";

const CALLS = JSON.parse(readFixture("inputs/smollm2-calls.json"));

test("each is mended, or gets an error that says what to do", async ({ world }) => {
  world.write("a.txt", "a");
  commitAll(world.project);
  const pi = await world.local();
  for (const { tool, arguments: given, says } of CALLS)
    expect.soft((await pi.call(tool, given)).text, JSON.stringify(given)).toContain(says);

  // Doing as the first error says shows the next fault.
  const withoutCwd = (outputSchema) => {
    const call = CALLS.find((call) => call.arguments.outputSchema === outputSchema);
    return pi.delegate({ ...call.arguments, cwd: undefined, verify: undefined });
  };
  expect((await withoutCwd("git-status")).text).toContain("Without it, the answer is plain text");
  expect((await withoutCwd("null")).results).toMatchObject([{ status: "completed" }]);
});

test("a parameter that does not exist leads to help", async ({ world }) => {
  const pi = await world.local();
  for (const guess of [{ toBranch: "next" }, { denyPaths: ["test/"] }]) {
    const { text } = await pi.delegate({ agent: "scout", task: "go", ...guess });
    expect(text).toContain('{"action": "help"}');
  }
});
