// llama.cpp made no grammar at all for a child whose tools declared a maxLength of thousands.
import { expect, steps, test, tool } from "../harness.ts";

test("a child's own tools declare no length, and refuse a text that is too long", async ({
  world,
}) => {
  world.roles([{ name: "keeper", extends: "planner", memory: "user" }]);
  world.child = steps(
    tool("ask_parent", { question: "q".repeat(4001) }),
    tool("ask_parent", { question: "Which?", options: ["o".repeat(501)] }),
    tool("remember", { note: "n".repeat(2001) }),
    tool("remember", { note: "🙂".repeat(2000) }),
  );
  const { results } = await (await world.local()).delegate({ agent: "keeper", task: "go" });

  const { body, toolResults } = world.childRequests.at(-1);
  expect(JSON.stringify(body.tools)).not.toContain("maxLength");
  expect(toolResults).toEqual([
    "The question has 4001 characters. Shorten it to 4000.",
    "An option has 501 characters. Shorten it to 500.",
    "The note has 2001 characters. Shorten it to 2000.",
    "Saved.",
  ]);
  expect(results[0].question).toBeUndefined();
});
