// The jobs of a project, as one session sees them: it stores them, finds them again, and sees to it
// that only one pi runs each.

import { basename, join } from "node:path";
import { sessionRunsDir } from "../config/paths.ts";
import { type JobSummary, withZeros } from "../protocol/result.ts";
import { unstartedRecord } from "../runs/new-record.ts";
import { refreshChanges } from "../runs/refresh-changes.ts";
import type { Registry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import type { RunPlace } from "../runs/run-ids.ts";
import { type JobProgress, jobInOlderRecord, type StoredJob, stateOf } from "../store/job.ts";
import { JOB_ID } from "../store/job-store.ts";
import { latestTurn, takeTurn } from "../store/job-turns.ts";
import { isGone, NOBODY, ownName } from "../store/owner.ts";
import type { Store } from "../store/store.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { findName, slug } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { clearPause, Job, type JobTask } from "./job.ts";

export type ListedJob = JobSummary & { label?: string };

function newProgress({ request }: StoredJob): JobProgress {
  const label = typeof request.label === "string" ? oneLine(request.label, 80) : undefined;
  return { label, counts: {}, spentUsd: 0 };
}

export class Jobs {
  private readonly opened = new Map<string, Job>();
  private readonly saves = new Map<Job, NodeJS.Immediate>();

  constructor(
    private readonly store: Store,
    private readonly registry: Registry,
    /** Unset if no later pi will find this session's runs. */
    private readonly session: string | undefined,
  ) {}

  /** Stores a new job. `file` is the job file that it came from. */
  create(call: StoredJob, places: RunPlace[], file?: string): Job {
    const dir = this.store.jobs.allot();
    const stored = { ...call, session: this.session };
    const rows = places.map((place) => ({ place }));
    const job = new Job(basename(dir), dir, stored, newProgress(stored), rows);
    this.opened.set(basename(dir), job);
    this.hold(job);
    this.save(job);
    // A job exists once this file does, so it comes last.
    this.store.jobs.save(dir, stored);
    if (file) this.store.jobs.noteFile(dir, file);
    return job;
  }

  /** Stores the call of a single run, in the run's own folder. */
  createSingle(call: StoredJob, place: RunPlace): Job {
    this.store.jobs.save(place.dir, call);
    return new Job(undefined, place.dir, call, newProgress(call), [{ place }]);
  }

  /** The job that has this run's task. Throws if it cannot be read. */
  of(run: Run): Job {
    const { record, dir } = run;
    if (record.job !== undefined) return this.get(record.job);

    const place = { id: record.id, dir, warnings: [] };
    const isOlder = record.version < 3 && !this.store.jobs.holdsJob(dir);
    const call = isOlder ? jobInOlderRecord(record) : this.store.jobs.read(dir);
    if (call.tasks.length > 1) return this.fromOlderChain(call, place, run);
    if (isOlder) this.store.jobs.save(dir, call);
    return new Job(undefined, dir, call, newProgress(call), [{ place, run }]);
  }

  /** Throws if it is gone or cannot be read. */
  get(id: string): Job {
    const known = this.opened.get(id);
    const dir = this.store.jobs.dirOf(id);
    if (known?.isRunning) return known;
    if (!dir) throw new Refusal(`${id} is missing from the jobs of this project`);

    const { number, owner } = this.store.jobs.turnOf(dir);
    if (known?.turn === number) return known;
    // Another session of this very process counts as another pi.
    if (owner !== NOBODY) return this.view(dir, owner);

    const stored = this.store.jobs.read(dir);
    const places = this.registry.ids.placesOf(this.dirsOf(stored));
    const rows = places.map((place) => this.taskIn(place, this.registry.open(place)));
    const job = new Job(id, dir, stored, this.store.jobs.readProgress(dir), rows);
    job.turn = number;
    refreshChanges(job.runs().filter(({ record }) => record.changes));
    this.opened.set(id, job);
    return job;
  }

  /** By id, or else the latest with this label. */
  find(target: string): Job | undefined {
    const { jobs } = this.store;
    const id = JOB_ID.test(target.toLowerCase())
      ? target.toLowerCase()
      : jobs.ids().find((id) => findName(target, [this.listed(id)?.label ?? id]));
    return id !== undefined && jobs.dirOf(id) ? this.get(id) : undefined;
  }

  /** The job that this job file has begun, if it is still stored. */
  ofFile(file: string): Job | undefined {
    const id = this.store.jobs.idOfFile(file);
    return id === undefined ? undefined : this.find(id);
  }

  /** The jobs that this session has begun or looked into. */
  loaded(): Job[] {
    return [...this.opened.values()];
  }

  /** Stands for the task with this id, if a pause holds it back. */
  heldBack(id: string): Run | undefined {
    if (this.registry.rounds(id).length > 0) return undefined;
    for (const job of this.opened.values()) {
      const index = job.stored.tasks.findIndex((_, place) => job.taskAt(place).place.id === id);
      const task = index >= 0 && job.statusOf(index) === "queued" && job.tasks()[index];
      if (!task) continue;
      const run = this.registry.outside(
        { ...unstartedRecord(id, task), job: job.id },
        job.taskAt(index).place.dir,
      );
      run.withdraw();
      return run;
    }
    return undefined;
  }

  /** Opens the unfinished jobs that this session began, so that the ids which it was promised work. */
  openOwn(): void {
    const { jobs } = this.store;
    for (const { id } of this.unfinished()) {
      try {
        if (this.session && jobs.read(jobs.dirOf(id) ?? "").session === this.session) this.get(id);
      } catch (error) {
        this.store.problems.add(`${id} was left alone: ${messageOf(error)}.`);
      }
    }
  }

  /** The jobs that these runs are part of. One that cannot be read is left out. */
  among(runs: Run[]): Job[] {
    return [...new Set(runs.flatMap(({ record }) => record.job ?? []))].flatMap((id) => {
      try {
        return this.get(id);
      } catch {
        return [];
      }
    });
  }

  /** The project's jobs that are running, paused or cut off. It reads none of their runs. */
  unfinished(): ListedJob[] {
    return this.store.jobs.unfinished().flatMap((id) => this.listed(id) ?? []);
  }

  /** Makes this pi the one that runs the job, or refuses. */
  hold(job: Job): void {
    if (job.id !== undefined && !job.isRunning) {
      checkNotElsewhere(job);
      const turn = takeTurn(job.dir, job.turn, ownName());
      if (turn === undefined) {
        checkNotElsewhere(this.get(job.id));
        throw new Refusal(`Another pi has just changed ${job.id}. Try again.`);
      }
      job.turn = turn;
      this.store.jobs.markUnfinished(job.dir);
    }
    job.isRunning = true;
  }

  release(job: Job): void {
    job.isRunning = false;
    if (job.id === undefined) return;
    const isOver = job.isSuccess || (job.state === "done" && !job.progress.reason);
    if (isOver) clearPause(job);

    this.save(job);
    if (isOver) this.store.jobs.markFinished(job.dir);
    job.turn = takeTurn(job.dir, job.turn, NOBODY) ?? job.turn;
  }

  /** Changes a job that may be at rest. */
  change(job: Job, change: () => void): void {
    const wasRunning = job.isRunning;
    this.hold(job);
    change();
    if (wasRunning) this.save(job);
    else this.release(job);
  }

  /** Has the next session name the jobs whose calls were aborted since then. */
  noteCutOff(since: number, reason: string): void {
    for (const job of this.loaded()) {
      if (!job.abortedAt || job.abortedAt < since || job.progress.isKilled) continue;
      try {
        this.change(job, () => {
          job.progress.reason ??= reason;
        });
      } catch {
        // Another pi has taken it up.
      }
    }
  }

  save(job: Job): void {
    clearImmediate(this.saves.get(job));
    this.saves.delete(job);
    if (job.id === undefined) return;
    this.store.jobs.saveProgress(job.dir, { ...job.progress, counts: job.counts() });
  }

  /** For changes that may come by the thousand in one tick. */
  saveSoon(job: Job): void {
    if (this.saves.has(job)) return;
    this.saves.set(
      job,
      setImmediate(() => this.save(job)),
    );
  }

  remove(dir: string): void {
    if (this.opened.get(basename(dir))?.dir === dir) this.opened.delete(basename(dir));
    this.store.jobs.remove(dir);
  }

  /** The folder that holds its runs. */
  homeOf({ session }: StoredJob): string {
    return session === undefined ? this.store.dir : sessionRunsDir(session);
  }

  private dirsOf(stored: StoredJob): string[] {
    const home = this.homeOf(stored);
    return stored.tasks.map(({ id }) => join(home, slug(id)));
  }

  /** The job as it is on disk. Its runs do not become this session's. */
  view(dir: string, owner?: string): Job {
    const stored = this.store.jobs.read(dir);
    const rows = this.dirsOf(stored).map((runDir) => {
      const run = this.registry.peek(runDir);
      return this.taskIn(
        { id: run?.record.id ?? basename(runDir), dir: runDir, warnings: [] },
        run,
      );
    });
    const job = new Job(basename(dir), dir, stored, this.store.jobs.readProgress(dir), rows);
    job.holder = owner && `the pi with process id ${Number.parseInt(owner, 10)}`;
    return job;
  }

  private taskIn(place: RunPlace, run: Run | undefined): JobTask {
    return { place, run, damage: this.store.damage.get(place.dir) };
  }

  private listed(id: string): ListedJob | undefined {
    const dir = this.store.jobs.dirOf(id);
    if (!dir) return undefined;
    const known = this.opened.get(id);
    if (known?.isRunning) return { ...known.summary(), label: known.label };
    try {
      const progress = this.store.jobs.readProgress(dir);
      const { label, counts, reason } = progress;
      const { number, owner } = latestTurn(dir);
      const state = stateOf(progress, !isGone(owner) && known?.turn !== number);
      return { id, label, state, counts: withZeros(counts), reason };
    } catch (error) {
      this.store.problems.add(`${id} was left alone: ${messageOf(error)}.`);
      return undefined;
    }
  }

  /** Before version 3, the later steps of a paused chain had neither a job nor a folder. */
  private fromOlderChain(call: StoredJob, asker: RunPlace, run: Run): Job {
    const later = call.tasks.slice(1).map(({ id }) => this.registry.ids.reclaim(id));
    const places = [asker, ...later];
    const tasks = call.tasks.map((row, index) => ({ ...row, id: places[index]?.id ?? row.id }));
    const job = this.create({ ...call, tasks }, places);
    job.taskAt(0).run = run;
    run.amend({ job: job.id });
    this.release(job);
    return job;
  }
}

export function checkNotElsewhere({ id, holder }: Job): void {
  if (holder) throw new Refusal(`${id} is being run by ${holder}. Use that pi, or wait for it.`);
}
