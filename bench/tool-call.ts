// What it costs a child's tool call to pass a hook of the parent.
import type { RpcPi } from "../test/rig/rpc.ts";
import { World } from "../test/rig/world.ts";
import { median } from "./statistics.ts";

const CALLS_PER_RUN = 20;
const COUNTING_HOOK = `let reads = 0;
pi.on("tool_call", ({ toolName }) => { if (toolName === "read") reads++; });
pi.registerCommand("reads", { handler: async (_line, ctx) => { ctx.ui.notify(String(reads)); reads = 0; } });`;

/** For each call of one run, the time from the model finishing it to the child's next request. */
async function timeCalls(world: World, pi: RpcPi, parentGates: boolean): Promise<number[]> {
  const times: number[] = [];
  let finishedAt = 0;
  const onFinished = (): void => {
    finishedAt = performance.now();
  };
  world.settings({ parentGates });
  world.child = ({ last, receivedAt }) => {
    if (last.role === "tool") times.push(receivedAt - finishedAt);
    if (times.length === CALLS_PER_RUN) return "done";
    return { calls: [{ name: "read", args: { path: "note" } }], onFinished };
  };
  const { text } = await pi.delegate({ agent: "planner", task: "read" });

  const judged = Number(await pi.command("/reads"));
  if (times.length !== CALLS_PER_RUN || judged !== (parentGates ? CALLS_PER_RUN : 0)) {
    throw new Error(`The hook saw ${judged} of ${times.length} calls: ${text}`);
  }
  return times;
}

export async function measureToolCall(
  rounds: number,
): Promise<{ gatedMs: number; ungatedMs: number }> {
  const world = await World.create();
  try {
    world.write("note", "one line");
    const pi = await world.start({ args: ["-e", world.extension("hook", COUNTING_HOOK)] });
    const gated: number[] = [];
    const ungated: number[] = [];

    // Round 0 warms the parent up, and is not counted.
    for (let round = 0; round <= rounds; round++) {
      for (const parentGates of round % 2 === 0 ? [true, false] : [false, true]) {
        const times = await timeCalls(world, pi, parentGates);
        if (round > 0) (parentGates ? gated : ungated).push(...times);
      }
    }
    return { gatedMs: median(gated), ungatedMs: median(ungated) };
  } finally {
    world.destroy();
  }
}
