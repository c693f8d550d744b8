// Starting work: a new call, or the follow-up that continues an ended run.

import { paragraphs } from "../briefing/prompt.ts";
import type { Engine } from "../engine/engine.ts";
import { planRequest } from "../planning/planner.ts";
import type { SubagentRequest } from "../planning/request.ts";
import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import { type Batch, type Formation, startBatch } from "../scheduling/batch.ts";
import type { Commission } from "../scheduling/supervisor.ts";
import type { RunRecord } from "../store/record.ts";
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
  const remarks = caller.isUser
    ? [usersWords("The user started this run, with the task", request.task ?? "")]
    : [];
  const plans = await planRequest(request, engine, remarks).finally(() =>
    engine.prestart.forget(caller.id),
  );
  const commissions = plans.map((plan) => ({ plan }));
  return carryOut(engine, commissions, request, caller);
}

/** The role is read afresh, so a follow-up gets no more than a new run would. */
export async function followUp(
  engine: Engine,
  earlier: Run,
  message: string,
  caller: Caller,
  background: boolean,
): Promise<ActionResult> {
  const { id, laterSteps } = earlier.record;
  const hasHistory = checkHistory(engine, earlier);

  const request = { ...continuation(earlier.record, message, hasHistory), background };
  const startsOver =
    "It had no history yet, so it started over with its task, without the context.";
  const plans = await planRequest(request, engine, [
    ...(hasHistory ? [] : [note("setup", startsOver)]),
    ...(caller.isUser ? [usersWords("The user continued this run, with", message)] : []),
  ]);

  const laterPlans = laterSteps
    ? await planRequest({ ...laterSteps.request, background }, engine)
    : [];

  if (engine.supervisor.registry.rounds(id).at(-1) !== earlier) {
    throw new Error(`${id} has just been continued by another message. Send this one again.`);
  }
  const commissions = [
    ...plans.map((plan) => ({ plan, earlier })),
    ...laterPlans.map((plan, index) => ({ plan, promisedId: laterSteps?.ids[index] })),
  ];
  return carryOut(engine, commissions, laterSteps?.request ?? {}, caller);
}

/** Whether the run has a conversation to go on from. Throws if it can neither go on nor start over. */
function checkHistory({ store }: Engine, run: Run): boolean {
  const { id, task, cleanup, delivery, hasGaps, startedAt } = run.record;
  const refusal = (cause: string): Error =>
    new Error(`${id} cannot be continued: ${cause}. Start a new run.`);
  if (hasGaps && !store.holdsRestOf(run.dir))
    throw refusal("the disk was full, and a part of its history was never saved");

  const history = store.transcriptOf(run).resume();
  store.releaseTranscript(run.dir);
  if (history.some(({ role }) => role === "user" || role === "compactionSummary")) return true;

  if (cleanup === "delete" && delivery !== "owed")
    throw refusal("its files were deleted on delivery (cleanup: delete)");
  const wasSkipped = delivery === "skipped" && startedAt === undefined;
  if (wasSkipped || task.includes("{previous}"))
    throw refusal("it is a step of a chain, and never got the answer before it");
  return false;
}

/** The request that goes on in the same way as this record's round. */
function continuation(record: RunRecord, message: string, hasHistory: boolean): SubagentRequest {
  const { agent, label, model, cleanup } = record;
  const { cwd, thinkingLevel, fork, isolated, apply, setup, verify, outputSchema } = record.setup;
  const { timeoutMs, maxCostUsd, retries, fallbackModels } = record.setup;
  const place = isolated
    ? { isolation: "worktree" as const, apply }
    : { isolation: "none" as const };
  const task = hasHistory ? message : paragraphs(record.task, message);
  return {
    // Only in a task is maxCostUsd a run's own limit.
    tasks: [{ agent, task, label, maxCostUsd }],
    cwd,
    timeoutMs,
    retries,
    cleanup,
    setup,
    verify,
    outputSchema,
    fork: fork && hasHistory,
    ...place,
    model,
    fallbackModels,
    thinkingLevel,
  };
}

async function carryOut(
  engine: Engine,
  commissions: Commission[],
  formation: Formation,
  caller: Caller,
): Promise<ActionResult> {
  if (caller.signal?.aborted) throw new Error("The call was aborted before anything started.");
  if (engine.isClosed) throw new Error("The session ended before anything started.");
  const batch = startBatch(engine, commissions, formation);
  const { background, settings } = commissions[0]?.plan ?? {};
  if (background) return leaveInBackground(engine, batch, caller);

  if (isScriptCall(caller) || caller.isExtension)
    for (const run of batch.runs) run.apply({ type: "unseen" });

  return withClaim(engine, batch.runs, async () => {
    const ending = await waitFor(
      engine,
      batch.runs,
      batch.done,
      caller,
      settings?.autoBackgroundMs,
    );
    if (ending === "detached") return leaveInBackground(engine, batch, caller);
    if (ending === "aborted") {
      for (const run of batch.runs)
        void engine.supervisor.stop(run, "Stopped, because the call was aborted.");
    }
    return handOver(engine, await batch.done, caller, formation.chain);
  });
}

function leaveInBackground(engine: Engine, batch: Batch, caller: Caller): ActionResult {
  for (const run of batch.runs) if (run.live) engine.supervisor.detach(run);
  if (batch.isWhole) void withClaim(engine, batch.runs, () => batch.done);
  const reply = handOver(engine, batch.runs, caller);
  if (caller.isUser) batch.runs[0]?.onDisk(() => engine.host.conversation.noteAsked(reply.results));
  return reply;
}
