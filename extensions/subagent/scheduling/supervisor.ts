import type { Assignment } from "../briefing/prompt.ts";
import type { Expected } from "../drivers/driver.ts";
import type { Plan } from "../planning/plan.ts";
import { canWrite } from "../protocol/permissions.ts";
import type { Race, Services } from "../runs/attempt.ts";
import type { Budget } from "../runs/limits.ts";
import { newRecord } from "../runs/new-record.ts";
import { overlapWarnings } from "../runs/overlap.ts";
import { Pipeline } from "../runs/pipeline.ts";
import { Registry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import type { RunPlace } from "../runs/run-ids.ts";
import type { RunEvent } from "../runs/state.ts";
import type { Store } from "../store/store.ts";
import { type Lane, Queue } from "./queue.ts";

type Observer = (run: Run, event: RunEvent) => void;

interface Terms {
  lane: Lane;
  budget?: Budget;
  race?: Race;
  admit(): Promise<void>;
}

/** Owns every run of one pi session: creates it, gives it a slot, and ends it. */
export class Supervisor {
  readonly registry: Registry;
  readonly queue = new Queue();
  /** One for each live run, in the order that they were asked for. */
  private readonly pipelines = new Map<Run, Pipeline>();
  /** Those that have a slot. There can be thousands of the others. */
  private readonly atWork = new Set<Pipeline>();
  /** The runs that write in place, from the oldest that may overlap a live one. */
  private writersSinceRest: Run[] = [];
  private readonly observers = new Set<Observer>();

  constructor(
    private readonly services: Services,
    private readonly store: Store,
  ) {
    const { projectDir, conversation } = services.host;
    const changed: Observer = (run, event) => {
      for (const observer of this.observers) run.guarded(() => observer(run, event));
    };
    this.registry = new Registry({ store, changed, projectDir }, conversation.entries());
  }

  observe(observer: Observer): () => void {
    this.observers.add(observer);
    return () => this.observers.delete(observer);
  }

  live(): Run[] {
    return [...this.pipelines.keys()];
  }

  get liveCount(): number {
    return this.pipelines.size;
  }

  /** The runs at work, and the queued ones whose plan is to count. */
  countLive(counts: (plan: Plan) => boolean): number {
    const all = [...this.pipelines.values()];
    return all.filter((pipeline) => this.atWork.has(pipeline) || counts(pipeline.plan)).length;
  }

  /** The plan of the run that has waited longest. */
  nextQueued(): Plan | undefined {
    for (const { run, plan } of this.pipelines.values()) {
      if (run.record.status === "queued") return plan;
    }
    return undefined;
  }

  /** The children for the runs that have begun and have none yet. */
  expectedChildren(): Expected[] {
    return [...this.atWork].flatMap(({ expectedChild }) => expectedChild ?? []);
  }

  /** A queued run in this place: its first round, or its next. */
  create(plan: Plan, place: RunPlace, { job, isRow }: { job?: string; isRow: boolean }): Run {
    const { id, dir, warnings } = place;
    const rounds = this.registry.rounds(id);
    const earlier = rounds.at(-1);
    // Only one pi at a time runs a job, so its rounds need no claim.
    const round =
      earlier && !job ? this.store.claimRound(earlier) : (earlier?.record.round ?? 0) + 1;
    const askedAt = this.services.host.conversation.latestEntry;

    const record = newRecord(plan, { id, round, job, askedAt }, earlier?.record);
    const run = this.registry.add(record, dir);
    run.isRow = isRow;
    this.pipelines.set(run, new Pipeline(run, plan, this.services, rounds));
    run.note(...plan.notes, ...warnings);
    run.save();
    return run;
  }

  /** Takes back a run that has not begun, as if it had never been made. */
  withdraw(run: Run): void {
    this.pipelines.delete(run);
    this.registry.forget(run);
    run.withdraw();
  }

  /** Puts a run in line for a slot. There `admit` comes first, and may withdraw it. */
  perform(run: Run, assignment: Assignment, terms: Terms): void {
    this.queue.add(terms.lane, async () => {
      if (run.live) await terms.admit();
      const pipeline = this.pipelines.get(run);
      if (pipeline)
        await Promise.race([
          this.carryThrough(pipeline, assignment, terms),
          pipeline.slotLeft.promise,
        ]);
    });
  }

  stop(run: Run, reason: string): Promise<void> {
    run.apply({ type: "dismiss", reason });
    run.stop("killed", reason);
    if (run.record.status === "queued") this.end(run);
    return run.ended;
  }

  /** Resolves to whether the child took the message before it ended. */
  steer(run: Run, text: string): Promise<boolean> {
    return this.pipelines.get(run)?.steer(text) ?? Promise.resolve(false);
  }

  detach(run: Run): void {
    run.apply({ type: "detach" });
    this.pipelines.get(run)?.moveToBackground();
  }

  private async carryThrough(
    pipeline: Pipeline,
    assignment: Assignment,
    { budget, race }: Terms,
  ): Promise<void> {
    const { run, plan } = pipeline;
    this.atWork.add(pipeline);
    if (run.isRow) run.onDisk(() => this.store.restore(run.dir));
    run.apply({ type: "begin", at: Date.now() });
    this.noteWriter(run, plan);
    await pipeline.perform(assignment, budget, race).catch((error) =>
      run.guarded(() => {
        throw error;
      }),
    );
    run.guarded(() => run.note(...overlapWarnings(run, this.writersSinceRest)));
    run.stop("failed", "A fault in pi-delegate: the run ended without a verdict.");
    this.atWork.delete(pipeline);
    this.end(run);
  }

  private noteWriter(run: Run, { permissions, isIsolated }: Plan): void {
    if (!canWrite(permissions) || isIsolated) return;
    const writers = [...this.writersSinceRest, run];
    const oldestStart = writers.find(({ live }) => live)?.record.startedAt ?? 0;
    this.writersSinceRest = writers.filter(
      ({ record }) => (record.endedAt ?? Number.POSITIVE_INFINITY) > oldestStart,
    );
  }

  private end(run: Run): void {
    this.pipelines.delete(run);
    this.store.releaseTranscript(run.dir);
    run.apply({ type: "end", at: Date.now() });
  }
}
