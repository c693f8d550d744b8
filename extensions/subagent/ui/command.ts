// /subagents and its subcommands.

import { type AutocompleteItem, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { applyChanges, discardChanges, undoChanges } from "../actions/changes.ts";
import { detach, findRun, killAsUser } from "../actions/control.ts";
import { delegate } from "../actions/delegate.ts";
import { DEFAULT_LOG_LIMIT, describeRun, listRuns, logOf, runLine } from "../actions/inspection.ts";
import { prune } from "../actions/prune.ts";
import { loadCatalog, usableRoles } from "../config/catalog.ts";
import type { Engine } from "../engine/engine.ts";
import type { Run } from "../runs/run.ts";
import { count, inert, messageOf, oneLine } from "../text/format.ts";
import { didYouMean, findName } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { costReport } from "./cost.ts";
import { overview } from "./listing.ts";
import { watchInPane } from "./pane.ts";
import { RUNS_KEY } from "./renderers.ts";
import { listedRuns, sendAsUser, showDiff, showRuns, showWatch, THE_USER } from "./views.ts";

interface Subcommand {
  usage: string;
  /** pi lets one notice replace the one before. This text is kept on screen. */
  stays?: boolean;
  completes?: "runs" | "roles" | string[];
  run(engine: Engine, first: string, rest: string): Promise<string | undefined> | string;
}

/** pi would wrap a list item to the margin, which scrambles a listing on a narrow screen. */
function hang(line: string): string {
  const [lead] = /^( {2}|- |\d+\. )/.exec(line) ?? [];
  if (!lead) return line;
  const parts = wrapTextWithAnsi(line.slice(lead.length), process.stdout.columns - 4 - lead.length);
  return lead + parts.join(`\n${" ".repeat(lead.length)}`);
}

async function say({ host }: Engine, text: string, kind: "info" | "error" = "info"): Promise<void> {
  await host.ready;
  await host.user.tell(
    host.user.hasTerminal ? inert(text).replace(/.+/g, hang) : inert(text),
    kind,
  );
}

/** For work that outlasts the command, which must return for the user to go on typing. */
function reportLater(engine: Engine, work: Promise<string | undefined>): void {
  // If saying it fails too, the session has ended and there is nobody to tell.
  work
    .catch(messageOf)
    .then((text) => (text ? say(engine, text) : undefined))
    .catch(() => {});
}

async function chooseRun(engine: Engine): Promise<Run | undefined> {
  const runs = listedRuns(engine).sort((a, b) => Number(b.live) - Number(a.live));
  if (runs.length === 0)
    throw new Refusal("There is no run to watch. Start one with /subagents run <role> <task>.");
  if (runs.length === 1) return runs[0];
  const lines = runs.map((run) => runLine(run.summary()));
  return runs[lines.indexOf((await engine.host.user.ui.select("Watch which run?", lines)) ?? "")];
}

async function watch(engine: Engine, first: string, rest: string): Promise<string | undefined> {
  const { user } = engine.host;
  const target = first === "pane" ? "" : first;
  const inPane = first === "pane" || rest === "pane";
  if (!inPane && !user.hasTerminal)
    throw new Refusal("watch needs pi's terminal interface. Use /subagents log <id> here.");
  if (!inPane && !target && listedRuns(engine).length > 1) return showRuns(engine);
  const run = target ? findRun(engine, target) : await chooseRun(engine);
  if (!run) return;
  if (inPane) return void reportLater(engine, watchInPane(engine.supervisor, run));
  await showWatch(engine, { run, trail: [] });
}

function daysIn(typed: string, usage: string): number {
  if (!/^\d+(\.\d+)?$/.test(typed)) throw new Refusal(`Give a number of days: /subagents ${usage}`);
  return Number(typed);
}

function help(): string {
  return [
    "- /subagents: the roles, their problems and the live runs",
    ...Object.entries(SUBCOMMANDS).map(
      ([name, { usage }]) =>
        `- /subagents ${name}${/^[<[]|^on\|/.test(usage) ? " " : ": "}${usage}`,
    ),
  ].join("\n");
}

const SEND: Subcommand = {
  usage: "<id> <text>: steer a live run, or continue an ended one",
  completes: "runs",
  run: (engine, target, text) => {
    const run = findRun(engine, target);
    if (!run.live) return sendAsUser(engine, run, text);
    reportLater(engine, sendAsUser(engine, run, text));
    return `Waiting for ${run.record.id} to take the message…`;
  },
};

const SUBCOMMANDS: Record<string, Subcommand> = {
  list: { usage: "this session's runs", run: listRuns },
  info: {
    stays: true,
    usage: "<id>: status, times, usage and files",
    completes: "runs",
    run: (engine, target) => describeRun(engine, findRun(engine, target)),
  },
  log: {
    usage: "<id> [limit] [tools]: the end of the transcript",
    completes: "runs",
    run: (engine, target, rest) =>
      logOf(
        findRun(engine, target),
        Number(/\d+/.exec(rest)?.[0]) || DEFAULT_LOG_LIMIT,
        /\btools\b/.test(rest),
      ),
  },
  send: SEND,
  steer: SEND,
  kill: {
    usage: "<id|#|all>: stop a run and all that it started",
    completes: "runs",
    run: killAsUser,
  },
  diff: { usage: "<id>: what a run changed", completes: "runs", run: showDiff },
  apply: { usage: "<id>: land its kept or undone changes", completes: "runs", run: applyChanges },
  undo: { usage: "<id>: take its changes out again", completes: "runs", run: undoChanges },
  discard: { usage: "<id>: delete its kept changes", completes: "runs", run: discardChanges },
  run: {
    usage: "<role> <task>: start a background run",
    completes: "roles",
    run: async (engine, agent, task) => {
      if (!agent) throw new Refusal("Name a role and a task: /subagents run <role> <task>");
      // Without a UI, pi exits when the command returns, so the command waits and prints the result.
      const background = engine.host.user.isPresent;
      engine.pusher.resume();
      const { text, results } = await delegate(engine, { agent, task, background }, THE_USER);
      return background ? `Started ${results[0]?.id} in the background.` : text;
    },
  },
  runs: {
    usage: `all runs, to watch, answer, stop or undo (${RUNS_KEY})`,
    run: (engine) => showRuns(engine),
  },
  detach: { usage: "move the blocking call to the background", run: detach },
  watch: { usage: "[id] [pane]: follow a run live", completes: "runs", run: watch },
  cost: {
    usage: "[days]: what delegation cost, by day, role and model",
    stays: true,
    run: (_engine, days) => costReport(days ? daysIn(days, "cost [days]") : undefined),
  },
  prune: {
    usage: "<days>: delete the stored runs that are older",
    run: (engine, days) => prune(engine, daysIn(days, "prune <days>")),
  },
  help: { usage: "these lines", run: help },
  coordinator: {
    usage: "on|off: leave the main agent only the delegation tools",
    completes: ["on", "off"],
    run: ({ host: { coordinator, tools } }, choice) => {
      if (choice === "on" || choice === "off") coordinator.turn(choice === "on");
      else if (choice)
        throw new Refusal("Use /subagents coordinator on, or /subagents coordinator off.");
      return `Coordinator mode is ${coordinator.isOn ? "on" : "off"}. The main agent has ${count(tools.active().length, "tool")}.`;
    },
  },
};

const subcommand = (name: string): Subcommand | undefined =>
  SUBCOMMANDS[findName(name, Object.keys(SUBCOMMANDS)) ?? ""];

export async function runCommand(engine: Engine, line: string): Promise<void> {
  const [, name = "", first = "", rest = ""] = /^(\S*)\s*(\S*)\s*(.*)$/s.exec(line.trim()) ?? [];
  try {
    const command = subcommand(name);
    const names = Object.keys(SUBCOMMANDS);
    if (name && !command)
      throw new Refusal(
        `No subcommand "${name}"${didYouMean(name, names)}. Use ${names.join(", ")}.`,
      );
    const text = await (command ? command.run(engine, first, rest) : overview(engine));
    if (text && command?.stays && engine.host.user.hasTerminal) engine.host.user.post(inert(text));
    else if (text) await say(engine, text);
  } catch (error) {
    await say(engine, messageOf(error), "error");
  }
}

export function complete(engine: Engine, line: string): AutocompleteItem[] | null {
  const [name = "", typed, ...beyond] = line.trimStart().split(/\s+/);
  const kind = subcommand(name)?.completes ?? [];
  const options = (): [string, string?][] => {
    if (typed === undefined)
      return Object.entries(SUBCOMMANDS).map(([word, { usage }]) => [word, usage]);
    if (kind === "roles")
      return usableRoles(loadCatalog(engine.host.roleScope())).map((role) => [
        role.name.replaceAll(" ", "-"),
        role.description,
      ]);
    if (kind !== "runs") return kind.map((word) => [word]);
    const runs = listedRuns(engine).map(({ record }): [string, string?] => [
      record.id,
      `${record.status}: ${oneLine(record.task)}`,
    ]);
    return name === "kill" ? [...runs, ["all"]] : runs;
  };
  const start = (typed ?? name).toLowerCase();
  // A word that is already whole is not offered, or Enter would complete it instead of running the command.
  const matches =
    beyond.length > 0 ? [] : options().filter(([word]) => word.toLowerCase().startsWith(start));
  if (matches.length === 0 || matches.some(([word]) => word.toLowerCase() === start)) return null;
  return matches.map(([word, description = ""]) => ({
    value: typed === undefined ? word : `${name} ${word}`,
    label: word,
    description: oneLine(description),
  }));
}
