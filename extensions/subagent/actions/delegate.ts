// Starts a call as a job, and waits for it or leaves it in the background.

import type { Engine } from "../engine/engine.ts";
import type { Plan } from "../planning/plan.ts";
import { planRequest } from "../planning/planner.ts";
import type { SubagentRequest } from "../planning/request.ts";
import type { StartedTasks } from "../scheduling/scheduler.ts";
import { Refusal } from "../util/errors.ts";
import {
  type ActionResult,
  type Caller,
  handOver,
  isScriptCall,
  usersWords,
  waitFor,
  withClaim,
} from "./waiting.ts";

export async function delegate(
  engine: Engine,
  request: SubagentRequest,
  caller: Caller,
): Promise<ActionResult> {
  const { scheduler, prestart, host } = engine;
  const remarks = caller.isUser
    ? [usersWords("The user started this run, with the task", request.task ?? "")]
    : [];
  const plans = await planRequest(request, engine, remarks).finally(() =>
    prestart.forget(caller.id),
  );
  return carryOut(engine, plans, caller, () =>
    scheduler.start(request, plans, host.conversation.latestEntry),
  );
}

export function checkStillWanted({ isClosed }: Engine, { signal }: Caller): void {
  if (signal?.aborted) throw new Refusal("The call was aborted before anything started.");
  if (isClosed) throw new Refusal("The session ended before anything started.");
}

export async function carryOut(
  engine: Engine,
  plans: Plan[],
  caller: Caller,
  start: () => StartedTasks,
): Promise<ActionResult> {
  checkStillWanted(engine, caller);
  const started = start();
  const { background, settings } = plans[0] ?? {};
  if (background) return leaveInBackground(engine, started, caller);

  const { runs, done, request } = started;
  if (isScriptCall(caller) || caller.isExtension)
    for (const run of runs) run.apply({ type: "unseen" });

  return withClaim(engine, runs, async () => {
    // The user's command waits only where pi would exit as soon as it returns.
    const detachAfterMs = caller.isUser ? 0 : settings?.autoBackgroundMs;
    const ending = await waitFor(engine, runs, done, caller, detachAfterMs);
    if (ending === "detached") return leaveInBackground(engine, started, caller);
    if (ending === "aborted") {
      for (const run of runs)
        void engine.supervisor.stop(run, "Stopped, because the call was aborted.");
    }
    return handOver(engine, await done, caller, request.chain);
  });
}

function leaveInBackground(
  engine: Engine,
  { runs, done, request }: StartedTasks,
  caller: Caller,
): ActionResult {
  for (const run of runs) if (run.live) engine.supervisor.detach(run);
  // These results mean something only as a whole, so they are pushed together.
  if (request.chain || request.race || request.each) void withClaim(engine, runs, () => done);

  const result = handOver(engine, runs, caller);
  if (caller.isUser) runs[0]?.onDisk(() => engine.host.conversation.noteAsked(result.results));
  return result;
}
