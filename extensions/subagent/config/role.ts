import { z } from "zod";
import { THINKING_CHOICES } from "../protocol/thinking.ts";
import {
  ARGV,
  dollars,
  flag,
  isolation,
  listOf,
  names,
  oneOf,
  patterns,
  programAndArguments,
  text,
  toolNames,
  wholeNumber,
} from "./fields.ts";
import { MAX_RETRIES } from "./timings.ts";

const NAME = "a line of up to 64 characters that holds a letter or digit";

export const roleSchema = z.object({
  name: text
    .regex(/^(?=.*[\p{L}\p{N}])\P{Cc}{1,64}$/u, { error: NAME })
    .describe("Case and separators do not matter."),
  extends: text
    .optional()
    .describe("The role to start from. Its own name means the role that this one replaces."),
  description: text.default("").describe("Tells the main agent when to use this role."),
  systemPrompt: text.default("").describe("Replaces pi's coding persona."),
  tools: toolNames.optional().describe("Absent: pi's defaults. []: none."),
  inheritTools: flag
    .optional()
    .describe("Gets the parent's tools that match shareTools. Default: true without tools."),
  denyTools: toolNames.default([]).describe("Wins over tools."),
  model: text.optional().describe("provider/id, an alias such as sonnet, or inherit."),
  fallbackModels: names.optional().describe("Models to go on with when a provider fails."),
  escalate: names
    .optional()
    .describe("Models that take over in turn, once the retries are used up or it is stuck."),
  skills: names.default([]).describe("Skills whose text it starts with."),
  setup: text
    .optional()
    .describe("A shell command that readies its checkout, such as npm install."),
  verify: text
    .optional()
    .describe("A shell command that must pass before a run counts as completed."),
  checkOn: programAndArguments
    .optional()
    .describe("Starts a shell elsewhere for its checks, such as [ssh, builder, sh]. []: here."),
  protect: patterns.optional().describe("Paths that it must not change, as in .gitignore."),
  review: text.optional().describe("A role that must approve its work."),
  outputSchema: z
    .union([z.string(), z.record(z.string(), z.unknown())], { error: "a JSON Schema" })
    .optional()
    .describe("A JSON Schema that its answer must fit."),
  thinkingLevel: oneOf(THINKING_CHOICES)
    .optional()
    .describe("inherit takes the parent's current level."),
  timeoutMs: wholeNumber(0).optional().describe("Time limit of a run. 0 is no limit."),
  maxTurns: wholeNumber(1).optional().describe("Model calls of a run."),
  maxCostUsd: dollars.optional().describe("Cost of a run, with all that it delegates."),
  readOnly: flag.default(false).describe("No edit or write, and bash sees the project read-only."),
  sandbox: oneOf(["inherit", "require"])
    .default("inherit")
    .describe("require refuses to run read-only without one."),
  isolation: isolation.optional().describe("worktree: always work in a private checkout."),
  retries: wholeNumber(0, MAX_RETRIES)
    .optional()
    .describe("How often a failed check, a misfit answer or a conflict goes back."),
  extensions: names.default([]).describe("Paths, packages or builtin:mcp, loaded into the child."),
  keepProcesses: names
    .default([])
    .describe("Command patterns that clean-up spares, besides those of the setting."),
  allowAgents: names.default([]).describe("Roles that this one may delegate to, or *."),
  memory: oneOf(["user", "project", "local"])
    .optional()
    .describe("Where the role's lasting notes are kept."),
  autoContext: listOf(oneOf(["gitDiff"]))
    .default([])
    .describe("gitDiff adds the working tree's diff."),
  command: programAndArguments
    .min(1, { error: ARGV })
    .optional()
    .describe("An outside agent that speaks ACP on stdio."),
  remoteCwd: text
    .optional()
    .describe("The outside agent's folder, when it runs on another machine."),
  permissions: oneOf(["ask", "allow"])
    .default("ask")
    .describe("allow grants an outside agent's requests unasked."),
});

export type Role = z.output<typeof roleSchema> & {
  file: string;
  /** Fields of its file that would change behaviour, and are not honoured. */
  unused?: string[];
  /** Where it may not do what its author expects. */
  cautions?: string[];
  /** It is not offered, and runs only when asked for by name. */
  isUnlisted?: boolean;
};

/** A role as found in a file. A broken one keeps its name, so that it still hides the role it overrides. */
export interface RoleEntry {
  name: string;
  role?: Role;
  /** The fields that its file sets, as opposed to defaults. */
  given?: string[];
  /** The file that says that it must not run. */
  switchedOffIn?: string;
  problems: string[];
}
