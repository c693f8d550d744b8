// outputSchema and data.
import { expect, expectNoChildren, fixture, steps, test, tool, until } from "../harness.ts";

const outputSchema = {
  type: "object",
  properties: { lines: { type: "integer" }, kind: { enum: ["code", "text"] } },
  required: ["lines", "kind"],
  additionalProperties: false,
};
const good = { lines: 3, kind: "code" };
const scout = (more) => ({ agent: "scout", task: "go", outputSchema, ...more });

test("the answer comes through submit, and what does not fit goes back with the reasons", async ({
  world,
}) => {
  world.child = steps(tool("submit", { lines: "3", kind: "poem", extra: 1 }), tool("submit", good));
  const { results, text } = await (await world.start()).delegate(scout());
  expect(results).toMatchObject([
    { status: "completed", data: good, output: JSON.stringify(good) },
  ]);
  expect(text.endsWith(JSON.stringify(good))).toBe(true);
  expect(world.childRequests).toHaveLength(2);
  expect(
    world.childRequests[0].body.tools.find((item) => item.function.name === "submit").function
      .parameters,
  ).toMatchObject(outputSchema);
  expect(world.childRequests[1].last.text).toMatch(
    /"extra".*\/lines must be integer.*\/kind .*\["code","text"\]/s,
  );
  await expectNoChildren(world);
});

test("an answer that never fits is a failure without data", async ({ world }) => {
  const { results } = await (await world.local()).delegate(
    scout({ outputSchema: JSON.stringify(outputSchema) }),
  );
  expect(results).toMatchObject([
    { status: "failed", error: "The answer does not fit outputSchema: it is not JSON." },
  ]);
  expect([results[0].data, world.childRequests.length]).toEqual([undefined, 3]);
});

test("the last submission that did not fit is the partial output, once", async ({ world }) => {
  const misfit = (lines) => tool("submit", { lines, kind: "poem" });
  world.child = steps(misfit(1), misfit(2), "Sorry.");
  const { results, text } = await (await world.local()).delegate(scout());
  const output = '{"lines":2,"kind":"poem"}\n\nSorry.';
  expect(results).toMatchObject([{ status: "failed", output }]);
  expect(results[0].data).toBeUndefined();
  expect(text).toContain(`Partial output, not a finished answer:\n${output}`);
});

test("a role's schema may be of any type, holds in a follow-up, and gives scripts a value", async ({
  world,
}) => {
  world.roles([
    {
      name: "lister",
      tools: [],
      outputSchema: {
        type: "array",
        items: { $ref: "#/$defs/n" },
        $defs: { n: { type: "number" } },
      },
    },
  ]);
  world.child = () => tool("submit", { value: [20, 22] });
  const pi = await world.local({ args: ["--tools", "+codemode"] });
  const code =
    'const { results } = await tools.subagent({ agent: "lister", task: "go" }); return results[0].data[0] + results[0].data[1];';
  expect((await pi.call("codemode", { code })).text).toContain("42");
  expect((await pi.control("send", "lister-1", "again")).results[0].data).toEqual([20, 22]);
});

test("a fork and an outside agent answer with JSON text", async ({ world }) => {
  world.roles([
    { name: "outside", command: [process.execPath, fixture("acp-agent.mjs")], retries: 0 },
  ]);
  world.child = () => `Here it is:\n\`\`\`json\n${JSON.stringify(good)}\n\`\`\``;
  const pi = await world.local();
  expect((await pi.delegate(scout({ fork: true }))).results[0].data).toEqual(good);
  expect(world.childRequests[0]).toMatchObject({
    tools: world.parentRequests[0].tools,
    last: { text: expect.stringContaining('"additionalProperties"') },
  });
  expect(
    (await pi.delegate(scout({ agent: "outside", task: `say ${JSON.stringify(good)}` }))).results[0]
      .data,
  ).toEqual(good);
});

test("a bad schema is refused before anything starts", async ({ world }) => {
  const outcome = await (await world.local()).delegate({
    tasks: [scout(), scout({ outputSchema: { type: "strng" } })],
  });
  expect(outcome).toMatchObject({
    isError: true,
    results: [],
    text: expect.stringContaining("outputSchema is not a valid JSON Schema"),
  });
  expect(world.childRequests).toEqual([]);
});

test("submit stays with the model where all other tools are reached through scripts", async ({
  world,
}) => {
  world.piSettings({ codemode: { mode: "only" } });
  world.roles([{ name: "scripter", tools: ["read", "codemode"], outputSchema, maxTurns: 3 }]);
  const script = tool("codemode", { code: `await tools.submit(${JSON.stringify(good)})` });
  world.child = ({ tools }) => (tools.includes("submit") ? tool("submit", good) : script);
  const pi = await world.local({ args: ["--tools", "+codemode"] });
  await pi.command("/subagents run scripter go");
  const { results } = await until(() => pi.pushes()[0]);
  expect(results).toMatchObject([{ status: "completed", data: good }]);
});
