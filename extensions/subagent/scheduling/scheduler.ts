// Starts a call as a job, or more tasks of a stored one. Each job that is at work has one runner.

import { basename } from "node:path";
import type { Job } from "../jobs/job.ts";
import { orderOf } from "../planning/order.ts";
import type { Plan } from "../planning/plan.ts";
import { isJob, type SubagentRequest } from "../planning/request.ts";
import type { Run } from "../runs/run.ts";
import { JOB_VERSION } from "../store/job.ts";
import { Refusal } from "../util/errors.ts";
import { watchBudget } from "./budget.ts";
import { type Entry, JobRunner, type RunnerContext } from "./job-runner.ts";
import { Races } from "./race.ts";

/** A task of a job that is to get a run, or another round. */
export type PlannedTask = Pick<Entry, "index" | "plan" | "hasHistory" | "isFollowUp">;

export interface StartedTasks {
  job: Job;
  runs: Run[];
  /** Resolves to the runs that have a result to give: all but the steps that a chain held back. */
  done: Promise<Run[]>;
}

export class Scheduler {
  private readonly runners = new Map<Job, JobRunner>();
  private readonly races: Races;

  constructor(private readonly context: RunnerContext) {
    this.races = new Races(context);
  }

  /** Stores a call, and starts it. `file` is the job file that it came from. */
  start(request: SubagentRequest, plans: Plan[], file?: string): StartedTasks {
    const { supervisor, jobs } = this.context;
    this.checkRoomFor(plans);

    const order = orderOf(request);
    const places = plans.map(({ role }) => supervisor.registry.ids.allot(role.name));
    const tasks = places.map(({ dir }, index) => ({
      id: basename(dir),
      after: order[index],
      isolated: plans[index]?.isIsolated || undefined,
    }));
    const call = { version: JOB_VERSION, request: { ...request }, tasks } as const;
    const job =
      places[0] && !isJob(request) && !file
        ? jobs.createSingle(call, places[0])
        : jobs.create(call, places, file);

    const planned = plans.map((plan, index) => ({ index, plan }));
    return this.run(job, planned, request.pilot);
  }

  /** Starts more tasks of a stored job. `prepare` changes the job once it is this pi's to change. */
  goOn(job: Job, tasks: PlannedTask[], prepare?: () => void): StartedTasks {
    this.checkRoomFor(tasks.map(({ plan }) => plan));
    this.context.jobs.hold(job);
    prepare?.();
    return this.run(job, tasks);
  }

  /** Resolves once the job is done or paused. */
  async finished(job: Job): Promise<void> {
    await this.runners.get(job)?.finished;
  }

  /** No more of its tasks begin. */
  pause(job: Job, reason: string): void {
    this.runners.get(job)?.pause(reason);
  }

  pauseAll(reason: string): void {
    for (const job of this.runners.keys()) if (job.id !== undefined) this.pause(job, reason);
  }

  private run(job: Job, tasks: PlannedTask[], pilot?: number): StartedTasks {
    const { supervisor } = this.context;
    const { maxParallel = 1, maxConcurrent = 1 } = tasks[0]?.plan.settings ?? {};
    const lane = supervisor.queue.openLane(maxParallel, maxConcurrent);
    const runner = this.runnerOf(job, pilot);
    // A follow-up on its own is no part of what the budget was for.
    const budget = tasks.every(({ isFollowUp }) => isFollowUp) ? undefined : runner.sharedBudget();

    const { winner } = job;
    const isOfJob = job.id !== undefined;
    const entries = tasks.map((task): Entry => {
      const row = job.taskAt(task.index);
      const hasLost = winner !== undefined && winner !== row.place.id;
      const plan = {
        ...task.plan,
        task: { ...task.plan.task, isOfJob },
        // A race lands one solution, so what a loser goes on to do is only kept.
        applies: task.plan.applies && !hasLost,
      };
      const isRow = isOfJob && !task.isFollowUp;
      const run = supervisor.create(plan, row.place, { job: job.id, isRow });
      job.noteBegun(task.index, run);
      const isUndecided = job.request.race && winner === undefined;
      const race = isUndecided ? this.races.enter(job, run, plan) : undefined;
      return { ...task, plan, run, lane, budget, race };
    });
    const runs = entries.map(({ run }) => run);
    const unwatch = budget && watchBudget(supervisor, runs, budget);
    runner.add(entries);

    const wasHeldBack = ({ isWithdrawn, record }: Run): boolean =>
      isWithdrawn ? !job.progress.reason : record.delivery === "skipped";
    const done = Promise.all(runs.map(({ ended }) => ended)).then(() => {
      unwatch?.();
      return job.request.chain ? runs.filter((run) => !wasHeldBack(run)) : runs;
    });
    return { job, runs, done };
  }

  private runnerOf(job: Job, pilot: number | undefined): JobRunner {
    const runner =
      this.runners.get(job) ??
      new JobRunner(job, this.context, () => this.runners.delete(job), pilot);
    this.runners.set(job, runner);
    return runner;
  }

  /** The items of `eachFrom` count only once they run, and the slots bound those. */
  private checkRoomFor(plans: Plan[]): void {
    const { maxChildren = 0 } = plans[0]?.settings ?? {};
    const live = this.context.supervisor.countLive(({ task }) => !task.eachFrom);
    const added = plans[0]?.task.eachFrom ? 1 : plans.length;
    if (live + added > maxChildren) {
      throw new Refusal(
        `${live} live and ${added} new runs are over the limit of ${maxChildren} (maxChildren).`,
      );
    }
  }
}
