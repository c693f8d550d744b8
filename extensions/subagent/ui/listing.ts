// What a bare /subagents shows.

import { runLine } from "../actions/inspection.ts";
import { type Catalog, isAllowed, loadCatalog } from "../config/catalog.ts";
import { BUILT_IN_ROLES, configDir, MANUAL, withTilde } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import { unloadedRoles } from "../config/unloaded-roles.ts";
import type { Engine } from "../engine/engine.ts";
import { modelName } from "../host/models.ts";
import { chooseEscalation, chooseModel } from "../planning/models.ts";
import { permissionsFor } from "../planning/permissions.ts";
import { chooseSkills } from "../planning/skills.ts";
import { chooseTools } from "../planning/tools.ts";
import { isReadOnly } from "../protocol/permissions.ts";
import { MOST_SHOWN_SINGLY } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { listSome, messageOf, oneLine } from "../text/format.ts";

export const INTRODUCTION =
  "pi-delegate hands tasks to subagents. Ask pi to use one, or type: /subagents run scout find where sessions expire";
export const WHERE_THE_MANUAL_IS = `The manual starts at ${withTilde(MANUAL)}`;

function setupLines(role: Role, { settings }: Catalog, engine: Engine): string[] {
  const permissions = permissionsFor(role, engine);
  const tools = chooseTools(role, settings, engine, {
    permissions,
    hasMemory: role.memory !== undefined,
  });
  const readOnly = isReadOnly(permissions) ? " (read-only)" : "";
  const { choice, fallbacks, notes } = chooseModel({}, role, settings, engine);
  const skills = chooseSkills(role, engine.host);
  const stronger = chooseEscalation({}, role, settings, engine).choices.map(({ model }) =>
    modelName(model),
  );
  if (!choice) return [`outside agent: ${role.command?.join(" ")}${readOnly}`];

  return [
    `${[choice, ...fallbacks].map(({ model }) => modelName(model)).join(", then ")} · thinking ${choice.thinkingLevel}`,
    ...(stronger.length > 0 ? [`escalate: ${stronger.join(", then ")}`] : []),
    `tools: ${listSome(tools.expected, 20) || "none"}${readOnly}`,
    ...(role.isolation === "worktree" ? ["isolated"] : []),
    ...(role.setup ? [`setup: ${oneLine(role.setup)}`] : []),
    ...(role.verify ? [`verify: ${oneLine(role.verify)}`] : []),
    ...(role.protect?.length ? [`protect: ${oneLine(role.protect.join(", "))}`] : []),
    ...(role.review ? [`review: ${oneLine(role.review)}`] : []),
    ...[...notes, ...tools.notes, ...skills.notes].map(({ text }) => `! ${text}`),
  ];
}

function roleLines(role: Role, catalog: Catalog, engine: Engine): string[] {
  const source = role.file === BUILT_IN_ROLES ? "built-in" : withTilde(role.file);
  const lines = role.description ? [oneLine(role.description, 110)] : [];
  try {
    lines.push(...setupLines(role, catalog, engine));
  } catch (error) {
    lines.push(`! ${messageOf(error)}`);
  }
  if (role.unused?.length) lines.push(`! Not honoured: ${oneLine(role.unused.join(", "), 300)}.`);
  if (role.isUnlisted)
    lines.push("! Not offered to the main agent; it runs when asked for by name.");
  if (!isAllowed(catalog, role.name)) lines.push("! Not for the main agent (allowAgents).");
  return [`${role.name} (${source})`, ...lines.map((line) => `  ${line}`)];
}

function runningLines(live: Run[]): string[] {
  const isMany = live.length > MOST_SHOWN_SINGLY;
  const shown = isMany ? live.filter(({ record }) => record.status === "running") : live;
  const lines = shown.map((run) => runLine(run.summary()));
  return shown.length < live.length
    ? [...lines, `And ${live.length - shown.length} queued.`]
    : lines;
}

export async function overview(engine: Engine): Promise<string> {
  const { host, supervisor, store, sandbox } = engine;
  if (loadCatalog(host.roleScope()).withheld) await host.trust.ask();
  const catalog = loadCatalog(host.roleScope());
  const noSandbox = await sandbox.problem();

  const problems = [...catalog.problems, ...store.problems];
  problems.push(...(await host.gates.problemsWithPi(catalog.settings.parentGates)));
  if (catalog.fatal)
    problems.push("Nothing runs until the settings are mended, since they hold restrictions.");
  if (catalog.withheld)
    problems.push(
      "This project's roles are not loaded: it is not trusted. Use /trust, or start pi with --approve.",
    );
  if (noSandbox)
    problems.push(`No sandbox: ${noSandbox}. Read-only roles can still write through bash.`);

  const sections = {
    Roles: [...catalog.entries.values()].flatMap(({ name, role, switchedOffIn }) => {
      if (switchedOffIn) return [`${name} (switched off in ${withTilde(switchedOffIn)})`];
      return role ? roleLines(role, catalog, engine) : [`${name} (broken, see below)`];
    }),
    "Roles of other agents, not loaded": unloadedRoles(catalog.settings, host.projectDir).map(
      (hint) => `- ${hint}`,
    ),
    Problems: problems.map((problem) => `- ${problem}`),
    Running: runningLines(supervisor.live()),
  };
  const shown = Object.entries(sections).flatMap(([heading, lines]) =>
    lines.length > 0 ? [[heading, ...lines].join("\n")] : [],
  );
  return [
    INTRODUCTION,
    ...shown,
    `Your roles and settings: agents.yaml and settings.json in ${withTilde(configDir())}`,
    `/subagents help lists the commands. ${WHERE_THE_MANUAL_IS}`,
  ].join("\n\n");
}
