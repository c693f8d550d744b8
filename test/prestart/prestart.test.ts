import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  bash,
  expect,
  expectNoChildren,
  gate,
  piPids,
  servedBy,
  statuses,
  steps,
  tasks,
  tellsPid,
  test,
  until,
} from "../harness.ts";

/** The model has written the call's arguments, and finishes the call when the test says so. */
async function writing(world, args, settings = {}, how = "start") {
  const booted = join(world.root, "booted");
  const spy = world.extension(
    "spy",
    `pi.on("session_start", () => fs.appendFileSync(${JSON.stringify(booted)}, "x"));`,
  );
  world.settings({ extensions: [spy], ...settings });
  const finishCall = gate();
  world.parent = ({ last }) =>
    last.role === "user"
      ? { calls: [{ name: "subagent", args }], writeMs: 100, holdCalls: finishCall }
      : "ok";
  world.child = tellsPid;
  const pi = await world[how]();
  const finishTurn = await pi.begin("go");
  return {
    pi,
    boots: () => (existsSync(booted) ? readFileSync(booted, "utf8").length : 0),
    finish: async () => {
      finishCall.open();
      return (await finishTurn())[0];
    },
  };
}

test("children boot while the call is written, call no model, and serve one run each", async ({
  world,
}) => {
  const { boots, finish } = await writing(world, { tasks: tasks("worker", ..."abcdef") });
  await until(() => boots() === 4);
  const early = piPids(world);
  expect(world.requests).toHaveLength(1);
  const served = servedBy(await finish());
  expect(served.slice(0, 4).sort()).toEqual(early.sort());
  expect(new Set(served).size).toBe(6);
  expect(world.childRequests).toHaveLength(12);
  await expectNoChildren(world);
});

test("one child boots ahead of a list that may still grow, and goes when it does not", async ({
  world,
}) => {
  const { boots, finish } = await writing(world, { tasks: tasks("worker", "a", "b") });
  await until(() => boots() === 3);
  const early = piPids(world);
  world.child = async (request) => {
    await until(() => piPids(world).length <= 2);
    return tellsPid(request);
  };
  const served = servedBy(await finish());
  expect(early.filter((pid) => served.includes(pid))).toHaveLength(2);
  expect(boots()).toBe(3);
  await expectNoChildren(world);
});

test("the next queued task's child boots while others run, within maxConcurrent", async ({
  world,
}) => {
  const { boots, finish } = await writing(
    world,
    { tasks: tasks("worker", "a", "b", "c") },
    { maxConcurrent: 1 },
  );
  await until(() => boots() === 1);
  expect(piPids(world)).toHaveLength(1);
  let duringFirst;
  world.child = async (request) => {
    duringFirst ??= await until(() => boots() === 2 && piPids(world));
    return tellsPid(request);
  };
  expect(
    servedBy(await finish())
      .slice(0, 2)
      .sort(),
  ).toEqual(duringFirst.sort());
});

test.for(["credentials", "extensions", "death"])(
  "a waiting child is not used after a change: %s",
  async (change, { world }) => {
    const { boots, finish } = await writing(world, { agent: "worker", task: "a" });
    await until(() => boots() === 1);
    const [early] = piPids(world);
    if (change === "credentials")
      world.write(join(world.agentDir, "auth.json"), {
        scripted: { type: "api_key", key: "new-key" },
      });
    if (change === "extensions") world.settings({});
    if (change === "death") {
      process.kill(early, "SIGKILL");
      await until(() => !existsSync(`/proc/${early}`));
    }
    const outcome = await finish();
    expect(statuses(outcome)).toEqual(["completed"]);
    expect(servedBy(outcome)).not.toEqual([early]);
    expect(world.childRequests[0].headers.authorization).toBe(
      change === "credentials" ? "Bearer new-key" : "Bearer scripted-key",
    );
    await expectNoChildren(world);
  },
);

test("a folder that is named last still counts", async ({ world }) => {
  world.write("sub/file", "");
  const { boots, finish } = await writing(
    world,
    { agent: "worker", task: "a", cwd: "sub" },
    {},
    "local",
  );
  await until(() => boots() === 1);
  world.child = steps(bash("pwd"));
  expect((await finish()).text).toContain(join(world.project, "sub"));
  await expectNoChildren(world);
});

test.for(["refused", "invalid", "aborted"])(
  "a waiting child is gone when its call is %s",
  async (fate, { world }) => {
    const args = {
      refused: { agent: "nobody", task: "a" },
      invalid: { agent: "scout", task: "a", cleanup: "burn" },
      aborted: { agent: "scout", task: "a" },
    }[fate];
    const { pi, boots, finish } = await writing(
      world,
      args,
      {},
      fate === "aborted" ? "start" : "local",
    );
    await until(() => boots() === 1);
    if (fate === "aborted") await pi.request("abort");
    await finish();
    await expectNoChildren(world);
    expect(world.childRequests).toEqual([]);
  },
);

test("prestart: false boots nothing early", async ({ world }) => {
  const { pi, finish } = await writing(
    world,
    { agent: "worker", task: "a" },
    { prestart: false },
    "local",
  );
  await until(
    () =>
      pi.events.filter((event) => event.assistantMessageEvent?.type === "toolcall_delta").length >
      15,
  );
  // The command waits for the same code to load that prestart would.
  await pi.command("/subagents");
  expect([world.children(), world.localChildren]).toEqual([[], 0]);
  expect(statuses(await finish())).toEqual(["completed"]);
});
