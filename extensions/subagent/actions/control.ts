// What can be done to runs once they exist.

import { setImmediate as nextTick } from "node:timers/promises";
import { jobLine } from "../delivery/job-report.ts";
import type { Engine } from "../engine/engine.ts";
import type { Run } from "../runs/run.ts";
import { oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { followUp } from "./follow-up.ts";
import { jobNamed, killJob, stopJob, waitForJob } from "./jobs.ts";
import { listRuns } from "./list.ts";
import {
  type ActionResult,
  type Caller,
  handOver,
  idsOf,
  textOnly,
  usersWords,
  waitFor,
  withClaim,
} from "./waiting.ts";

export function findRun(engine: Engine, target: string | undefined): Run {
  if (!target)
    throw new Refusal(`Name the run by its id, label or list number.\n${listRuns(engine)}`);
  const { supervisor, jobs } = engine;
  const heldBack = jobs.heldBack(target);
  if (heldBack) return heldBack;
  if (/^job-\d+$/.test(target) && jobNamed(engine, target))
    throw new Refusal(`${target} is a job. Name one of its runs, which info lists, or use resume.`);
  return supervisor.registry.find(target);
}

/** A run that waits for an answer can be stopped too: its question is dropped. */
function liveRunsNamed(engine: Engine, target: string | undefined): Run[] {
  const { supervisor } = engine;
  if (target === "all") return [...supervisor.live(), ...supervisor.registry.asking()];
  const run = findRun(engine, target);
  if (run.isWithdrawn)
    throw new Refusal(
      `${run.record.id} has not begun, as ${run.record.job} is paused. kill takes the job.`,
    );
  return [run].filter((run) => run.live || run.record.status === "needs_input");
}

/** The parent's model gets the results here, in place of their push. */
export async function kill(
  engine: Engine,
  target: string | undefined,
  caller: Caller,
  reason?: string,
): Promise<ActionResult> {
  const cause = `Killed by the parent agent${reason ? `: ${oneLine(reason)}` : "."}`;
  const job = jobNamed(engine, target);
  if (job) return killJob(engine, job, cause, caller);

  const runs = liveRunsNamed(engine, target);
  if (runs.length === 0)
    return textOnly(target === "all" ? "Nothing is running." : `${target} has already ended.`);

  // A result that another call or a chain waits for is theirs to give.
  const ours = runs.filter((run) => engine.ledger.isOpen(run));
  return withClaim(engine, ours, async () => {
    await Promise.all(runs.map((run) => engine.supervisor.stop(run, cause)));
    if (ours.length === 0) return textOnly(`Stopped ${idsOf(runs)}.`);
    return { ...handOver(engine, ours, caller), isError: false };
  });
}

/** The results are still owed to the parent's model. */
export async function killAsUser(engine: Engine, target: string | undefined): Promise<string> {
  const job = jobNamed(engine, target);
  if (job) return stopJob(engine, job, "Killed by the user.").then(() => `Stopped ${jobLine(job)}`);

  const runs = liveRunsNamed(engine, target);
  await Promise.all(runs.map((run) => engine.supervisor.stop(run, "Killed by the user.")));
  return `Stopped ${idsOf(runs) || "nothing: no such run is live"}.`;
}

export async function wait(
  engine: Engine,
  target: string | undefined,
  caller: Caller,
): Promise<ActionResult> {
  const { supervisor, ledger } = engine;
  const job = jobNamed(engine, target);
  if (job) return waitForJob(engine, job, caller);

  const isAwaited = (run: Run): boolean => run.record.background && ledger.isOwed(run);
  const runs =
    target === "all" ? supervisor.registry.loaded().filter(isAwaited) : [findRun(engine, target)];
  if (runs.length === 0) return textOnly("No run is live, and no result is waiting.");

  return withClaim(engine, runs, async () => {
    // A chain needs a moment more to name and drop the steps that it skips.
    const ended = Promise.all(runs.map((run) => run.ended)).then(() => nextTick());
    if ((await waitFor(engine, runs, ended, caller)) === "aborted") {
      return textOnly("Stopped waiting. The runs go on, and their results will be sent to you.");
    }
    return handOver(
      engine,
      target === "all" ? runs.filter(({ record }) => record.delivery === "owed") : runs,
      caller,
    );
  });
}

/** Steers a live run, or continues an ended one. By default, a follow-up blocks if the run did. */
export async function send(
  engine: Engine,
  run: Run,
  message: string | undefined,
  caller: Caller,
  background?: boolean,
  model?: string,
): Promise<ActionResult> {
  const { id } = run.record;
  if (!message?.trim()) throw new Refusal(`There is no message to send to ${id}.`);

  if (model && run.live) {
    throw new Refusal(
      `${id} is at work, so its model cannot be switched, and the message was not sent. Wait for it or kill it first.`,
    );
  }

  const steered = run.live ? await steer(engine, run, message, caller) : undefined;
  if (steered) return steered;

  const latest = findRun(engine, id);
  if (latest.live) return send(engine, latest, message, caller, background, model);
  return followUp(engine, latest, message, caller, background ?? latest.record.background, model);
}

/** Resolves to nothing if the run ended by itself first, so that the message can still follow. */
async function steer(
  engine: Engine,
  run: Run,
  message: string,
  caller: Caller,
): Promise<ActionResult | undefined> {
  const { id } = run.record;
  const taken = engine.supervisor.steer(run, message);
  if (caller.isUser)
    taken.then(
      (isTaken) => isTaken && run.note(usersWords("The user told it", message)),
      // A refusal reaches the caller below.
      () => {},
    );
  if ((await waitFor(engine, [run], taken, caller)) !== "done") {
    return textOnly(`Stopped waiting. ${id} has not taken the message yet.`);
  }
  if (await taken) return textOnly(`${id} took the message.`);

  if (run.record.status === "killed") {
    throw new Refusal(
      `${id} was stopped before it took the message. Send it again to continue the run.`,
    );
  }
  return undefined;
}

export function detach({ detachers }: Engine): string {
  if (detachers.size === 0) return "No subagent call is blocking, so there is nothing to move.";
  for (const moveToBackground of detachers) moveToBackground();
  return "Moved to the background.";
}
