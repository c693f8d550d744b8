// Work that a command starts in print or JSON mode: its progress, and pi's exit code.

import { type ActionResult, type Caller, THE_USER } from "../actions/waiting.ts";
import type { Engine } from "../engine/engine.ts";
import { describeTally, endedOf, type RunDetails, tallyOf, totalOf } from "../protocol/result.ts";
import { formatDuration } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { spendingText } from "./job-line.ts";

const STEPS = 10;
/** CI systems end a step that is silent for some minutes. */
const LONGEST_SILENCE_MS = 120_000;

const EXIT_CODES = { completed: 0, incomplete: 1, refused: 2 };

/** pi may be given several commands. One that went well does not hide an earlier one. */
function raiseExitCode({ host }: Engine, outcome: keyof typeof EXIT_CODES): void {
  if (host.user.isPresent) return;
  process.exitCode = Math.max(Number(process.exitCode ?? 0), EXIT_CODES[outcome]);
}

export function exitAfterError(engine: Engine, error: unknown): void {
  raiseExitCode(engine, error instanceof Refusal ? "refused" : "incomplete");
}

export function exitAfter(engine: Engine, { job, results }: ActionResult): void {
  const whole = engine.jobs.loaded().find(({ id }) => id === job?.id);
  const isComplete = whole?.isSuccess ?? results.every(({ status }) => status === "completed");
  raiseExitCode(engine, isComplete ? "completed" : "incomplete");
}

/** The user, who gets a line at the start and for each tenth of the work. */
export function userWithProgress({ host }: Engine): Caller {
  const startedAt = Date.now();
  let told = { step: -1, at: startedAt };

  const onProgress = ({ results, job, outlook, tally = tallyOf(results) }: RunDetails): void => {
    const total = totalOf(tally);
    const ended = endedOf(tally);
    const step = Math.floor((STEPS * ended) / total);
    const at = Date.now();
    if (ended === total || (step === told.step && at - told.at < LONGEST_SILENCE_MS)) return;

    told = { step, at };
    const time = formatDuration(at - startedAt);
    const line = `${ended}/${total} after ${time}: ${describeTally(tally)}`;
    void host.user.tell(job && outlook ? `${job.id} ${line} · ${spendingText(outlook)}` : line);
  };
  return { ...THE_USER, onProgress };
}
