import { vi } from "vitest";
import { Engine } from "../../extensions/subagent/engine/engine.ts";
import { expect, test } from "../harness.ts";

const ORDERER = `const heard = [];
for (const name of ["started", "ended"]) pi.events.on("subagent:" + name, (result) => heard.push(name + " " + result.status));
pi.registerCommand("order", { handler: (line, ctx) => new Promise((resolve) => {
  const stop = pi.events.on("subagent:run:7", (reply) => { stop(); ctx.ui.notify(JSON.stringify({ heard, ...reply })); resolve(); });
  pi.events.emit("subagent:run", { id: "7", request: JSON.parse(line) });
}) });`;

test("another extension starts a call, hears of its run, and alone gets the result", async ({
  world,
}) => {
  world.child = () => "FOUND";
  const pi = await world.start({ args: ["-e", world.extension("orderer", ORDERER)] });
  const order = async (request) =>
    JSON.parse(await pi.command(`/order ${JSON.stringify(request)}`));

  expect(await order({ agent: "scout", task: "a" })).toMatchObject({
    heard: ["started running", "ended completed"],
    results: [{ id: "scout-1", output: "FOUND" }],
  });
  expect((await order({ agent: "nobody", task: "a" })).error).toContain("nobody");
  expect((await order({ agent: "scout", task: "a", cleanup: "burn" })).error).toContain("cleanup");

  await pi.prompt("any news?");
  expect(pi.pushes()).toEqual([]);
});

test("once the engine has closed, a call starts nothing", async ({
  world,
  onTestFinished,
  skip,
}) => {
  skip(process.env.PI_DELEGATE_TEST_PI !== undefined, "needs the engine in this process");
  const noted = vi.spyOn(Engine.prototype, "noteParentCallEnd");
  onTestFinished(() => noted.mockRestore());
  const pi = await world.local();
  await pi.delegate({ agent: "scout", task: "in time" });
  await noted.mock.contexts[0].close("pi quit");

  for (const late of [
    await pi.delegate({ agent: "scout", task: "late" }),
    await pi.control("send", "scout-1", "late"),
  ]) {
    expect(late).toMatchObject({ isError: true, text: expect.stringContaining("session ended") });
  }
  expect(world.childRequests).toHaveLength(1);
});
