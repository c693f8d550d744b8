// The fields of other agents' role files, and what each means here. Case and separators do not
// matter. A field that is neither here nor ours is listed as not honoured.

import { THINKING_CHOICES } from "../../protocol/thinking.ts";
import { DELEGATION_TOOLS } from "../../protocol/tool-policy.ts";
import { isRecord } from "../../text/calls.ts";
import { findName, nameKey } from "../../text/names.ts";
import { flag, minutes, names, toolNames, wholeNumber } from "../fields.ts";
import type { Meaning, Rule } from "./meaning.ts";
import { permissionMap } from "./permissions.ts";

const NOTHING: Meaning = {};
const UNUSED: Meaning = { unused: true };
const READ_ONLY: Meaning = { set: { readOnly: true } };
const OWN_TOOLS_ONLY: Meaning = { set: { inheritTools: false } };
const ANY_AGENT: Meaning = { set: { allowAgents: ["*"] } };
const NO_SUCH_LIMIT: Meaning = {
  refusal: "is a restriction that cannot be enforced here; remove it to run without",
};
const RUNS_ELSEWHERE: Meaning = {
  refusal: "has it run by another program or machine; for an agent that speaks ACP, use command",
};

/** A rule that picks the meaning by the field's value. `true` and `false` cover their other spellings. */
function byValue(cases: Record<string, Meaning>, otherwise?: Meaning | Rule): Rule {
  return (value, fields) => {
    const word = typeof value === "object" ? "" : String(flag.safeParse(value).data ?? value);
    const key = findName(word, Object.keys(cases));
    if (key) return cases[key];
    return typeof otherwise === "function" ? otherwise(value, fields) : otherwise;
  };
}

function sameAs(field: string): Rule {
  return (value) => ({ set: { [field]: value } });
}

function onOrOff(whenTrue: Meaning, whenFalse: Meaning): Rule {
  return byValue({ true: whenTrue, false: whenFalse }, { refusal: "must be true or false" });
}

const NO_TURN_LIMIT = { 0: { set: { maxTurns: undefined } } };
const NO_THINKING = { set: { thinkingLevel: "off" } };

const effort = byValue({ none: NO_THINKING }, (value) =>
  findName(String(value), THINKING_CHOICES) ? { set: { thinkingLevel: value } } : UNUSED,
);

/** opencode's `provider/id#high`. */
function variantOfModel(typed: string): Meaning {
  const [model, variant] = typed.split("#");
  const level = effort(variant, {});
  return { ...level, set: { ...level?.set, model } };
}

const turns = byValue(NO_TURN_LIMIT, sameAs("maxTurns"));

const timeoutInMinutes: Rule = (value) => {
  const { data } = minutes.safeParse(value);
  if (data === undefined) return { refusal: "must be a number of minutes" };
  return { set: { timeoutMs: Math.ceil(data * 60_000) } };
};

const deniedTools: Rule = (value) => {
  const { data } = toolNames.safeParse(value);
  return data ? { deny: data } : { refusal: "must be a list of tools" };
};

const agentList = byValue({ true: ANY_AGENT, all: ANY_AGENT, false: NOTHING }, (value) =>
  names.safeParse(value).success ? { set: { allowAgents: value } } : UNUSED,
);

/** Hooks that run before a tool are there to block it. */
const hooks: Rule = (value) =>
  /"(PreToolUse|PermissionRequest|BeforeTool)"/i.test(JSON.stringify(value))
    ? NO_SUCH_LIMIT
    : UNUSED;

/** No server is started, but the parent may share one that Codex's role switches off. */
const mcpServers: Rule = (value) => {
  const deny = Object.entries(isRecord(value) ? value : {}).flatMap(([name, server]) => {
    if (!isRecord(server)) return [];
    const limits = ["enabled_tools", "disabled_tools", "includeTools", "excludeTools"];
    return server.enabled === false || limits.some((key) => key in server) ? `mcp__${name}` : [];
  });
  return { unused: true, deny };
};

/** Some roles that only read the project name `write` for their report. */
const readerUnlessItWrites: Rule = (_value, { tools }) =>
  toolNames.safeParse(tools).data?.some((name) => findName(name, ["edit", "write"]))
    ? UNUSED
    : READ_ONLY;

/** A role has no depth limit of its own here, so it does not delegate at all. */
const depthLimit: Rule = (value) => ({
  deny: DELEGATION_TOOLS,
  caution: wholeNumber(0, 1).safeParse(value).success
    ? undefined
    : "cannot be set for one role, so this one does not delegate.",
});

const FIELDS_BY_AGENT: Record<string, Record<string, Meaning | Rule>> = {
  "Claude Code": {
    permissionMode: byValue({ plan: READ_ONLY, default: NOTHING }, UNUSED),
    effort,
    hooks,
    background: byValue({ false: NOTHING }, UNUSED),
    mcpServers,
  },
  Codex: {
    developer_instructions: sameAs("systemPrompt"),
    model_reasoning_effort: effort,
    sandbox_mode: byValue(
      { "read-only": READ_ONLY, "workspace-write": UNUSED, "danger-full-access": NOTHING },
      { refusal: "must be read-only, workspace-write or danger-full-access" },
    ),
    default_permissions: byValue(
      { ":read-only": READ_ONLY, ":workspace": UNUSED, ":danger-full-access": NOTHING },
      NO_SUCH_LIMIT,
    ),
    approval_policy: byValue({ never: NOTHING, untrusted: NO_SUCH_LIMIT }, UNUSED),
    features: (value) => ({
      unused: true,
      deny: isRecord(value) && value.shell_tool === false ? ["bash"] : [],
    }),
  },
  "Gemini CLI": {
    kind: byValue({ local: NOTHING, remote: RUNS_ELSEWHERE }, UNUSED),
    agent_card_url: RUNS_ELSEWHERE,
    agent_card_json: RUNS_ELSEWHERE,
    timeout_mins: timeoutInMinutes,
  },
  Copilot: {
    agents: agentList,
    "disable-model-invocation": onOrOff({ offer: "unlisted" }, NOTHING),
    infer: byValue({ false: { offer: "unlisted" } }, NOTHING),
  },
  opencode: {
    tools: (value) => (isRecord(value) ? permissionMap(value) : undefined),
    permission: permissionMap,
    permissions: (value) => (typeof value === "object" ? permissionMap(value) : undefined),
    model: (value) =>
      typeof value === "string" && /\S#\w+$/.test(value) ? variantOfModel(value) : undefined,
    steps: turns,
    maxSteps: turns,
    reasoningEffort: effort,
    variant: effort,
    mode: byValue({ subagent: NOTHING, all: NOTHING }, UNUSED),
    disable: onOrOff({ offer: "off" }, NOTHING),
    disabled: onOrOff({ offer: "off" }, NOTHING),
  },
  "pi-subagents": {
    excludeTools: deniedTools,
    acceptanceRole: byValue({ writer: NOTHING }, (value, fields) =>
      nameKey(String(value)) === "readonly" ? readerUnlessItWrites(value, fields) : UNUSED,
    ),
    allowedAgents: agentList,
    allowNestedSubagents: (value, { allowedAgents }) =>
      byValue(
        { true: allowedAgents === undefined ? ANY_AGENT : NOTHING },
        { deny: DELEGATION_TOOLS },
      )(value, {}),
    maxSubagentDepth: depthLimit,
    skill: sameAs("skills"),
    subagentOnlyExtensions: sameAs("extensions"),
    thinking: (value) => (value === false ? NO_THINKING : undefined),
    memory: (value) => {
      if (!isRecord(value)) return undefined;
      return { set: { memory: value.scope ?? value }, unused: "path" in value };
    },
    runner: (value) => ((isRecord(value) ? value.type : value) === "pi" ? NOTHING : RUNS_ELSEWHERE),
    launcher: RUNS_ELSEWHERE,
    machine: RUNS_ELSEWHERE,
    toolBudget: NO_SUCH_LIMIT,
    toolTimeoutMs: NO_SUCH_LIMIT,
    systemPromptMode: byValue({ replace: NOTHING }, UNUSED),
    inheritProjectContext: byValue({ true: NOTHING }, UNUSED),
    defaultContext: byValue({ fresh: NOTHING }, UNUSED),
    async: byValue({ false: NOTHING }, UNUSED),
  },
  "@tintinweb/pi-subagents": {
    enabled: onOrOff(NOTHING, { offer: "off" }),
    max_turns: byValue(NO_TURN_LIMIT),
    extensions: byValue({ true: NOTHING, false: OWN_TOOLS_ONLY }),
    exclude_extensions: { ...OWN_TOOLS_ONLY, unused: true },
    isolated: onOrOff(OWN_TOOLS_ONLY, NOTHING),
    skills: (value) => (isRecord(value) || typeof value === "boolean" ? UNUSED : undefined),
    isolation: byValue({ false: { set: { isolation: "none" } } }),
    allowed_subagents: agentList,
    prompt_mode: byValue({ replace: NOTHING }, UNUSED),
    inherit_context: byValue({ false: NOTHING }, UNUSED),
    run_in_background: byValue({ false: NOTHING }, UNUSED),
  },
};

/** These change only how a role is shown or filed. */
const COSMETIC = [
  "color",
  "emoji",
  "icon",
  "display_name",
  "nickname_candidates",
  "argument-hint",
  "user-invocable",
  "user-invokable",
  "hidden",
  "advertise",
  "target",
  "metadata",
  "author",
  "version",
  "license",
  "category",
  "tags",
  "title",
  "date",
  "role",
];

const RULES = new Map<string, Meaning | Rule>([
  ...COSMETIC.map((field) => [nameKey(field), NOTHING] as const),
  ...Object.values(FIELDS_BY_AGENT)
    .flatMap((fields) => Object.entries(fields))
    .map(([field, rule]) => [nameKey(field), rule] as const),
]);

/** Undefined for a field that is ours as it stands, or that nobody knows. */
export function meaningOf(field: string, fields: Record<string, unknown>): Meaning | undefined {
  const rule = RULES.get(nameKey(field));
  const value = fields[field];
  if (!rule || value === null || value === "") return undefined;
  return typeof rule === "function" ? rule(value, fields) : rule;
}

export function isForeignField(field: string): boolean {
  return RULES.has(nameKey(field));
}

export function isCosmetic(field: string): boolean {
  return findName(field, COSMETIC) !== undefined;
}
