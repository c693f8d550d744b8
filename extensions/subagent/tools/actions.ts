// The actions of the `subagents` tool: what each takes, and what it does.

import { applyChanges, diffOf, discardChanges, undoChanges } from "../actions/changes.ts";
import { findRun, kill, send, wait } from "../actions/control.ts";
import { DEFAULT_LOG_LIMIT, describeRun, logOf } from "../actions/inspection.ts";
import { describeJob, jobNamed } from "../actions/jobs.ts";
import { listRuns } from "../actions/list.ts";
import { resume } from "../actions/resume.ts";
import { type ActionResult, type Caller, isScriptCall, textOnly } from "../actions/waiting.ts";
import { paragraphs } from "../briefing/prompt.ts";
import { loadCatalog, usableRoles } from "../config/catalog.ts";
import { MAX_REPORT_BYTES } from "../delivery/report.ts";
import type { Engine } from "../engine/engine.ts";
import { SEE_HELP } from "../planning/request.ts";
import type { Run } from "../runs/run.ts";
import { firstBytes, KB, oneLine, withoutControls } from "../text/format.ts";
import { didYouMean, nameKey } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import type { ControlRequest } from "./declarations.ts";
import { guide } from "./guide.ts";
import { roleLines } from "./role-list.ts";

type Argument = Exclude<keyof ControlRequest, "action">;

export interface Action {
  /** Any other argument is refused. */
  takes: Argument[];
  /** For the guide. */
  does: string;
  run(
    engine: Engine,
    request: ControlRequest,
    caller: Caller,
  ): ActionResult | string | Promise<ActionResult | string>;
}

const SEND: Action = {
  takes: ["target", "message", "model"],
  does: "Steers a live run, or answers or continues an ended one, on another model if given",
  run: (engine, { target, message, model }, caller) =>
    send(engine, findRun(engine, target), message, caller, undefined, model),
};

export const ACTIONS: Record<ControlRequest["action"], Action> = {
  list: {
    takes: ["target"],
    does: "The runs, or those with this status, role or label",
    run: (engine, { target }) => inspected(listRuns(engine, target), engine.supervisor.live()),
  },
  info: {
    takes: ["target"],
    does: "Status, times, usage and files; of a job, its tasks and the causes of its failures",
    run: (engine, { target }) => {
      const job = jobNamed(engine, target);
      if (job) return inspected(describeJob(engine, job, true), job.runs());
      const run = findRun(engine, target);
      return inspected(describeRun(engine, run), [run]);
    },
  },
  log: {
    takes: ["target"],
    does: "The end of a run's transcript",
    run: (engine, { target }) => {
      const run = findRun(engine, target);
      return inspected(logOf(run, DEFAULT_LOG_LIMIT, true), [run]);
    },
  },
  send: SEND,
  steer: SEND,
  resume: {
    takes: ["target", "message", "model", "maxCostUsd", "background"],
    does: "Goes on with all of a job that has not completed. maxCostUsd is its new total budget",
    run: (engine, { action, target, ...options }, caller) =>
      resume(engine, target, options, caller),
  },
  kill: {
    takes: ["target", "message"],
    does: "Stops it, or all. The message is recorded as the reason",
    run: (engine, { target, message }, caller) => kill(engine, target, caller, message),
  },
  wait: {
    takes: ["target"],
    does: "Blocks for its result, or for all",
    run: (engine, { target }, caller) => waitUntilSteered(engine, target, caller),
  },
  roles: {
    takes: ["target"],
    does: "The roles, or those that have this word",
    run: (engine, { target }) => searchRoles(engine, target),
  },
  diff: {
    takes: ["target"],
    does: "Its changes, as a patch",
    run: (engine, { target }) => diffForModel(engine, target),
  },
  apply: {
    takes: ["target", "paths"],
    does: "Lands its kept or undone changes, or only the files in the list paths",
    run: (engine, { target, paths }) => applyChanges(engine, target, { paths }),
  },
  undo: {
    takes: ["target"],
    does: "Takes its changes out again",
    run: (engine, { target }) => undoChanges(engine, target),
  },
  discard: {
    takes: ["target"],
    does: "Deletes its kept changes",
    run: (engine, { target }) => discardChanges(engine, target),
  },
  help: {
    // A model may name a topic. The guide is short, and covers them all.
    takes: ["target", "message"],
    does: "This guide",
    run: (engine) => guide(engine, ACTIONS),
  },
};

export function checkArguments({ action, ...given }: ControlRequest): void {
  const { takes } = ACTIONS[action];
  const stray = Object.keys(given).find((name) => !takes.some((taken) => taken === name));
  if (stray === undefined) return;

  // A model may put a new task there, or a question about the tools.
  const hint = stray === "message" ? ` To start a run, call the subagent tool. ${SEE_HELP}` : "";
  throw new Refusal(
    `${action} takes no "${oneLine(stray, 60)}"${didYouMean(stray, takes)}, so nothing was done. It takes only ${takes.join(", ")}.${hint}`,
  );
}

export async function act(
  engine: Engine,
  request: ControlRequest,
  caller: Caller,
): Promise<ActionResult> {
  checkArguments(request);
  const outcome = await ACTIONS[request.action].run(engine, request, caller);
  return typeof outcome === "string" ? textOnly(outcome) : outcome;
}

/** pi shows the model what the user types only once its calls have ended. A script needs its result. */
function waitUntilSteered(
  engine: Engine,
  target: string | undefined,
  caller: Caller,
): Promise<ActionResult> {
  if (isScriptCall(caller)) return wait(engine, target, caller);
  return engine.host.turn.untilSteered((steered) => {
    const signal = AbortSignal.any([steered, ...(caller.signal ? [caller.signal] : [])]);
    return wait(engine, target, { ...caller, signal });
  });
}

/** A model that looks at a live run is often polling for its result, and at an ended one, searching for it. */
function inspected(text: string, runs: Run[]): string {
  const advice =
    "Do not poll. The result of a live run is sent to you: end your turn, or block for it with the wait action.";
  const pointer = "For the answer of a run that has ended, use the wait action on it.";
  return paragraphs(text, runs.some((run) => run.live) ? advice : runs.length > 0 && pointer);
}

function searchRoles({ host }: Engine, word = ""): string {
  const roles = usableRoles(loadCatalog(host.roleScope())).filter(({ name, description }) =>
    nameKey(name + description).includes(nameKey(word)),
  );

  // Each role gets an equal share, less room for its name.
  const descriptionLength = Math.max(40, Math.floor(MAX_REPORT_BYTES / (roles.length + 1)) - 70);
  const lines = roleLines(roles, descriptionLength);
  const shown = firstBytes(lines, MAX_REPORT_BYTES - 100);
  if (shown !== lines) return `${shown}\n[Cut. Give a word as target to search the roles.]`;
  return lines || "No role matches.";
}

function diffForModel(engine: Engine, target: string | undefined): string {
  const { heading, patch, paths } = diffOf(engine, target);
  const shown = firstBytes(patch, MAX_REPORT_BYTES - KB);
  const pointer = shown === patch ? "" : `\n[Cut. The whole patch is in ${paths.join(" and ")} ]`;
  return withoutControls(`${heading}\n${shown}${pointer}`);
}
