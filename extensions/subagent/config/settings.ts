import { join } from "node:path";
import { getNodeValue, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { z } from "zod";
import { THINKING_CHOICES } from "../protocol/thinking.ts";
import { didYouMean, findName, nameKey, nearMiss } from "../text/names.ts";
import {
  describeIssue,
  dollars,
  flag,
  isolation,
  minutes,
  names,
  oneOf,
  programAndArguments,
  splitModelList,
  text,
  toolNames,
  wholeNumber,
} from "./fields.ts";
import { cachedReader, lineAt, pastedMistake, problemAt } from "./files.ts";
import { configDir } from "./paths.ts";
import { SHARED_SERVERS } from "./shared-servers.ts";
import { MAX_RETRIES } from "./timings.ts";

export const settingsSchema = z.object({
  defaultModel: text
    .default("inherit")
    .describe("Model of roles that name none: provider/id, an alias, or inherit."),
  defaultThinking: oneOf(THINKING_CHOICES)
    .nullable()
    .default(null)
    .describe("Thinking level of roles that name none."),
  fallbackModels: names
    .optional()
    .describe("Models to go on with when a provider fails, for roles that name none."),
  waitForProviderMs: wholeNumber(0)
    .default(0)
    .describe("How long a job waits for a provider that is down or out of credit."),
  timeoutMs: wholeNumber(0).default(600_000).describe("Time limit of a run. 0 is no limit."),
  startTimeoutMs: wholeNumber(1).default(30_000).describe("How long a child may take to start."),
  maxTurns: wholeNumber(1).optional().describe("Model calls of a run."),
  maxCostUsd: dollars.optional().describe("Cost of a run, with all that it delegates."),
  maxRepeats: wholeNumber(0)
    .default(20)
    .describe("A child is stuck when one call has the same result this often in a row. 0 is off."),
  isolation: isolation
    .default("none")
    .describe("worktree: roles that can write work in a private checkout."),
  retries: wholeNumber(0, MAX_RETRIES)
    .default(2)
    .describe("How often a failed check, a misfit answer or a conflict goes back."),
  maxDepth: wholeNumber(1, 5).default(1).describe("Levels of delegation."),
  maxConcurrent: wholeNumber(1).default(8).describe("Runs at once."),
  maxParallel: wholeNumber(1).default(4).describe("Runs of one call at once."),
  maxChecks: wholeNumber(1)
    .optional()
    .describe("Checks of isolated runs at once. Default: 1, and 4 with checkOn."),
  checkOn: programAndArguments
    .default([])
    .describe(
      'Starts a shell elsewhere for the checks of isolated runs: ["ssh", "builder", "sh"].',
    ),
  maxChildren: wholeNumber(1).default(2000).describe("Runs at once, queued ones included."),
  allowAgents: names.default(["*"]).describe("Roles that the main agent may use."),
  extensions: names.default([]).describe("Extensions that every child loads."),
  parentGates: flag
    .default(true)
    .describe("Pass every call of a child through the hooks of your own pi."),
  checkoutHooks: names
    .default(["pi-lens"])
    .describe(
      "Extensions, by path or package name, whose hooks act on an isolated run's checkout.",
    ),
  shareTools: toolNames
    .default(["mcp__*"])
    .describe("The parent's tools that roles with inheritTools get."),
  denyTools: toolNames.default([]).describe("Tools that no child gets."),
  keepProcesses: names
    .default(SHARED_SERVERS)
    .describe("Command patterns that clean-up spares, with all below them."),
  roleDirs: names.default([]).describe("More folders of Markdown roles."),
  backgroundTools: toolNames.optional().describe("If set, background runs get only these tools."),
  autoBackgroundMs: wholeNumber(0)
    .default(0)
    .describe("Move a longer blocking call to the background. 0 is off."),
  delivery: oneOf(["collect", "followup", "steer", "interrupt", "backlog"])
    .default("collect")
    .describe("When background results reach the main agent."),
  deliveryDebounceMs: wholeNumber(0)
    .default(500)
    .describe("How long a result waits for others to join it."),
  deliveryCap: wholeNumber(1)
    .default(20)
    .describe("Results past this many in one message shrink to a header."),
  archiveAfterMinutes: minutes.default(60).describe("When delivered runs leave the lists."),
  prestart: flag.default(true).describe("Boot children while the model is still writing the call."),
});

export type Settings = z.output<typeof settingsSchema>;

export interface LoadedSettings {
  settings: Settings;
  problems: string[];
  /** A problem that may hide a restriction. Nothing runs until it is mended. */
  fatal?: string;
}

const KEYS = Object.keys(settingsSchema.shape);
const RESTRICTIONS = [
  "allowAgents",
  "denyTools",
  "backgroundTools",
  "shareTools",
  "isolation",
  "checkOn",
  "extensions",
  "maxCostUsd",
  "maxTurns",
];
export const DEFAULT_SETTINGS = settingsSchema.parse({});

export function parseSettings(source: string, path: string): LoadedSettings {
  const errors: ParseError[] = [];
  const root = parseTree(source, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error || (root && root.type !== "object")) {
    const line = lineAt(source, error?.offset ?? 0);
    const code = error && printParseErrorCode(error.error).replace(/\B[A-Z]/g, " $&");
    const cause = code && (pastedMistake(source, line) ?? code.toLowerCase());
    const problem = problemAt(
      path,
      line,
      cause ? `not valid JSON (${cause})` : "must be one JSON object",
    );
    const restricts = RESTRICTIONS.some((key) => nameKey(source).includes(nameKey(key)));
    return {
      settings: DEFAULT_SETTINGS,
      problems: [problem],
      fatal: restricts ? problem : undefined,
    };
  }

  const loaded: LoadedSettings = { settings: { ...DEFAULT_SETTINGS }, problems: [] };
  const seen = new Set<string>();
  for (const { offset, children: [nameNode, valueNode] = [] } of root?.children ?? []) {
    const typed: string = nameNode?.value;
    const key = findName(typed, KEYS) as keyof Settings | undefined;
    const value: unknown = valueNode && getNodeValue(valueNode);
    const report = (message: string): void => {
      loaded.problems.push(problemAt(path, lineAt(source, offset), message));
      if (RESTRICTIONS.includes(nearMiss(typed, KEYS) ?? ""))
        loaded.fatal ??= loaded.problems.at(-1);
    };
    if (typed === "$schema" || value === null) continue;
    if (!key) {
      report(`unknown setting "${typed}"${didYouMean(typed, KEYS)}`);
      continue;
    }
    const list = key === "defaultModel" ? splitModelList(value) : undefined;
    loaded.settings.fallbackModels ??= list?.fallbackModels?.map(String);

    const parsed = settingsSchema.shape[key].safeParse(list ? list.model : value);
    if (seen.has(key)) report(`${key} is set twice; keep one`);
    else if (parsed.success) Reflect.set(loaded.settings, key, parsed.data);
    else report(describeIssue(key, value, parsed.error.issues[0]));
    seen.add(key);
  }
  return loaded;
}

const readSettings = cachedReader(parseSettings, (problem) => ({
  settings: DEFAULT_SETTINGS,
  problems: [problem],
  fatal: problem,
}));

export function loadSettings(): LoadedSettings {
  const loaded = readSettings(join(configDir(), "settings.json")) ?? {
    settings: DEFAULT_SETTINGS,
    problems: [],
  };
  const typed = process.env.PIEX_SUBAGENT_MAX_DEPTH;
  if (!typed) return loaded;
  const maxDepth = settingsSchema.shape.maxDepth.safeParse(typed);
  return maxDepth.success
    ? { ...loaded, settings: { ...loaded.settings, maxDepth: maxDepth.data } }
    : {
        ...loaded,
        problems: [
          ...loaded.problems,
          describeIssue("PIEX_SUBAGENT_MAX_DEPTH", typed, maxDepth.error.issues[0]),
        ],
      };
}
