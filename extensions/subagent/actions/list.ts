// The list of runs in plain text, for the model and the user alike.

import { realpathSync } from "node:fs";
import { isWithin } from "../config/paths.ts";
import { loadSettings } from "../config/settings.ts";
import type { Engine } from "../engine/engine.ts";
import { findChangeSet, keptNames, summaryOf } from "../landing/change-store.ts";
import { describeChanges, describeTally, MOST_SHOWN_SINGLY, tallyOf } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { findName } from "../text/names.ts";
import { overallOf, runLine } from "./inspection.ts";

const MOST_ENDED = 20;
const MOST_ASKED_FOR = 100;

interface Entry {
  number: number;
  run: Run;
}

/** Kept changes in this project that no run of this session stands for. */
function keptElsewhere({ host, supervisor }: Engine): string[] {
  const own = new Set(supervisor.registry.loaded().map(({ changeSetName }) => changeSetName));
  const lines = keptNames()
    .filter((name) => !own.has(name))
    .flatMap((name) => {
      try {
        const set = findChangeSet(name);
        const changes =
          set && isWithin(set.root, realpathSync(host.projectDir)) && summaryOf([set]);
        return changes ? `- ${name}: ${describeChanges(changes)}` : [];
      } catch (error) {
        return `- ${messageOf(error)}`;
      }
    });
  return lines.length > 0 ? ["From other sessions, for diff, apply or discard:", ...lines] : [];
}

const numberInId = ({ record }: Run): number => Number(/\d+$/.exec(record.id)?.[0]);

/** `2. worker-1` would be taken for worker-2, if there is one. */
function numbersMislead(shown: Entry[], all: Run[]): boolean {
  const inIds = new Set(all.map(numberInId));
  return shown.some(({ number, run }) => number !== numberInId(run) && inIds.has(number));
}

/** Of many runs, those that ask or work come first, and then the latest that have ended. */
function worthListing(entries: Entry[]): Entry[] {
  if (entries.length <= MOST_SHOWN_SINGLY) return entries;
  const having = (status: string): Entry[] =>
    entries.filter(({ run }) => run.record.status === status);
  const ended = entries.filter(({ run }) => !run.live && run.record.status !== "needs_input");
  return [...having("needs_input"), ...having("running"), ...ended.slice(-MOST_ENDED)];
}

function matches({ record }: Run, word: string): boolean {
  const { id, label = id, agent, status, changes } = record;
  return (
    word === "all" || Boolean(findName(word, [id, label, agent, status, changes?.state ?? id]))
  );
}

/** `only` is a status, a role, a label or an id, or `all`. */
export function listRuns(engine: Engine, only?: string): string {
  const { registry } = engine.supervisor;
  const all = registry.all();
  const listed = registry.listed(loadSettings().settings.archiveAfterMinutes);
  const wanted = only ? listed.filter(({ run }) => matches(run, only)) : listed;
  const shown = only
    ? wanted.filter(
        ({ run }, index) =>
          run.record.status === "running" || index >= wanted.length - MOST_ASKED_FOR,
      )
    : worthListing(wanted);

  const isNumbered = !numbersMislead(shown, all);
  const lines = shown.map(
    ({ number, run }) => `${isNumbered ? `${number}.` : "-"} ${runLine(overallOf(registry, run))}`,
  );
  const isShown = new Set(shown);
  const others = wanted.filter((entry) => !isShown.has(entry)).map(({ run }) => run.record);
  if (others.length > 0) {
    const advice = only ? "" : " To see them, give list a status.";
    lines.push(`And ${describeTally(tallyOf(others))}.${advice}`);
  }
  if (only && wanted.length === 0)
    lines.push(`No listed run has the status, role or label "${oneLine(only, 60)}".`);
  if (all.length > listed.length)
    lines.push(`${all.length - listed.length} more archived or older. Their ids still work.`);

  return [
    ...(lines.length > 0 ? lines : ["No runs in this session yet."]),
    ...keptElsewhere(engine),
    ...engine.store.problems,
  ].join("\n");
}
