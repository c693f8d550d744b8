// The extension that runs inside every pi child. It waits for one job and shapes the session around it.
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { notify, Orders } from "./channel.ts";
import { keepParentPrefix } from "./fork.ts";
import { registerMemoryTool } from "./memory-tool.ts";
import { adoptModel } from "./model.ts";
import { replacePersona } from "./persona.ts";
import { type Job, publishJob, SERVE_COMMAND } from "./protocol.ts";
import { applyToolPolicy } from "./tools.ts";
import { askBeforeEachTurn, reportCompactions, takeSteering } from "./turns.ts";
import { warmUp } from "./warm-up.ts";

// Seeding history replaces the session, which loads the bridge again and makes the first `pi` stale.
const LATEST_PI = Symbol.for("pi-delegate.bridge");

export default function bridge(pi: ExtensionAPI): void {
  Reflect.set(globalThis, LATEST_PI, pi);
  pi.registerCommand(SERVE_COMMAND, { handler: (_args, ctx) => serve(ctx) });
}

async function serve(ctx: ExtensionCommandContext): Promise<void> {
  const leave = (): boolean => process.kill(process.pid, "SIGTERM");
  process.once("disconnect", leave);
  if (!process.connected) leave();

  const orders = new Orders();
  const jobOrder = orders.next("job");
  const gotJob = new AbortController();
  orders.on("warm", ({ model }) => warmUp(ctx, model, gotJob.signal));
  const { job } = await jobOrder;
  gotJob.abort();
  publishJob(job);

  if (job.history.length === 0) {
    await begin(ctx, job, orders);
  } else {
    await ctx.newSession({
      setup: async (session) => {
        for (const message of job.history) session.appendMessage(message);
      },
      withSession: (seeded) => begin(seeded, job, orders),
    });
  }
  // pi exits when this handler returns. The parent ends the process once it has the result.
  await new Promise(() => {});
}

async function begin(ctx: ExtensionContext, job: Job, orders: Orders): Promise<void> {
  const pi: ExtensionAPI = Reflect.get(globalThis, LATEST_PI);
  try {
    await adoptModel(pi, ctx, job);
    if (job.memoryFile) registerMemoryTool(pi, job.memoryFile);
    await applyToolPolicy(pi, job, orders);
    if (job.forkOf) keepParentPrefix(pi, ctx, job.history, job.forkOf);
    else replacePersona(pi, job);
    if (job.asksToProceed) askBeforeEachTurn(pi, orders);
    takeSteering(pi, orders);
    reportCompactions(pi);
    pi.sendUserMessage(job.prompt);
  } catch (error) {
    notify(pi, { type: "refused", reason: error instanceof Error ? error.message : String(error) });
  }
}
