// Runs the tasks of one job, each once those before it have completed, until all have ended or the
// job pauses. Parallel tasks, `each` and a race have nothing before them, and in a chain each step has one.

import { withAnswersBefore } from "../briefing/prompt.ts";
import type { Ledger } from "../delivery/ledger.ts";
import { UsageForwarder } from "../delivery/usage.ts";
import { describeForecast, forecastOf } from "../jobs/forecast.ts";
import type { Job } from "../jobs/job.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { branchObstacle } from "../planning/branch.ts";
import type { Plan } from "../planning/plan.ts";
import type { Race, Services } from "../runs/attempt.ts";
import type { Budget } from "../runs/limits.ts";
import type { Run } from "../runs/run.ts";
import { count, oneLine } from "../text/format.ts";
import { Mutex } from "../util/mutex.ts";
import { holdBack } from "./hold-back.ts";
import type { Lane } from "./queue.ts";
import type { Supervisor } from "./supervisor.ts";

export interface Entry {
  /** Its place in the job. */
  index: number;
  run: Run;
  plan: Plan;
  /** Its child has had the answers of the tasks before it already. */
  hasHistory?: boolean;
  /** It was asked for by itself, so no pause holds it back. */
  isFollowUp?: boolean;
  lane: Lane;
  budget?: Budget;
  race?: Race;
}

export interface RunnerContext {
  supervisor: Supervisor;
  jobs: Jobs;
  ledger: Ledger;
  services: Services;
}

export class JobRunner {
  /** Resolves once the job is done or paused. */
  readonly finished: Promise<void>;
  private readonly finishing = Promise.withResolvers<void>();
  private readonly live = new Set<Entry>();
  /** Those that wait for other tasks. */
  private readonly blocked = new Set<Entry>();
  /** Those that a pause would hold back. */
  private readonly unbegun = new Set<Entry>();
  /** Tasks are admitted in turn, so that a pilot is the first of them. */
  private readonly admissions = new Mutex();
  private budget: Budget | undefined;
  private begun = 0;
  private failuresInRow = 0;
  private isPilotOver = false;
  private readonly usage: UsageForwarder;
  private readonly unobserve: () => void;

  constructor(
    readonly job: Job,
    private readonly context: RunnerContext,
    private readonly onFinish: () => void,
    /** How many tasks begin before it pauses. */
    private readonly pilot?: number,
  ) {
    this.finished = this.finishing.promise;
    this.usage = new UsageForwarder(context.services.host, job.id);
    this.unobserve = context.supervisor.observe((run, event) => {
      if (event.type !== "usage" || job.indexOf(run) < 0) return;
      job.progress.spentUsd += event.usage.cost.total;
      this.usage.add(run.record.id, event);
    });
  }

  /** All that begins while the job runs draws on one budget, as the tasks that two answers free. */
  sharedBudget(): Budget | undefined {
    const { maxCostUsd: limitUsd, spentUsd } = this.job;
    if (limitUsd !== undefined) this.budget ??= { limitUsd, spentUsd };
    return this.budget;
  }

  add(entries: Entry[]): void {
    for (const entry of entries) {
      this.live.add(entry);
      this.blocked.add(entry);
      if (!entry.isFollowUp) this.unbegun.add(entry);
      void entry.run.ended.then(() => this.onEnd(entry));
    }
    this.advance();
  }

  /** The tasks at work go on to their end. The others go back to being rows of the job. */
  pause(reason: string): void {
    this.job.progress.reason ??= reason;
    for (const entry of [...this.unbegun]) this.withdraw(entry);
    this.advance();
  }

  private withdraw(entry: Entry): void {
    const { supervisor } = this.context;
    // One that was stopped in this very tick has its ending.
    if (!entry.run.live) return;
    this.drop(entry);
    supervisor.withdraw(entry.run);
    this.job.noteWithdrawn(entry.index, supervisor.registry.rounds(entry.run.record.id).at(-1));
  }

  private drop(entry: Entry): boolean {
    this.blocked.delete(entry);
    this.unbegun.delete(entry);
    return this.live.delete(entry);
  }

  private onEnd(entry: Entry): void {
    if (!this.drop(entry)) return;
    const { status } = entry.run.record;
    if (status === "completed") this.failuresInRow = 0;
    if (status === "failed" || status === "timed_out") this.failuresInRow++;

    const reason = this.unbegun.size > 0 ? this.reasonToPauseAfter(entry.run) : undefined;
    if (reason) this.pause(reason);
    else this.advance();
  }

  private reasonToPauseAfter({ outage, record }: Run): string | undefined {
    const { chain, maxFailures = Number.POSITIVE_INFINITY } = this.job.request;
    // A chain stops at any failure, and reports the steps that it skips.
    if (outage && !chain) return outage;
    if (this.failuresInRow < maxFailures) return undefined;
    const failures = count(this.failuresInRow, "failure");
    return `${failures} in a row (maxFailures). The last: ${oneLine(record.error ?? "")}`;
  }

  private advance(): void {
    const { job, context } = this;
    for (const entry of this.blocked) {
      if (entry.hasHistory || job.blockersOf(entry.index).length === 0) this.enqueue(entry);
    }
    // Until then, a follow-up could still complete what they wait for.
    if (this.blocked.size > 0 && this.blocked.size === this.live.size) {
      const waiting = [...this.blocked].filter(({ run }) => run.live);
      for (const entry of holdBack(job, waiting, context)) this.withdraw(entry);
    }
    if (this.live.size > 0) context.jobs.saveSoon(job);
    else this.finish();
  }

  private enqueue(entry: Entry): void {
    const { index, run, plan, hasHistory, lane, budget, race } = entry;
    this.blocked.delete(entry);

    const before = hasHistory ? [] : this.job.runsBefore(index);
    if (before.length > 0)
      run.amend({ setup: { builtOn: [...new Set(before.flatMap(keptUpTo))] } });
    const answers = before.map(({ record }) => ({
      label: record.label ?? record.id,
      text: record.output,
    }));
    this.context.supervisor.perform(run, withAnswersBefore(plan.assignment, answers), {
      lane,
      budget,
      race,
      admit: () => this.admissions.run(() => this.admit(entry)),
    });
  }

  /** Asked when a task has its slot. A pause withdraws its run. */
  private async admit(entry: Entry): Promise<void> {
    const { run, plan, isFollowUp } = entry;
    if (isFollowUp || !run.live) return;

    // The first task finds out for itself, so that each pause comes with a result to report it.
    if (this.begun > 0 && plan.task.branch !== undefined) {
      const reason = await branchObstacle(plan.cwd, plan.task.branch);
      if (!run.live) return;
      if (reason) return this.pause(reason);
    }
    this.unbegun.delete(entry);
    if (++this.begun === this.pilot && this.unbegun.size > 0) {
      this.isPilotOver = true;
      this.pause(`Its pilot of ${count(this.pilot, "task")} is over.`);
    }
  }

  private finish(): void {
    const { job } = this;
    const forecast = this.isPilotOver && forecastOf(job);
    if (forecast) job.progress.reason += ` ${describeForecast(forecast)}`;

    this.unobserve();
    this.usage.flush();
    this.context.jobs.release(job);
    this.onFinish();
    this.finishing.resolve();
  }
}

/** The change sets of this run and of those before it that have not landed. */
function keptUpTo({ record, changeSetName }: Run): string[] {
  return [
    ...(record.setup.builtOn ?? []),
    ...(record.changes?.state === "kept" ? [changeSetName] : []),
  ];
}
