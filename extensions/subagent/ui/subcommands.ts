// The subcommands of /subagents: how each is typed, and what it does.

import { applyChanges, discardChanges, undoChanges } from "../actions/changes.ts";
import { detach, findRun, killAsUser } from "../actions/control.ts";
import { DEFAULT_LOG_LIMIT, describeRun, logOf, runLine } from "../actions/inspection.ts";
import { describeJob, jobNamed } from "../actions/jobs.ts";
import { listedRuns, listRuns } from "../actions/list.ts";
import { prune } from "../actions/prune.ts";
import type { Engine } from "../engine/engine.ts";
import { STATUSES } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { count, oneLine } from "../text/format.ts";
import { didYouMean, findName } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { CALL_OPTIONS } from "./call-options.ts";
import { ANY_WORD, type CommandLine, flagOf, type Syntax } from "./command-line.ts";
import { costReport } from "./cost.ts";
import { INTRODUCTION, WHERE_THE_MANUAL_IS } from "./listing.ts";
import { reportLater } from "./notices.ts";
import { watchInPane } from "./pane.ts";
import { RUNS_KEY } from "./renderers.ts";
import { forEachId } from "./several.ts";
import { resumeAsUser, startJob, startRun } from "./start.ts";
import { nestedNamed } from "./subject.ts";
import { sendAsUser, showDiff, showRuns, showWatch } from "./views.ts";

export interface Subcommand extends Syntax {
  /** What follows its name. */
  usage?: string;
  does: string;
  /** pi lets one notice replace the one before. This text is kept on screen. */
  stays?: boolean;
  /** In print and JSON mode, pi's exit code says how it went. */
  setsExitCode?: boolean;
  completes?: "runs" | "jobs" | "ids" | "roles" | readonly string[];
  run(engine: Engine, line: CommandLine): Promise<string | undefined> | string;
}

async function chooseRun(engine: Engine): Promise<Run | undefined> {
  const runs = listedRuns(engine).sort((a, b) => Number(b.live) - Number(a.live));
  if (runs.length === 0)
    throw new Refusal("There is no run to watch. Start one with /subagents run <role> <task>.");
  if (runs.length === 1) return runs[0];
  const lines = runs.map((run) => runLine(run.summary()));
  return runs[lines.indexOf((await engine.host.user.ui.select("Watch which run?", lines)) ?? "")];
}

async function watch(engine: Engine, { words }: CommandLine): Promise<string | undefined> {
  const { user } = engine.host;
  const { id, pane } = words;
  if (!pane && !user.hasTerminal)
    throw new Refusal("watch needs pi's terminal interface. Use /subagents log <id> here.");
  const job = pane ? undefined : jobNamed(engine, id);
  if (job) return showRuns(engine, job.id);
  if (!pane && !id && listedRuns(engine).length > 1) return showRuns(engine);
  const nested = !pane && id && nestedNamed(listedRuns(engine), id);
  if (nested) return void (await showWatch(engine, nested));
  const run = id ? findRun(engine, id) : await chooseRun(engine);
  if (!run) return;
  if (pane) return void reportLater(engine, watchInPane(engine.supervisor, run));
  await showWatch(engine, { run, trail: [] });
}

function describe(engine: Engine, id: string): string {
  const job = jobNamed(engine, id);
  return job ? describeJob(engine, job) : describeRun(engine, findRun(engine, id));
}

function daysIn(typed: string | undefined, usage: string): number {
  if (!/^\d+(\.\d+)?$/.test(typed ?? ""))
    throw new Refusal(`Give a number of days: /subagents ${usage}`);
  return Number(typed);
}

export function usageOf(name: string, { usage }: Subcommand): string {
  return usage ? `/subagents ${name} ${usage}` : `/subagents ${name}`;
}

const helpLine = (name: string, command: Subcommand): string =>
  `- ${usageOf(name, command)}: ${command.does}`;

function helpOn(name: string): string {
  const command = subcommandNamed(name);
  const flags = Object.keys(command.options ?? {}).map(flagOf);
  const options = flags.length > 0 ? [`Options: ${flags.join(", ")}`] : [];
  return [helpLine(name, command), ...options, WHERE_THE_MANUAL_IS].join("\n");
}

function help(): string {
  return [
    INTRODUCTION,
    "- /subagents: the roles, their problems and the live runs",
    ...Object.entries(SUBCOMMANDS).map(([name, command]) => helpLine(name, command)),
    'Options go before a task: /subagents run worker --isolated --verify "npm test" fix the parser',
    WHERE_THE_MANUAL_IS,
  ].join("\n");
}

const SEVERAL_IDS = { usage: "<id>…", rest: "ids", completes: "ids" } as const;

const SEND: Subcommand = {
  usage: "<id> [--model <model>] <text>",
  does: "steer a live run, or continue an ended one",
  words: { id: ANY_WORD },
  rest: "text",
  options: { model: "text" },
  completes: "runs",
  run: (engine, { words, text, options }) => {
    const run = findRun(engine, words.id);
    const model = options.model?.toString();
    if (!run.live || model) return sendAsUser(engine, run, text, model);
    reportLater(engine, sendAsUser(engine, run, text));
    return `Waiting for ${run.record.id} to take the message…`;
  },
};

export const SUBCOMMANDS: Record<string, Subcommand> = {
  run: {
    usage: "<role> <task>",
    does: "start a background run",
    words: { role: ANY_WORD },
    rest: "text",
    options: { ...CALL_OPTIONS, report: "text" },
    completes: "roles",
    setsExitCode: true,
    run: startRun,
  },
  job: {
    usage: "<file> [--report <path>] [--fresh]",
    does: "start a job file, or go on with the job that it began",
    words: { file: ANY_WORD },
    options: { report: "text", fresh: "flag" },
    setsExitCode: true,
    run: startJob,
  },
  resume: {
    usage: "<job> [message] [--model <model>] [--max-cost-usd <dollars>] [--report <path>]",
    does: "go on with all that has not completed",
    words: { job: ANY_WORD },
    rest: "text",
    options: { model: "text", maxCostUsd: "number", report: "text" },
    optionsMayFollow: true,
    completes: "jobs",
    setsExitCode: true,
    run: (engine, { words, text, options }) =>
      resumeAsUser(engine, words.job, { ...options, message: text }),
  },
  list: {
    usage: "[status|role|label|all]",
    does: "this session's runs, and the project's unfinished jobs",
    words: { only: ANY_WORD },
    completes: [...STATUSES, "all"],
    run: (engine, { words }) => listRuns(engine, words.only),
  },
  runs: {
    does: `all runs, to watch, answer, stop or undo (${RUNS_KEY})`,
    run: (engine) => showRuns(engine),
  },
  watch: {
    usage: "[id] [pane]",
    does: "follow a run or a job live",
    words: { pane: /^pane$/, id: ANY_WORD },
    completes: "ids",
    run: watch,
  },
  info: {
    ...SEVERAL_IDS,
    does: "status, times, usage and files, or the tasks of a job",
    stays: true,
    run: (engine, { ids }) => forEachId(engine, ids, describe),
  },
  log: {
    usage: "<id> [limit] [tools]",
    does: "the end of the transcript",
    words: { id: ANY_WORD, limit: /^[1-9]\d*$/, tools: /^tools$/ },
    completes: "runs",
    run: (engine, { words: { id, limit, tools } }) =>
      logOf(findRun(engine, id), Number(limit ?? DEFAULT_LOG_LIMIT), tools !== undefined),
  },
  send: SEND,
  steer: SEND,
  kill: {
    ...SEVERAL_IDS,
    usage: "<id>…|all",
    does: "stop a run or a job, and all that it started",
    run: (engine, { ids }) => forEachId(engine, ids, killAsUser),
  },
  detach: { does: "move the blocking call to the background", run: detach },
  diff: {
    ...SEVERAL_IDS,
    does: "what a run or a job changed",
    run: (engine, { ids }) => showDiff(engine, ids),
  },
  apply: {
    ...SEVERAL_IDS,
    usage: "<id>… [-- <paths>]",
    takesPaths: true,
    does: "land its kept or undone changes, or only these files",
    run: (engine, { ids, paths }) => applyChanges(engine, ids, { paths, isUser: true }),
  },
  undo: {
    ...SEVERAL_IDS,
    does: "take its changes out again",
    run: (engine, { ids }) => undoChanges(engine, ids),
  },
  discard: {
    ...SEVERAL_IDS,
    does: "delete its kept changes",
    run: (engine, { ids }) => discardChanges(engine, ids),
  },
  cost: {
    usage: "[days]",
    does: "what delegation cost, by day, role and model",
    words: { days: ANY_WORD },
    stays: true,
    run: (_engine, { words: { days } }) =>
      costReport(days ? daysIn(days, "cost [days]") : undefined),
  },
  prune: {
    usage: "<days>",
    does: "delete the stored runs that are older",
    words: { days: ANY_WORD },
    run: (engine, { words }) => prune(engine, daysIn(words.days, "prune <days>")),
  },
  coordinator: {
    usage: "on|off",
    does: "leave the main agent only the delegation tools",
    words: { choice: ANY_WORD },
    completes: ["on", "off"],
    run: ({ host: { coordinator, tools } }, { words: { choice } }) => {
      if (choice === "on" || choice === "off") coordinator.turn(choice === "on");
      else if (choice)
        throw new Refusal("Use /subagents coordinator on, or /subagents coordinator off.");
      return `Coordinator mode is ${coordinator.isOn ? "on" : "off"}. The main agent has ${count(tools.active().length, "tool")}.`;
    },
  },
  help: {
    usage: "[command]",
    does: "these lines, or the options of one command",
    words: { name: ANY_WORD },
    run: (_engine, { words: { name } }) => (name ? helpOn(name) : help()),
  },
};

export const findSubcommand = (name: string): Subcommand | undefined =>
  SUBCOMMANDS[findName(name, Object.keys(SUBCOMMANDS)) ?? ""];

export function subcommandNamed(name: string): Subcommand {
  const command = findSubcommand(name);
  if (command) return command;
  const names = Object.keys(SUBCOMMANDS);
  throw new Refusal(
    `No subcommand "${oneLine(name, 60)}"${didYouMean(name, names)}. Use ${names.join(", ")}.`,
  );
}
