// A run gets the model that was meant, and any other choice is said.
import { expect, steps, test, tool } from "../harness.ts";
import { modelEntry } from "../rig/world.ts";

const scout = { agent: "scout", task: "go" };

function offer(world, idsByProvider) {
  const providers = Object.entries(idsByProvider).map(([name, ids]) => [
    name,
    {
      api: "openai-completions",
      baseUrl: `${world.url}/v1`,
      apiKey: "made-up-key",
      models: ids.map((id) => modelEntry(id)),
    },
  ]);
  world.providers(Object.fromEntries(providers));
}

async function choose(pi, model) {
  const { results, text } = await pi.delegate({ ...scout, model });
  return { model: results[0].model, text };
}
const quietly = (model) => ({ model, text: expect.not.stringContaining("means") });
const saying = (model, words) => ({ model, text: expect.stringContaining(words) });

test("an alias means a plain variant from the parent's provider, and anything else is said", async ({
  world,
}) => {
  offer(world, {
    gate: ["main", "acme/opus-4", "acme/opus-4-fast", "acme/opus-5:batch", "haiku-3-thinking"],
    far: ["opus-9", "opus-9-fast", "swift-2"],
  });
  const pi = await world.local({ args: ["--model", "gate/main"] });

  expect(await choose(pi, "opus")).toEqual(quietly("gate/acme/opus-4"));
  expect(await choose(pi, "far/opus")).toEqual(quietly("far/opus-9"));
  expect(await choose(pi, "far/opus-9-fast")).toEqual(quietly("far/opus-9-fast"));
  expect(await choose(pi, "fast")).toEqual(saying("gate/main", "not available; used gate/main"));
  expect(await choose(pi, "haiku")).toEqual(saying("gate/haiku-3-thinking", "a variant"));
  expect(await choose(pi, "swift")).toEqual(saying("far/swift-2", "from another provider"));
});

test("a role may pin provider/alias, and a pin at the wrong provider names the right one", async ({
  world,
}) => {
  offer(world, { lab: ["main"], "far-away-cloud": ["swift-2"] });
  world.roles([
    { name: "alias", model: "scripted/sonnet" },
    { name: "astray", model: "lab/swift-2" },
  ]);
  const pi = await world.local();

  expect((await pi.delegate({ agent: "alias", task: "go" })).results).toMatchObject([
    { status: "completed", model: "scripted/claude-sonnet-4" },
  ]);
  const astray = { model: "near/swift-2", fallbackModels: ["nearer/swift-2"] };
  expect((await pi.delegate({ ...scout, ...astray })).results[0].notes).toEqual(
    expect.arrayContaining([
      expect.stringMatching(
        /"near\/swift-2" in the call .* The nearest is far-away-cloud\/swift-2/,
      ),
      expect.stringMatching(/fallback model .* The nearest is far-away-cloud\/swift-2/),
    ]),
  );
  expect(await pi.delegate({ agent: "astray", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("The nearest is far-away-cloud/swift-2."),
  });
});

test.for(["enabledModels", "--models"])(
  "a model outside %s is never chosen quietly, at any depth",
  async (how, { world }) => {
    const scope = ["scripted/main", "scripted/sonnet-4"];
    offer(world, { scripted: ["main", "sonnet-4", "sonnet-5", "opus-5"] });
    if (how === "enabledModels") world.piSettings({ enabledModels: scope });
    world.settings({ maxDepth: 2 });
    const pi = await world.start({ args: how === "--models" ? [how, scope.join()] : [] });

    expect(await choose(pi, "opus")).toEqual(saying("scripted/main", "among the enabled models"));
    expect(await choose(pi, "sonnet-5")).toEqual(
      saying("scripted/sonnet-5", "outside the enabled"),
    );

    const lead = steps(tool("subagent", { agent: "scout", task: "leaf", model: "sonnet" }));
    world.child = (request) => (request.messages[0].text === "leaf" ? "done" : lead(request));
    expect(
      (await pi.delegate({ agent: "worker", task: "go", model: "sonnet" })).results,
    ).toMatchObject([{ model: "scripted/sonnet-4", children: [{ model: "scripted/sonnet-4" }] }]);
  },
);

test("under a virtual model, the child thinks at the level that was routed", async ({ world }) => {
  const route =
    '(_request, ctx) => ({ model: ctx.modelRegistry.find("scripted", "third"), thinkingLevel: "high" })';
  const router = world.extension(
    "router",
    `pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: ${route} });`,
  );
  world.roles([{ name: "plain" }]);
  const pi = await world.start({ args: ["-e", router, "--model", "router/auto"] });
  await pi.delegate({ agent: "plain", task: "go" });
  expect(world.childRequests[0].body).toMatchObject({ model: "third", reasoning_effort: "high" });
});

test("a pinned model that is missing is refused, and a wish falls to the next tier", async ({
  world,
}) => {
  world.roles([
    { name: "pinned", model: "scripted/othre" },
    { name: "alias", model: "opus" },
    { name: "known", model: "scripted/third" },
  ]);
  const pi = await world.local();
  expect(await pi.delegate({ agent: "pinned", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("The nearest is scripted/other."),
  });
  expect((await pi.delegate({ agent: "alias", task: "go" })).text).toContain(
    '"opus" in the role alias is not available; used scripted/main',
  );
  expect(
    (await pi.delegate({ agent: "known", task: "go", model: "openai/gpt-4o" })).text,
  ).toContain("in the call is not available; used scripted/third");
  world.settings({ defaultModel: "scripted/thrid" });
  expect((await pi.delegate(scout)).text).toContain(
    "in defaultModel is not available. The nearest is scripted/third.",
  );
  expect(world.childRequests.map(({ body }) => body.model)).toEqual(["main", "third"]);
});
