// The commands that start work. With a UI it goes to the background. Without one, pi exits when
// the command returns, so the command waits for the end and prints the result.

import { findRun } from "../actions/control.ts";
import { delegate } from "../actions/delegate.ts";
import { type ResumeOptions, resume } from "../actions/resume.ts";
import { type ActionResult, type Caller, THE_USER } from "../actions/waiting.ts";
import { resolveTyped } from "../config/paths.ts";
import type { Engine } from "../engine/engine.ts";
import { isLive, type RunDetails } from "../protocol/result.ts";
import { count, messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { callOf } from "./call-options.ts";
import type { CommandLine } from "./command-line.ts";
import { exitAfter, exitAfterError, userWithProgress } from "./headless.ts";
import { reportLater } from "./notices.ts";
import { checkReportPath, writeReport } from "./report-file.ts";

type Start = (background: boolean, caller: Caller) => Promise<ActionResult>;

interface Files {
  report?: string;
  jobFile?: string;
}

/** What becomes of work that has gone to the background. */
async function outcomeOf(engine: Engine, { job, results }: ActionResult): Promise<RunDetails> {
  if (job) {
    const whole = engine.jobs.get(job.id);
    await engine.scheduler.finished(whole);
    return { job: whole.summary(), results: whole.results() };
  }
  const run = findRun(engine, results[0]?.id);
  await run.ended;
  return { results: [run.result()] };
}

function announcement(engine: Engine, started: ActionResult, report: string | undefined): string {
  const { job, results } = started;
  if (report) {
    const written = outcomeOf(engine, started).then((outcome) => void writeReport(report, outcome));
    reportLater(engine, written);
  }
  if (!job) return `Started ${results[0]?.id} in the background.`;
  return `Started ${job.id} in the background, with ${count(job.counts.queued + job.counts.running, "task")} to do.`;
}

async function carryOut(engine: Engine, files: Files, start: Start): Promise<string> {
  const { user, workingDir } = engine.host;
  const [report, jobFile] = [files.report, files.jobFile].map(
    (path) => path && resolveTyped(workingDir, path),
  );
  if (report) checkReportPath(report, jobFile);

  engine.pusher.resume();
  const result = await start(user.isPresent, user.isPresent ? THE_USER : userWithProgress(engine));
  const goesOn = result.job ? result.job.state === "running" : result.results.some(isLive);
  if (user.isPresent && goesOn) return announcement(engine, result, report);

  exitAfter(engine, result);
  try {
    if (report) writeReport(report, result);
    return result.text;
  } catch (error) {
    exitAfterError(engine, error);
    return `${result.text}\n${messageOf(error)}`;
  }
}

export function startRun(engine: Engine, { words, text, options }: CommandLine): Promise<string> {
  const { report, ...callOptions } = options;
  if (!words.role) throw new Refusal("Name a role and a task: /subagents run <role> <task>");
  const { isPresent } = engine.host.user;
  if (options.background === !isPresent) {
    throw new Refusal(
      isPresent
        ? "A command does not block the chat, so its run is always in the background."
        : "In print and JSON mode nothing can go on in the background: pi exits when the command returns.",
    );
  }

  const call = callOf(words.role, text, callOptions);
  return carryOut(engine, { report: report?.toString() }, (background, caller) =>
    delegate(engine, { ...call, background }, caller),
  );
}

export function startJob(engine: Engine, { words, options }: CommandLine): Promise<string> {
  const { file } = words;
  if (!file) throw new Refusal("Name a job file: /subagents job <file>");
  const files = { report: options.report?.toString(), jobFile: file };
  return carryOut(engine, files, (background, caller) =>
    delegate(engine, { job: file, fresh: options.fresh === true, background }, caller),
  );
}

export function resumeAsUser(
  engine: Engine,
  target: string | undefined,
  { report, message, ...options }: ResumeOptions & Pick<Files, "report">,
): Promise<string> {
  const said = message?.trim() ? message : undefined;
  return carryOut(engine, { report }, (background, caller) =>
    resume(engine, target, { ...options, message: said, background }, caller),
  );
}
