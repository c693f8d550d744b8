// Gathers the roles of every source, later ones replacing earlier ones.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { listSome, oneLine } from "../text/format.ts";
import { didYouMean, findName, nameKey } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { COPILOT_ENDING } from "./dialects/folders.ts";
import { resolveRoles } from "./extends.ts";
import { problemAt } from "./files.ts";
import { BUILT_IN_ROLES, configDir, hasRoleFiles, resolveTyped, withTilde } from "./paths.ts";
import type { Role, RoleEntry } from "./role.ts";
import { type RoleFile, readRoleList } from "./role-files.ts";
import { rolesBelow } from "./role-folders.ts";
import { type LoadedSettings, loadSettings, type Settings } from "./settings.ts";

export interface Catalog extends LoadedSettings {
  entries: Map<string, RoleEntry>;
  /** Problems that may change any run, since they leave a whole file or a setting unused. */
  warnings: string[];
  /** The project has roles, but no trust. */
  withheld: boolean;
  /** The names that may be used here, or `*`. */
  allowed: string[];
  /** The files and folders that it comes from, those that are absent included. */
  paths: string[];
}

/** What decides which roles a pi can see and use. */
export interface RoleScope {
  projectDir: string;
  isTrusted(): boolean;
  /** In a child that delegates, its role's list takes the place of the setting. */
  allowAgents?: string[];
}

const listFilesIn = (folder: string): string[] =>
  ["agents.yml", "agents.yaml"].map((name) => join(folder, name));

function roleDirsOf({ roleDirs }: Settings): string[] {
  return roleDirs.map((folder) => resolveTyped(configDir(), folder));
}

export function userRoleFolders(settings: Settings): string[] {
  return [...roleDirsOf(settings), join(getAgentDir(), "agents")];
}

/** Each source is a list of files. A later source replaces the roles of an earlier one. */
function readSources(
  settings: Settings,
  trustedProject: string | undefined,
): { sources: RoleFile[][]; paths: string[] } {
  const paths: string[] = [];
  const fromLists = (files: string[]): RoleFile[] => {
    paths.push(...files);
    return files.flatMap((file) => readRoleList(file) ?? []);
  };
  const fromFolder = (folder: string): RoleFile[] => {
    const visited = new Set<string>();
    const files = rolesBelow(folder, visited);
    paths.push(folder, ...visited);
    return files;
  };

  const sources = [
    fromLists([BUILT_IN_ROLES]),
    ...userRoleFolders(settings).map(fromFolder),
    fromLists(listFilesIn(configDir())),
  ];
  if (trustedProject)
    sources.push(
      fromFolder(join(trustedProject, "agents")),
      fromLists(listFilesIn(trustedProject)),
    );
  return { sources, paths };
}

function problemsIn(source: RoleFile[]): string[] {
  const seen = new Set<string>();
  return source
    .flatMap((file) => file.entries)
    .flatMap(({ name, role, problems }) => {
      const repeats = seen.has(nameKey(name));
      seen.add(nameKey(name));
      if (!role || !repeats) return problems;
      return [
        ...problems,
        problemAt(role.file, undefined, `"${name}" is defined twice; this one is used`),
      ];
    });
}

export function loadCatalog(scope: RoleScope): Catalog {
  const loaded = loadSettings();
  const project = join(scope.projectDir, CONFIG_DIR_NAME);
  const hasProjectRoles = hasRoleFiles(project);
  const trusted = hasProjectRoles && scope.isTrusted();

  const { sources, paths } = readSources(loaded.settings, trusted ? project : undefined);
  const files = sources.flat();
  const found = files.flatMap((file) => file.entries);
  const entries = resolveRoles(found.filter(({ name }) => nameKey(name)));

  const warnings = [
    ...loaded.problems,
    ...files.flatMap((file) => file.failure ?? []),
    // A broken role without a name may be meant to override another, which then runs unchanged.
    ...found.filter(({ name }) => !name).flatMap((entry) => entry.problems),
  ];
  const problems = [
    ...warnings,
    ...roleDirsOf(loaded.settings)
      .filter((folder) => !existsSync(folder))
      .map((folder) => `roleDirs: no folder ${folder}`),
    ...sources.flatMap(problemsIn),
    ...[...entries.values()].flatMap((entry) => entry.problems),
  ];

  return {
    ...loaded,
    entries,
    warnings,
    problems: [...new Set(problems)],
    withheld: hasProjectRoles && !trusted,
    allowed: scope.allowAgents ?? loaded.settings.allowAgents,
    paths: [join(configDir(), "settings.json"), ...paths],
  };
}

export function isAllowed({ allowed }: Catalog, name: string): boolean {
  return allowed.includes("*") || findName(name, allowed) !== undefined;
}

export function usableRoles(catalog: Catalog): Role[] {
  return [...catalog.entries.values()].flatMap(({ role }) =>
    role && !role.isUnlisted && isAllowed(catalog, role.name) ? [role] : [],
  );
}

export function findRole(catalog: Catalog, name: string): Role {
  const entry =
    catalog.entries.get(nameKey(name)) ??
    catalog.entries.get(nameKey(name.replace(COPILOT_ENDING, "")));
  if (entry?.role && isAllowed(catalog, entry.name)) return entry.role;
  if (entry?.switchedOffIn)
    throw new Refusal(
      `The role "${entry.name}" is switched off in ${withTilde(entry.switchedOffIn)}.`,
    );
  if (entry && !entry.role)
    throw new Refusal(`The role "${entry.name}" is broken. Mend it: ${entry.problems.join("; ")}`);

  const usable = usableRoles(catalog).map((role) => role.name);
  const cause = entry
    ? `The role "${entry.name}" is not allowed here (allowAgents).`
    : `Unknown role "${oneLine(name, 80)}"${didYouMean(name, usable)}.`;
  const lines = [
    `${cause} Roles: ${listSome(usable, 40) || "none"}.`,
    ...catalog.warnings.slice(0, 3),
  ];
  if (catalog.withheld)
    lines.push("The project's own roles load only once the user trusts it (/trust or --approve).");
  throw new Refusal(lines.join("\n"));
}
