// The runs of one pi session: gives them ids, and finds them again.

import { basename } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { resultsInEntry, runKey } from "../protocol/result.ts";
import type { RunRecord } from "../store/record.ts";
import { listSome, oneLine } from "../text/format.ts";
import { findName } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { Run, type RunContext } from "./run.ts";
import { RunIds, type RunPlace } from "./run-ids.ts";

export class Registry {
  private readonly runs = new Map<string, Run>();
  private readonly roundsById = new Map<string, Run[]>();
  readonly ids: RunIds;
  /** Given once, so that a number that the user has seen never comes to mean another run. */
  private readonly numbers = new Map<string, number>();
  /** Ids on disk whose records are read only when somebody asks for old runs. */
  private unread: string[];

  constructor(
    private readonly context: RunContext,
    parentEntries: SessionEntry[],
  ) {
    const stored = context.store.storedRuns();
    this.unread = [...stored.keys()];
    // The transcript also knows the ids of runs whose files are gone.
    const mentioned = parentEntries.flatMap(resultsInEntry).map(({ id }) => id);
    this.ids = new RunIds(context.store, stored, mentioned);
  }

  /** The latest round of the run in this place, read afresh, as another pi may have gone on with it. */
  open({ id, dir }: RunPlace): Run | undefined {
    for (const { record } of this.context.store.readRounds(dir, id)) {
      if (this.runs.has(runKey(record))) continue;
      // What this session owes, it has loaded already.
      this.add(record.delivery === "owed" ? { ...record, delivery: "skipped" } : record, dir);
    }
    return this.rounds(id).at(-1);
  }

  /** Like `open`, but the run does not become one of this session's. */
  peek(dir: string): Run | undefined {
    const id = this.ids.of(dir);
    const latest = this.context.store.readRounds(dir, id ?? basename(dir)).at(-1);
    if (!latest) return undefined;
    const own = id === undefined ? undefined : this.runs.get(runKey(latest.record));
    return own ?? this.outside(latest.record, dir);
  }

  /** A run that this session neither lists nor hears from. */
  outside(record: RunRecord, dir: string): Run {
    return new Run(record, dir, { ...this.context, changed: () => {} });
  }

  add(record: RunRecord, dir: string): Run {
    const run = new Run(record, dir, this.context);
    this.runs.set(runKey(record), run);
    const rounds = [...this.rounds(record.id), run].sort((a, b) => a.record.round - b.record.round);
    this.roundsById.set(record.id, rounds);
    return run;
  }

  /** Forgets a round. Its files stay. */
  forget(run: Run): void {
    const { id } = run.record;
    this.runs.delete(runKey(run.record));
    const rest = this.rounds(id).filter((round) => round !== run);
    if (rest.length > 0) this.roundsById.set(id, rest);
    else this.roundsById.delete(id);
  }

  /** The runs whose question has had no answer. */
  asking(): Run[] {
    const isLatest = (run: Run): boolean => this.rounds(run.record.id).at(-1) === run;
    return this.loaded().filter((run) => run.record.status === "needs_input" && isLatest(run));
  }

  /** Every round of every run that is in memory, which includes all that are live or owed. */
  loaded(): Run[] {
    return [...this.runs.values()];
  }

  /** Oldest first. */
  rounds(id: string): Run[] {
    return this.roundsById.get(id) ?? [];
  }

  /** The latest round of each run, in the order that the runs were asked for. */
  all(): Run[] {
    for (const { record, dir } of this.unread
      .splice(0)
      // The runs of one call are often made in the same millisecond.
      .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
      .flatMap((id) => this.context.store.readSettled(id))) {
      if (!this.runs.has(runKey(record))) this.add(record, dir);
    }
    const inOrder = this.loaded().sort(
      (a, b) => a.record.createdAt - b.record.createdAt || a.record.round - b.record.round,
    );
    const latest = new Map(inOrder.map((run) => [run.record.id, run]));
    for (const id of latest.keys())
      if (!this.numbers.has(id)) this.numbers.set(id, this.numbers.size + 1);
    return [...latest.values()];
  }

  listed(archiveAfterMinutes: number): { number: number; run: Run }[] {
    const oldest = Date.now() - archiveAfterMinutes * 60_000;
    return this.all()
      .map((run) => ({ number: this.numbers.get(run.record.id) ?? 0, run }))
      .filter(
        ({ run: { record } }) =>
          record.status === "needs_input" ||
          record.changes?.state === "kept" ||
          (record.deliveredAt ?? Number.POSITIVE_INFINITY) > oldest,
      );
  }

  /** By id, label or list number. Of runs that share a label, the one at work is meant, or the one that asks. */
  find(target: string): Run {
    const all = this.all();
    const named = all.filter(({ record }) =>
      findName(target, [record.id, record.label ?? record.id]),
    );
    const exact = named.find(({ record }) => record.id === target);
    const live = named.filter((run) => run.live);
    if (!exact && live.length > 1) {
      throw new Refusal(
        `"${oneLine(target, 80)}" is the label of ${listSome(
          live.map(({ record }) => record.id),
          30,
        )}. Which one?`,
      );
    }

    const number = Number(/^#?(\d+)$/.exec(target)?.[1]);
    const numbered = all.find(({ record }) => this.numbers.get(record.id) === number);
    const asking = named.findLast(({ record }) => record.status === "needs_input");
    const run = exact ?? live[0] ?? asking ?? named.at(-1) ?? numbered;
    if (run) return run;

    const { store } = this.context;
    if (store.isHeldElsewhere(target))
      throw new Refusal(`${target} belongs to another pi that has this session open.`);
    const known = all
      .map(({ record }) => (record.label ? `${record.id} (${record.label})` : record.id))
      .reverse();
    const runs =
      known.length > 0 ? `Runs: ${listSome(known, 30)}.` : "This session has no runs yet.";
    throw new Refusal(
      [`No run matches "${oneLine(target, 80)}". ${runs}`, ...store.problems].join("\n"),
    );
  }
}
