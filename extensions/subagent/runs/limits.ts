import type { Plan } from "../planning/plan.ts";
import { count, formatCost, formatDuration } from "../text/format.ts";
import { Clock } from "./clock.ts";
import type { Run } from "./run.ts";

/** How much of its time a child has left when it is told to wrap up, at most. */
const WRAP_UP_SHARE = 0.2;
const MAX_WRAP_UP_MS = 60_000;

/** What all runs of one call may cost together. */
export interface Budget {
  readonly limitUsd: number;
  spentUsd: number;
}

export function budgetSpent({ limitUsd, spentUsd }: Budget): string {
  return `Stopped, because the call's budget of ${formatCost(limitUsd)} (maxCostUsd) is used up, at ${formatCost(spentUsd)}.`;
}

export interface NearLimit {
  name: "maxTurns" | "timeoutMs" | "maxCostUsd";
  resource: string;
}

/** Holds a run to its time, turns and cost, over all its attempts. */
export class Limits {
  private readonly clocks: readonly Clock[] = [];
  private deadline: Clock | undefined;
  private near: NearLimit | undefined;
  private onNear: ((limit: NearLimit) => void) | undefined;
  private spentBeforeTurn = 0;

  constructor(
    private readonly run: Run,
    private readonly limits: Plan["limits"],
    private readonly budget: Budget | undefined,
  ) {
    const { timeoutMs } = limits;
    if (timeoutMs === 0) return;

    const late = `Timed out after ${formatDuration(timeoutMs)} (timeoutMs).`;
    const wrapUpMs = Math.min(timeoutMs * WRAP_UP_SHARE, MAX_WRAP_UP_MS);
    this.clocks = [
      new Clock(timeoutMs, () => run.stop("timed_out", late)),
      new Clock(timeoutMs - wrapUpMs, () => this.approach({ name: "timeoutMs", resource: "time" })),
    ];
  }

  /** Whether the child has to ask before each model call. */
  get bindsTurns(): boolean {
    return (this.limits.turns ?? this.limits.costUsd ?? this.budget) !== undefined;
  }

  /** Calls back when a limit comes near, or at once if one is. Each attempt replaces the last one's. */
  whenNear(callback: (limit: NearLimit) => void): void {
    this.onNear = callback;
    if (this.near) callback(this.near);
  }

  /** Stops the run if another model call would pass a limit. */
  allowsTurn(): boolean {
    const { turns = Number.POSITIVE_INFINITY } = this.limits;
    const taken = this.run.record.turns;
    if (taken >= turns) this.run.stop("killed", `Stopped at ${count(turns, "turn")} (maxTurns).`);
    this.checkCost();
    if (this.run.decided.aborted) return false;

    if (taken > 0 && taken === turns - 1) this.approach({ name: "maxTurns", resource: "turns" });
    if (this.isMoneyShort()) this.approach({ name: "maxCostUsd", resource: "money" });
    return true;
  }

  checkCost(): void {
    const { run, budget, spent } = this;
    const { costUsd = Number.POSITIVE_INFINITY } = this.limits;
    if (spent >= costUsd) {
      const limit = `the limit of ${formatCost(costUsd)} (maxCostUsd)`;
      run.stop("killed", `Stopped at ${limit}, having spent ${formatCost(spent)}.`);
    }
    if (budget && budget.spentUsd >= budget.limitUsd) run.stop("killed", budgetSpent(budget));
  }

  /** Returns the function that ends the pause. */
  pauseClock(): () => void {
    const resumes = [...this.clocks, this.deadline].flatMap((clock) => clock?.pause() ?? []);
    return () => {
      for (const resume of resumes) resume();
    };
  }

  /** For a wait that is others' doing, or that has a deadline of its own. */
  async offTheClock<Result>(wait: () => Promise<Result>): Promise<Result> {
    const resume = this.pauseClock();
    return wait().finally(resume);
  }

  /** Times one check. Like the run's own clock, it stands still while the user is being asked. */
  async withDeadline<Result>(
    timeoutMs: number,
    onTimeUp: () => void,
    check: () => Promise<Result>,
  ): Promise<Result> {
    const deadline = timeoutMs > 0 ? new Clock(timeoutMs, onTimeUp) : undefined;
    this.deadline = deadline;
    return check().finally(() => deadline?.stop());
  }

  release(): void {
    for (const clock of this.clocks) clock.stop();
  }

  private get spent(): number {
    return this.run.record.usage.cost?.total ?? 0;
  }

  /** Whether the next turn, if somewhat dearer than the last, would use the money up. */
  private isMoneyShort(): boolean {
    const { budget, spent } = this;
    const nextTurn = (spent - this.spentBeforeTurn) * 1.5;
    this.spentBeforeTurn = spent;

    const ownLeft = (this.limits.costUsd ?? Number.POSITIVE_INFINITY) - spent;
    const sharedLeft = budget ? budget.limitUsd - budget.spentUsd : Number.POSITIVE_INFINITY;
    return nextTurn >= Math.min(ownLeft, sharedLeft);
  }

  private approach(limit: NearLimit): void {
    if (this.near) return;
    this.near = limit;
    this.onNear?.(limit);
  }
}
