import { expect, gate, tasks, test } from "../harness.ts";

test("results list changed files, and warn only when overlapping runs share one", async ({
  world,
}) => {
  const both = gate();
  world.child = async ({ messages, toolResults }) => {
    const own = messages[0].text;
    if (toolResults.length === 0) {
      const writes = ["shared.txt", `./${own}.txt`].map((path) => ({
        name: "write",
        args: { path, content: own },
      }));
      return {
        calls: [
          ...writes,
          { name: "edit", args: { path: "absent.txt", edits: [{ oldText: "a", newText: "b" }] } },
        ],
      };
    }
    if (world.childRequests.length >= 4) both.open();
    await both;
    return "written";
  };
  const pi = await world.local();
  const { results, text } = await pi.delegate({ tasks: tasks("worker", "a", "b") });
  expect(results.map(({ changedFiles }) => changedFiles.sort())).toEqual([
    ["a.txt", "shared.txt"],
    ["b.txt", "shared.txt"],
  ]);
  expect(text).toMatch(/Warning: worker-\d ran at the same time and also changed shared\.txt\./);
  expect((await pi.delegate({ agent: "worker", task: "c" })).text).not.toContain("Warning");
});
