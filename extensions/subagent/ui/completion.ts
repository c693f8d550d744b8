// Completes the last word of a line of /subagents.

import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { knownJobs, listedRuns } from "../actions/list.ts";
import { loadCatalog, usableRoles } from "../config/catalog.ts";
import { listedJobLine } from "../delivery/job-report.ts";
import type { Engine } from "../engine/engine.ts";
import { oneLine } from "../text/format.ts";
import { flagOf } from "./command-line.ts";
import { findSubcommand, SUBCOMMANDS } from "./subcommands.ts";

type Offer = [word: string, description?: string];

function offersFor(engine: Engine, [name, ...before]: string[], typed: string): Offer[] {
  if (name === undefined) {
    return Object.entries(SUBCOMMANDS).map(([word, { usage, does }]) => [
      word,
      usage ? `${usage}: ${does}` : does,
    ]);
  }

  const { completes = [], options = {}, rest } = findSubcommand(name) ?? {};
  if (before.includes("--")) return [];
  if (/^--./.test(typed)) return Object.keys(options).map((option) => [flagOf(option)]);
  // With nothing typed of a further id, Enter must run the command and not add one.
  if (before.length > 0 && (rest !== "ids" || !typed)) return [];
  if (completes === "roles") {
    return usableRoles(loadCatalog(engine.host.roleScope())).map((role) => [
      role.name.replaceAll(" ", "-"),
      role.description,
    ]);
  }
  if (typeof completes !== "string") return completes.map((word) => [word]);

  const runs = listedRuns(engine).map(
    ({ record }): Offer => [record.id, `${record.status}: ${oneLine(record.task)}`],
  );
  if (completes === "runs") return runs;
  const jobs = knownJobs(engine)
    .map(({ summary }): Offer => [summary.id, listedJobLine(summary)])
    .reverse();
  if (completes === "jobs") return jobs;
  return name === "kill" ? [...jobs, ...runs, ["all"]] : [...jobs, ...runs];
}

export function complete(engine: Engine, line: string): AutocompleteItem[] | null {
  const before = line.trimStart().split(/\s+/);
  const typed = before.pop() ?? "";
  const start = typed.toLowerCase();
  const matches = offersFor(engine, before, typed).filter(([word]) =>
    word.toLowerCase().startsWith(start),
  );
  // A word that is already whole is not offered, or Enter would complete it instead of running the command.
  if (matches.length === 0 || matches.some(([word]) => word.toLowerCase() === start)) return null;

  const lead = line.slice(0, line.length - typed.length).trimStart();
  return matches.map(([word, description = ""]) => ({
    value: lead + word,
    label: word,
    description: oneLine(description),
  }));
}
