// Starts what has been planned, and waits for it or leaves it in the background.

import { loadSettings } from "../config/settings.ts";
import type { Engine } from "../engine/engine.ts";
import type { Plan } from "../planning/plan.ts";
import { MOST_SHOWN_SINGLY } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import type { StartedTasks } from "../scheduling/scheduler.ts";
import { Refusal } from "../util/errors.ts";
import {
  type ActionResult,
  type Caller,
  handOver,
  isScriptCall,
  waitFor,
  withClaim,
} from "./waiting.ts";

export function checkStillWanted({ isClosed }: Engine, { signal }: Caller): void {
  if (signal?.aborted) throw new Refusal("The call was aborted before anything started.");
  if (isClosed) throw new Refusal("The session ended before anything started.");
}

/** `alsoOwed` gives the results of earlier calls that are to be handed over with these. */
export async function carryOut(
  engine: Engine,
  plans: Plan[],
  caller: Caller,
  start: () => StartedTasks,
  alsoOwed: () => Run[] = () => [],
): Promise<ActionResult> {
  checkStillWanted(engine, caller);
  const started = start();
  const { background, settings } = plans[0] ?? {};
  const give = (runs: Run[], chain?: boolean): ActionResult =>
    handOver(engine, [...new Set([...alsoOwed(), ...runs])], caller, chain);
  const leave = (): ActionResult => {
    leaveInBackground(engine, started);
    const result = give(started.runs);
    if (caller.isUser)
      started.runs[0]?.onDisk(() => engine.host.conversation.noteAsked(result.results));
    return result;
  };
  if (background) return leave();

  const { runs, done, job } = started;
  if (isScriptCall(caller) || caller.isExtension)
    for (const run of runs) run.apply({ type: "unseen" });

  return withClaim(engine, runs, async () => {
    // The user's command waits only where pi would exit as soon as it returns.
    const detachAfterMs = caller.isUser ? 0 : settings?.autoBackgroundMs;
    const ending = await waitFor(engine, runs, done, caller, detachAfterMs);
    if (ending === "detached") return leave();
    if (ending === "aborted") {
      job.abortedAt = Date.now();
      for (const run of runs)
        void engine.supervisor.stop(run, "Stopped, because the call was aborted.");
    }
    return give(await done, job.request.chain);
  });
}

/** Whether these results mean something only as a whole, or are too many to come one by one. */
function arriveTogether({ job, runs }: StartedTasks): boolean {
  const { race, each } = job.request;
  const isWhole = Boolean(race || each) || job.stored.tasks.some(({ after }) => after);
  const isMany =
    runs.length > MOST_SHOWN_SINGLY &&
    ["collect", "backlog"].includes(loadSettings().settings.delivery);
  return runs.length > 1 && (isWhole || isMany);
}

function leaveInBackground(engine: Engine, started: StartedTasks): void {
  const { runs, done } = started;
  for (const run of runs) if (run.live) engine.supervisor.detach(run);
  if (arriveTogether(started))
    void engine.ledger.group(runs, done).then(() => engine.pusher.schedule());
}
