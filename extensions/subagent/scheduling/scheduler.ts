// Runs the tasks of a job, each once those before it have completed. Parallel tasks, `each` and a
// race have nothing before them, and in a chain each step has one.

import { withPreviousAnswer } from "../briefing/prompt.ts";
import type { Ledger } from "../delivery/ledger.ts";
import type { Plan } from "../planning/plan.ts";
import type { SubagentRequest } from "../planning/request.ts";
import { tasksOf } from "../planning/tasks.ts";
import { note } from "../protocol/notes.ts";
import type { Budget } from "../runs/limits.ts";
import { unstartedRecord } from "../runs/new-record.ts";
import type { RunPlace } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import { inOrder, JOB_VERSION, type Job, jobInOlderRecord } from "../store/job.ts";
import type { Store } from "../store/store.ts";
import { listSome, messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import { watchBudget } from "./budget.ts";
import { enterRace, winnerOf } from "./race.ts";
import type { Supervisor } from "./supervisor.ts";

/** A task of a job that is to get a run, or another round. */
export interface PlannedTask {
  /** Its place in the job. */
  index: number;
  plan: Plan;
  /** Makes it the next round of this run. */
  earlier?: Run;
  /** Its child has had the answers of the tasks before it already. */
  hasHistory?: boolean;
}

type PlacedTask = PlannedTask & { from: RunPlace | Run };

export interface StartedTasks {
  request: SubagentRequest;
  runs: Run[];
  /** Resolves to the runs that have a result to give: all but those that were held back. */
  done: Promise<Run[]>;
}

interface Entry {
  index: number;
  run: Run;
}

/** It was checked before it was stored. */
export const requestOf = (job: Job): SubagentRequest => job.request;

export class Scheduler {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly ledger: Ledger,
    private readonly store: Store,
  ) {}

  jobOf({ record }: Run): Job {
    return record.job === undefined ? jobInOlderRecord(record) : this.store.jobs.get(record.job);
  }

  /** The latest round of each task that this one comes after. Undefined for one whose run is gone. */
  runsBefore(job: Job, index: number): (Run | undefined)[] {
    return (job.tasks[index]?.after ?? []).map((place) => this.latestRun(job, place));
  }

  /** The places of the tasks that a question of this one has held back. */
  heldBackBy(job: Job, index: number): number[] {
    const held = [index];
    for (const [place, { after = [] }] of job.tasks.entries()) {
      if (after.some((other) => held.includes(other)) && !this.latestRun(job, place))
        held.push(place);
    }
    return held.slice(1);
  }

  /** Stores a call as a job, and starts it. */
  start(request: SubagentRequest, plans: Plan[], askedAt: string | undefined): StartedTasks {
    const { registry } = this.supervisor;
    this.checkRoomFor(plans);
    const placed = plans.map((plan, index) => ({
      index,
      plan,
      from: registry.allot(plan.role.name),
    }));
    const tasks = placed.map(({ index, plan, from }) => ({
      id: from.id,
      after: request.chain ? inOrder(index) : undefined,
      isolated: plan.isIsolated || undefined,
    }));
    return this.run(
      { version: JOB_VERSION, name: tasks[0]?.id ?? "", request: { ...request }, tasks, askedAt },
      placed,
    );
  }

  /** Starts the next round of one task, and the tasks that it had held back. */
  resume(job: Job, tasks: PlannedTask[]): StartedTasks {
    const { registry } = this.supervisor;
    this.checkRoomFor(tasks.map(({ plan }) => plan));
    const placed = tasks.map((task) => {
      if (task.earlier) return { ...task, from: task.earlier };
      const row = job.tasks[task.index];
      // Another run may have got its id while it had no folder.
      const from = registry.allot(task.plan.role.name, row?.id);
      if (row) row.id = from.id;
      return { ...task, from };
    });
    return this.run(job, placed);
  }

  /** Gives an ending to each task that an earlier pi never began. */
  recover(workingDir: string): void {
    this.store.jobs.adoptUnfinished(this.store.markers(), (name) => {
      try {
        this.recoverJob(this.store.jobs.get(name), workingDir);
      } catch (error) {
        this.store.problems.add(`Some tasks of ${name} may never have run: ${messageOf(error)}.`);
      }
    });
  }

  private run(job: Job, tasks: PlacedTask[]): StartedTasks {
    const { supervisor, store } = this;
    const request = requestOf(job);
    const hasNewRuns = tasks.some(({ earlier }) => !earlier);
    if (hasNewRuns || tasks[0]?.earlier?.record.job === undefined) store.jobs.save(job);
    const unmark = hasNewRuns ? store.jobs.markUnfinished(job.name) : undefined;

    const winner = winnerOf(job, supervisor);
    const entries = tasks.map((task) => {
      const hasLost = winner !== undefined && winner !== task.earlier?.record.id;
      // A race lands one solution, so what a loser goes on to do is only kept.
      const plan = hasLost ? { ...task.plan, applies: false } : task.plan;
      const run = supervisor.create(plan, job.name, task.from);
      if (request.race && winner === undefined) enterRace(job, run, supervisor, store.jobs);
      return { ...task, run };
    });
    const runs = entries.map(({ run }) => run);

    // A follow-up on its own is no part of what the budget was for.
    const budget =
      hasNewRuns && request.maxCostUsd !== undefined
        ? { limitUsd: request.maxCostUsd, spentUsd: job.spentUsd ?? 0 }
        : undefined;
    const unwatch = budget && watchBudget(supervisor, runs, budget);

    const done = this.perform(job, entries, budget).finally(() => {
      unwatch?.();
      unmark?.();
    });
    return { request: hasNewRuns ? request : {}, runs, done };
  }

  private async perform(
    job: Job,
    entries: (PlannedTask & Entry)[],
    budget: Budget | undefined,
  ): Promise<Run[]> {
    const { supervisor } = this;
    const { maxParallel = 1, maxConcurrent = 1 } = entries[0]?.plan.settings ?? {};
    const lane = supervisor.queue.openLane(maxParallel, maxConcurrent);
    /** For each task, the run that did not complete and so holds back what comes after it. */
    const obstacles = new Map<number, Promise<Run | undefined>>();
    const heldBack: (Entry & { by: Run })[] = [];

    const takeTurn = async (entry: PlannedTask & Entry): Promise<Run | undefined> => {
      const { index, run, plan, hasHistory } = entry;
      for (const place of job.tasks[index]?.after ?? []) {
        const by = await obstacles.get(place);
        if (!by) continue;
        heldBack.push({ index, run, by });
        return by;
      }

      const before = hasHistory ? [] : this.runsBefore(job, index).filter((other) => !!other);
      if (before.length > 0) run.amend({ setup: { builtOn: before.flatMap(keptUpTo) } });
      const assignment = before.reduce(
        (all, { record }) => withPreviousAnswer(all, record.output),
        plan.assignment,
      );
      await supervisor.perform(run, assignment, { lane, budget });
      return run.record.status === "completed" ? undefined : run;
    };
    for (const entry of entries) obstacles.set(entry.index, takeTurn(entry));
    await Promise.all(obstacles.values());

    for (const [by, held] of Map.groupBy(heldBack, ({ by }) => by)) this.holdBack(by, held);
    if (budget && heldBack.length > 0) this.store.jobs.save({ ...job, spentUsd: budget.spentUsd });
    const held = new Set(heldBack.map(({ run }) => run));
    return entries.map(({ run }) => run).filter((run) => !held.has(run));
  }

  /** Behind a question, tasks go back to being rows of their job. Behind any other ending, they are skipped. */
  private holdBack(obstacle: Run, entries: Entry[]): void {
    const { supervisor, ledger } = this;
    const { id, status } = obstacle.record;
    const mayGoOn = status === "needs_input" && entries.every(({ run }) => run.live);

    const names = entries.map(({ index, run }) => `step ${index + 1} (${run.record.id})`);
    const course = mayGoOn
      ? "The chain pauses here. After the answer, it goes on with"
      : "The chain stopped here. Skipped:";
    obstacle.note(note("course", `${course} ${listSome(names, 20)}.`));

    const reason = `Skipped, because ${id} ${mayGoOn ? "waits for an answer" : "did not complete"}.`;
    for (const { run } of entries) {
      // A run that is still queued ends at once.
      void supervisor.stop(run, reason);
      ledger.settle(run, "skipped");
      if (mayGoOn) supervisor.registry.withdraw(run);
    }
  }

  private recoverJob(job: Job, workingDir: string): void {
    const { supervisor, store } = this;
    // The records that are settled say which tasks completed.
    supervisor.registry.all();
    const obstacles = new Map<number, Run>();
    const heldBack: (Entry & { by: Run })[] = [];

    for (const [index, task] of tasksOf(requestOf(job)).entries()) {
      const row = job.tasks[index];
      const by = row?.after?.map((place) => obstacles.get(place)).find(Boolean);
      const dir = row && store.unusedDir(row.id);
      if (row && dir) {
        const run = supervisor.registry.add(unstartedRecord(job, row, task, workingDir), dir);
        if (by) heldBack.push({ index, run, by });
        else supervisor.lose(run, "pi ended before this run began. send starts it.");
      }

      const run = this.latestRun(job, index);
      const obstacle = by ?? (run?.record.status === "completed" ? undefined : run);
      if (obstacle) obstacles.set(index, obstacle);
    }
    for (const [by, held] of Map.groupBy(heldBack, ({ by }) => by)) this.holdBack(by, held);
  }

  private latestRun(job: Job, index: number): Run | undefined {
    const run = this.supervisor.registry.rounds(job.tasks[index]?.id ?? "").at(-1);
    return run?.record.job === job.name ? run : undefined;
  }

  private checkRoomFor(plans: Plan[]): void {
    const { maxChildren = 0 } = plans[0]?.settings ?? {};
    const live = this.supervisor.live().length;
    if (live + plans.length > maxChildren) {
      throw new Refusal(
        `${live} live and ${plans.length} new runs are over the limit of ${maxChildren} (maxChildren).`,
      );
    }
  }
}

/** The change sets of this run and of those before it that have not landed. */
function keptUpTo({ record, changeSetName }: Run): string[] {
  return [
    ...(record.setup.builtOn ?? []),
    ...(record.changes?.state === "kept" ? [changeSetName] : []),
  ];
}
