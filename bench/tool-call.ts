// What it costs a child's tool call to pass a hook of the parent.
import type { RpcPi } from "../test/rig/rpc.ts";
import { World } from "../test/rig/world.ts";
import { printTable, printTargets } from "./report.ts";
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
    // Each call differs, or the child would be stopped as stuck.
    const args = { path: "note", limit: times.length + 1 };
    return { calls: [{ name: "read", args }], onFinished };
  };
  const { text } = await pi.delegate({ agent: "planner", task: "read" });

  const judged = Number(await pi.command("/reads"));
  if (times.length !== CALLS_PER_RUN || judged !== (parentGates ? CALLS_PER_RUN : 0)) {
    throw new Error(`The hook saw ${judged} of ${times.length} calls: ${text}`);
  }
  return times;
}

export async function benchToolCall(rounds = 20): Promise<void> {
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

    printTable(
      ["A child's tool call, with one hook loaded", "Time"],
      [
        ["Through the hook", `${median(gated).toFixed(2)} ms`],
        ["With parentGates: false", `${median(ungated).toFixed(2)} ms`],
      ],
    );
    printTargets([
      ["ms that a hook adds to a child's tool call", median(gated) - median(ungated), 3],
    ]);
  } finally {
    world.destroy();
  }
}
