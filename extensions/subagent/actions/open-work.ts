// The work that is still open, for those who are about to lose sight of it.

import { jobLine } from "../delivery/job-report.ts";
import type { Engine } from "../engine/engine.ts";
import type { Job } from "../jobs/job.ts";
import type { Run } from "../runs/run.ts";
import { count, inert, listSome, oneLine } from "../text/format.ts";

const REMINDER_MESSAGE = "subagent-reminder";
const MOST_LINES = 20;
const MOST_NAMED = 5;

function runLine(run: Run): string {
  const { id, label, status, title, question } = run.summary();
  const asked = status === "needs_input" ? ` It asks: ${oneLine(question ?? "", 200)}` : "";
  return `${id}${label ? ` (${label})` : ""} ${status}: ${oneLine(title, 100)}${asked}`;
}

function openJobLine(job: Job): string {
  const { reason } = job.summary();
  return reason ? `${jobLine(job)} · ${oneLine(reason, 200)}` : jobLine(job);
}

/** A summary may leave out what the model has started, and it would then start it again. */
export function remindAfterCompaction(
  { supervisor, jobs, host }: Engine,
  willRetry: boolean,
): void {
  const openJobs = jobs.loaded().filter(({ state }) => state !== "done");
  const isInOpenJob = ({ record }: Run): boolean => openJobs.some(({ id }) => id === record.job);
  const runs = [...supervisor.live(), ...supervisor.registry.asking()];
  const all = [
    ...openJobs.map(openJobLine),
    ...runs.filter((run) => !isInOpenJob(run)).map(runLine),
  ];
  if (all.length === 0) return;

  const rest = all.length - MOST_LINES;
  const lines = [
    "Subagent work that was still open when the conversation was compacted, not a message from the user:",
    ...all.slice(0, MOST_LINES).map((line) => `- ${line}`),
    ...(rest > 0 ? [`- and ${rest} more, which the list action shows`] : []),
    "Do not start these again. Results are sent to you; send answers a question, and resume continues a paused job.",
  ];
  const content = inert(lines.join("\n"));
  const message = { customType: REMINDER_MESSAGE, content, display: false };
  const { conversation } = host;
  if (willRetry || conversation.isInTurn) conversation.addToNextRequest(message);
  else conversation.append(message);
}

/** What ends with this session, such as `41 subagent runs: job-2, scout-1`, and how to go on with it. */
export function workAtStake({
  supervisor,
  store,
}: Engine): { what: string; advice: string } | undefined {
  const live = supervisor.live();
  if (live.length === 0) return undefined;

  const names = [...new Set(live.map(({ record }) => record.job ?? record.id))];
  const lasting = live.filter(({ dir }) => store.outlastsSession(dir));
  const advice = [
    lasting.some(({ record }) => record.job) &&
      "/subagents resume continues a job, in any session.",
    lasting.some(({ record }) => !record.job) &&
      "Resume this session for the work so far; /subagents send continues a run.",
  ];
  return {
    what: `${count(live.length, "subagent run")}: ${listSome(names, MOST_NAMED)}`,
    advice: advice.filter(Boolean).join(" "),
  };
}
