// The `subagent` call.

import type { Engine } from "../engine/engine.ts";
import { withListedItems } from "../planning/each-from.ts";
import { planRequest } from "../planning/planner.ts";
import type { SubagentRequest } from "../planning/request.ts";
import { Refusal } from "../util/errors.ts";
import { carryOut } from "./carry-out.ts";
import { startJobFile } from "./job-file.ts";
import { type ActionResult, type Caller, usersWords } from "./waiting.ts";

export async function delegate(
  engine: Engine,
  call: SubagentRequest,
  caller: Caller,
): Promise<ActionResult> {
  const { scheduler, prestart, host } = engine;
  if (call.job) return startJobFile(engine, call, caller);
  if (call.fresh) throw new Refusal("fresh starts a job file anew, so it needs job.");

  const remarks = caller.isUser
    ? [usersWords("The user started this run, with the task", call.task ?? "")]
    : [];
  const request = await withListedItems(call, host, { signal: caller.signal });
  const plans = await planRequest(request, engine, remarks).finally(() =>
    prestart.forget(caller.id),
  );
  return carryOut(engine, plans, caller, () => scheduler.start(request, plans));
}
