// Starts a job file, or resumes the job that it has begun.

import { resolveTyped } from "../config/paths.ts";
import type { Engine } from "../engine/engine.ts";
import type { Job } from "../jobs/job.ts";
import { checkSameShape, rewrite } from "../jobs/rewrite.ts";
import { checkedCall } from "../planning/checked-call.ts";
import { withListedItems } from "../planning/each-from.ts";
import { JobFile } from "../planning/job-file.ts";
import { planRequest } from "../planning/planner.ts";
import type { SubagentRequest } from "../planning/request.ts";
import { messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { carryOut } from "./carry-out.ts";
import { checkAtRest, resumeJob } from "./resume.ts";
import type { ActionResult, Caller } from "./waiting.ts";

export async function startJobFile(
  engine: Engine,
  { job: path = "", fresh, background, ...others }: SubagentRequest,
  caller: Caller,
): Promise<ActionResult> {
  const { host, jobs, scheduler } = engine;
  // Some models fill every flag and number.
  const [stray] = Object.entries(others).find(([key, value]) => value || key === "apply") ?? [];
  if (stray)
    throw new Refusal(`job stands for all the parameters of a call. Put ${stray} in the file.`);

  const file = new JobFile(resolveTyped(host.workingDir, path));
  const blamed = (error: unknown): Promise<never> => Promise.reject(file.blame(error));
  const begun = (): Job | undefined => (fresh ? undefined : jobs.ofFile(file.path));
  const atFirst = begun();
  if (atFirst) checkAtRest(atFirst);

  const call = { ...file.request, background: background ?? file.request.background };
  const passed = await host.shell.pass("subagent", call).catch((cause) => {
    throw new Refusal(`${path} was not started, as ${messageOf(cause)}`, { cause });
  });
  const listing = { signal: caller.signal, mayBeEmpty: atFirst !== undefined };
  const request = await withListedItems(checkedCall(passed), host, listing).catch(blamed);
  const plans = await planRequest(request, engine).catch(blamed);

  const job = begun();
  if (!job) {
    return carryOut(engine, plans, caller, () => {
      const started = engine.store.jobs.aloneWithFile(file.path, () =>
        begun() ? undefined : scheduler.start(request, plans, file.path),
      );
      if (!started) throw new Refusal(`Another pi has just started ${path}. Use that pi.`);
      return started;
    });
  }

  checkAtRest(job);
  checkSameShape(job, request);
  jobs.change(job, () => {
    const { registry } = engine.supervisor;
    rewrite(job, request, plans, { registry, home: jobs.homeOf(job.stored) });
    engine.store.jobs.save(job.dir, job.stored);
  });
  return resumeJob(engine, job, { background: request.background ?? false }, caller);
}
