// Every model that works in the parent works in a child.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { bash, expect, filesBelow, statuses, steps, test, tool } from "../harness.ts";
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

const providerConfig = (world, apiKey) =>
  JSON.stringify({
    api: "openai-completions",
    baseUrl: `${world.url}/v1`,
    apiKey,
    models: [modelEntry("inhouse")],
  });

test("a provider that an extension registered is carried over", async ({ world }) => {
  const provider = world.extension(
    "provider",
    `pi.registerProvider("corp", ${providerConfig(world, "corp-secret-key")});`,
  );
  const pi = await world.start({ args: ["-e", provider, "--model", "corp/inhouse"] });
  expect((await pi.delegate(scout)).results).toMatchObject([
    { status: "completed", model: "corp/inhouse" },
  ]);
  expect(world.childRequests[0].headers.authorization).toBe("Bearer corp-secret-key");
});

test("under a virtual model, the child gets the model that answered", async ({ world }) => {
  const route =
    '(_request, ctx) => ({ model: ctx.modelRegistry.find("scripted", "third"), thinkingLevel: "low" })';
  const router = world.extension(
    "router",
    `pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: ${route} });`,
  );
  const pi = await world.start({ args: ["-e", router, "--model", "router/auto"] });
  expect((await pi.delegate(scout)).results).toMatchObject([
    { status: "completed", model: "scripted/third" },
  ]);
});

test("--api-key reaches the child, wins over a saved key, and shows nowhere", async ({ world }) => {
  const key = "!flag-$HOME-0123456789";
  world.write(join(world.agentDir, "auth.json"), {
    scripted: { type: "api_key", key: "saved-key" },
  });
  const argv = join(world.root, "argv");
  world.settings({
    extensions: [
      world.extension(
        "spy",
        `fs.writeFileSync(${JSON.stringify(argv)}, JSON.stringify([process.argv, process.env]));`,
      ),
    ],
  });
  world.child = steps(bash("env"), { status: 401, text: `Incorrect key: ${key}` });
  const pi = await world.start({
    session: true,
    args: ["--model", "scripted/main", "--api-key", key],
  });
  const outcome = await pi.delegate(scout);
  expect(world.childRequests.map(({ headers }) => headers.authorization)).toEqual([
    `Bearer ${key}`,
    `Bearer ${key}`,
  ]);
  expect(outcome.text).toContain("Incorrect key: [key]");
  await pi.quit();
  expect(readFileSync(argv, "utf8")).toContain("--no-extensions");
  expect(
    filesBelow(world.root).filter((file) => readFileSync(file, "utf8").includes("0123456789")),
  ).toEqual([]);
});
