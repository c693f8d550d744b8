import { readFileSync } from "node:fs";
import { expect, steps, tasks, test, tool } from "../harness.ts";

test("long answers share 50 KB fairly, and are whole on disk", async ({ world }) => {
  const answers = {
    huge: "line of text\n".repeat(160_000),
    large: "é".repeat(100_000),
    small: "short and whole",
  };
  world.child = ({ last }) => answers[last.text];
  const { text } = await (await world.local()).delegate({
    tasks: tasks("scout", ...Object.keys(answers)),
  });
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50_000);
  const [huge, large, small] = text.split(/^(?=\[scout-)/m).map((part) => Buffer.byteLength(part));
  expect(Math.min(huge, large)).toBeGreaterThan(24_000);
  expect(small).toBeLessThan(200);
  expect(text).toContain("short and whole");
  const files = [...text.matchAll(/The whole answer .* is in (\S+)/g)].map(([, path]) =>
    readFileSync(path, "utf8"),
  );
  expect(files[0] === answers.huge && files[1] === answers.large).toBe(true);
});

test("another tool's results are not taken for runs", async ({ world }) => {
  const execute = "async () => ({ content: [], details: { results: [{ id: 7, round: 1 }] } })";
  const games = `pi.registerTool({ name: "games", description: "", parameters: { type: "object" }, execute: ${execute} });`;
  world.roles([{ name: "player", extensions: [world.extension("games", games)] }]);
  world.child = steps(tool("games", {}));
  const { results } = await (await world.local()).delegate({ agent: "player", task: "go" });
  expect(results).toMatchObject([{ status: "completed", children: [], changedFiles: [] }]);
});
