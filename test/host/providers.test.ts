// Every model that works in the parent works in a child.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { bash, expect, statuses, steps, test, tool } from "../harness.ts";
import { modelEntry } from "../rig/world.ts";

const scout = { agent: "scout", task: "go" };

function providerOfCode(world) {
  const config = {
    baseUrl: `${world.url}/v1`,
    apiKey: "corp-secret-key",
    api: "corp-api",
    models: [modelEntry("inhouse"), modelEntry("small")],
  };
  return world.extension(
    "provider",
    `const { streamSimple } = await import("@earendil-works/pi-ai");
    pi.registerProvider("corp", { ...${JSON.stringify(config)}, streamSimple: (model, context, options) =>
      streamSimple({ ...model, api: "openai-completions" }, context, { ...options, headers: { "x-pid": String(process.pid) } }) });`,
  );
}

test("a provider made of code, and the only one, serves children at any depth from the parent", async ({
  world,
}) => {
  rmSync(join(world.agentDir, "models.json"));
  world.settings({ maxDepth: 2 });
  const lead = steps(tool("subagent", { agent: "scout", task: "leaf", model: "small" }));
  world.child = (request) =>
    (request.messages[0].text === "leaf" ? steps(bash("echo clue")) : lead)(request);
  const pi = await world.start({ args: ["-e", providerOfCode(world), "--model", "corp/inhouse"] });

  expect((await pi.delegate({ agent: "worker", task: "go" })).results).toMatchObject([
    {
      model: "corp/inhouse",
      output: expect.stringContaining("clue"),
      children: [{ model: "corp/small" }],
    },
  ]);
  expect(new Set(world.childRequests.map(({ headers }) => headers["x-pid"]))).toEqual(
    new Set([String(pi.process.pid)]),
  );
});

test("a provider that is also listed in extensions goes on working", async ({ world }) => {
  const provider = providerOfCode(world);
  world.settings({ extensions: [provider] });
  const pi = await world.local({ args: ["-e", provider, "--model", "corp/inhouse"] });
  expect(statuses(await pi.delegate(scout))).toEqual(["completed"]);
});

test("a virtual model can be named, and is routed in the parent", async ({ world }) => {
  const route =
    '(_request, ctx) => ({ model: ctx.modelRegistry.find("scripted", "third"), thinkingLevel: "high" })';
  const router = world.extension(
    "router",
    `pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: ${route} });`,
  );
  const pi = await world.local({ args: ["-e", router] });
  expect(statuses(await pi.delegate({ ...scout, model: "router/auto" }))).toEqual(["completed"]);
  expect(world.childRequests[0].body).toMatchObject({ model: "third", reasoning_effort: "high" });
});

test("hooks on provider requests apply, in the parent or in the child that alone loads them", async ({
  world,
}) => {
  const stamp = (name) =>
    world.extension(
      name,
      `pi.on("before_provider_request", ({ payload }, ctx) => ({ ...payload, ${name}: ctx.model.id }));`,
    );
  world.roles([{ name: "stamped", extensions: [stamp("inChild")] }]);
  const pi = await world.local({ args: ["-e", stamp("inParent")] });
  await pi.delegate({ ...scout, model: "other" });
  await pi.delegate({ agent: "stamped", task: "go" });
  expect(world.childRequests.map(({ body }) => body)).toMatchObject([
    { inParent: "other" },
    { inChild: "main" },
  ]);
});
