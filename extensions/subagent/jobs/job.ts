// A stored call, with what has become of each of its tasks. A single run is held in the same way, as
// a job of one task that has no id.

import { basename } from "node:path";
import type { SubagentRequest } from "../planning/request.ts";
import { spreadTasks, type Task } from "../planning/tasks.ts";
import {
  type JobSummary,
  type RunResult,
  type Status,
  type Tally,
  withZeros,
} from "../protocol/result.ts";
import { unstartedRecord } from "../runs/new-record.ts";
import type { Run } from "../runs/run.ts";
import type { RunPlace } from "../runs/run-ids.ts";
import { type JobProgress, type StoredJob, stateOf } from "../store/job.ts";
import { toResult } from "../store/record.ts";
import { transcriptPath } from "../store/transcript.ts";
import { listSome } from "../text/format.ts";

export interface JobTask {
  place: RunPlace;
  /** Its latest round. A task that a pause holds back has none. */
  run?: Run;
  /** Why one of its records cannot be read. It may have completed, so it is not run again. */
  damage?: string;
}

export class Job {
  /** This pi is at work on it. */
  isRunning = false;
  /** Set if another pi is, and then its runs are only a view. It says which pi. */
  holder: string | undefined;
  /** The turn in which this pi last read or ran it. */
  turn = 0;
  /** When the call that waited for it was last aborted. */
  abortedAt: number | undefined;
  private indexes: Map<string, number> | undefined;

  constructor(
    readonly id: string | undefined,
    readonly dir: string,
    private current: StoredJob,
    readonly progress: JobProgress,
    private rows: JobTask[],
  ) {}

  get stored(): StoredJob {
    return this.current;
  }

  /** It was checked before it was stored. */
  get request(): SubagentRequest {
    return this.current.request;
  }

  get label(): string | undefined {
    return this.progress.label;
  }

  get size(): number {
    return this.rows.length;
  }

  get spentUsd(): number {
    return this.progress.spentUsd;
  }

  get maxCostUsd(): number | undefined {
    return this.progress.maxCostUsd ?? this.request.maxCostUsd;
  }

  get state(): JobSummary["state"] {
    return this.summary().state;
  }

  /** The id of the run that won its race. A crash can come between its landing and the note of it. */
  get winner(): string | undefined {
    if (!this.request.race) return undefined;
    const noted = this.rows.find(({ place }) => basename(place.dir) === this.progress.winner);
    const landed = this.rows.find(({ run }) => run?.record.changes?.state === "applied");
    return (noted ?? landed)?.place.id;
  }

  /** Whether all that was asked for is done. A race asks for one winner. */
  get isSuccess(): boolean {
    if (this.request.race) return this.winner !== undefined;
    return this.counts().completed === this.size;
  }

  /** The tasks as they were asked for. */
  tasks(): Task[] {
    return spreadTasks(this.request);
  }

  /** Takes the present wording of its job file. */
  rewrite(stored: StoredJob, rows: JobTask[]): void {
    this.current = stored;
    this.rows = rows;
    this.indexes = undefined;
  }

  taskAt(index: number): JobTask {
    const row = this.rows[index];
    if (!row) throw new RangeError(`${this.id} has no task ${index + 1}.`);
    return row;
  }

  /** -1 for a run whose task its job file no longer has. */
  indexOf({ dir }: Run): number {
    this.indexes ??= new Map(this.rows.map(({ place }, index) => [place.dir, index]));
    return this.indexes.get(dir) ?? -1;
  }

  runOf(index: number): Run | undefined {
    return this.rows[index]?.run;
  }

  runs(): Run[] {
    return this.rows.map(({ run }) => run).filter((run) => run !== undefined);
  }

  /** The places of the tasks that must complete before this one. */
  before(index: number): number[] {
    return this.current.tasks[index]?.after ?? [];
  }

  runsBefore(index: number): Run[] {
    return this.before(index).flatMap((place) => this.runOf(place) ?? []);
  }

  /** The places of the tasks that this one still waits for. */
  blockersOf(index: number): number[] {
    return this.before(index).filter((place) => this.statusOf(place) !== "completed");
  }

  /** What a queued task waits for. */
  waitsFor(index: number): string | undefined {
    if (this.statusOf(index) !== "queued") return undefined;
    const names = this.blockersOf(index).map(
      (place) => this.request.tasks?.[place]?.label ?? this.taskAt(place).place.id,
    );
    if (names.length > 0) return listSome(names, 5);
    return this.isRunning || this.holder ? "a free slot" : "resume";
  }

  statusOf(index: number): Status {
    const { place, run, damage } = this.taskAt(index);
    if (run) return run.record.status;
    if (damage) return "lost";
    const { deleted, isKilled, winner } = this.progress;
    return deleted?.[basename(place.dir)] ?? (isKilled || winner ? "killed" : "queued");
  }

  /** Whether it is to begin once the tasks before it have completed, and has no run for that yet. */
  isHeldBack(index: number): boolean {
    const { place, run } = this.taskAt(index);
    if (!run && this.statusOf(index) === "queued") return true;
    return this.progress.behindQuestions?.includes(basename(place.dir)) ?? false;
  }

  /** Gives a task its next round. */
  noteBegun(index: number, run: Run): void {
    const { progress } = this;
    const name = basename(run.dir);
    this.taskAt(index).run = run;
    delete progress.deleted?.[name];
    progress.behindQuestions &&= progress.behindQuestions.filter((other) => other !== name);
  }

  /** Takes that round back. A task that had an `earlier` one keeps its ending, and still waits. */
  noteWithdrawn(index: number, earlier: Run | undefined): void {
    const { progress } = this;
    this.taskAt(index).run = earlier;
    if (!earlier) return;
    if (progress.reason) progress.holdsBackRetries = true;
    else progress.behindQuestions = [...(progress.behindQuestions ?? []), basename(earlier.dir)];
  }

  counts(): Tally {
    const counts: Tally = {};
    for (const index of this.rows.keys()) {
      const status = this.statusOf(index);
      counts[status] = (counts[status] ?? 0) + 1;
    }
    return counts;
  }

  summary(): JobSummary {
    const counts = this.counts();
    const state = stateOf(
      { ...this.progress, counts },
      this.isRunning || this.holder !== undefined,
    );
    const reason = this.progress.reason ?? (state === "paused" ? this.openQuestions() : undefined);
    return { id: this.id ?? "", state, counts: withZeros(counts), reason };
  }

  private openQuestions(): string | undefined {
    const asking = this.runs().filter(({ record }) => record.status === "needs_input");
    const ids = asking.map(({ record }) => record.id);
    return ids.length > 0 ? `It waits for an answer to ${listSome(ids, 5)}.` : undefined;
  }

  /** The latest round of each task, in its place. */
  results(): RunResult[] {
    const tasks = this.rows.every(({ run }) => run) ? [] : this.tasks();
    return this.rows.flatMap(({ place, run, damage }, index) => {
      if (run) return run.live ? run.summary() : run.result();
      const task = tasks[index];
      if (!task) return [];

      const status = this.statusOf(index);
      const isUnbegun = status === "killed" && !this.wasDeleted(index);
      const error = isUnbegun ? "Its job was stopped before it began." : damage;
      const record = { ...unstartedRecord(place.id, task), status, error };
      return toResult(record, transcriptPath(place.dir));
    });
  }

  /** The runs whose answers a task may yet have to be given. */
  stillNeeded(): Set<Run> {
    if (this.state === "done") return new Set();
    const open = [...this.rows.keys()].filter((index) => this.statusOf(index) !== "completed");
    return new Set(open.flatMap((index) => this.runsBefore(index)));
  }

  wasDeleted(index: number): boolean {
    return this.progress.deleted?.[basename(this.taskAt(index).place.dir)] !== undefined;
  }

  get isAllDeleted(): boolean {
    return [...this.rows.keys()].every((index) => this.wasDeleted(index));
  }
}

export function clearPause({ progress }: Job): void {
  progress.reason = undefined;
  progress.holdsBackRetries = undefined;
  progress.behindQuestions = undefined;
}
