// A race that a judge decides. Each rival that passes its checks waits, still live, until all have
// finished. So the winner lands like any other run, and can be handed a conflict or a failed check.

import type { Job } from "../jobs/job.ts";
import type { Jobs } from "../jobs/jobs.ts";
import type { PlannedOptions } from "../planning/plan.ts";
import { note } from "../protocol/notes.ts";
import type { Submission } from "../runs/checks/check.ts";
import { askJudge, digestOf, type Ruling } from "../runs/checks/judge.ts";
import { answerIn } from "../runs/checks/shape.ts";
import type { Run } from "../runs/run.ts";
import { listSome, messageOf } from "../text/format.ts";
import { untilAborted } from "../util/abort.ts";

export class JudgedRace {
  /** Nobody can join it any more. */
  isOver = false;
  private readonly rivals = new Set<Run>();
  private readonly atWork = new Set<Run>();
  private readonly finalists: Submission[] = [];
  private readonly ruling = Promise.withResolvers<Ruling>();
  /** The finalist that the judge belongs to, once judging has begun. */
  private host: Submission | undefined;

  constructor(
    private readonly job: Job,
    private readonly jobs: Jobs,
    private readonly judge: PlannedOptions,
    /** Called in the tick in which the winner completes. */
    private readonly onWon: (winner: Run, finalists: Run[]) => void,
  ) {}

  add(run: Run): void {
    this.atWork.add(run);
    this.rivals.add(run);
    void run.ended.then(() => this.noteFinished(run));
  }

  async enter(submission: Submission): Promise<void> {
    const { run } = submission.work;
    this.finalists.push(submission);
    run.apply({ type: "waiting", reason: "waits for its rivals to finish" });
    this.noteFinished(run);

    const ruling = await untilAborted(this.ruling.promise, run.decided).catch(() => undefined);
    // Its judge has to be gone before it ends.
    if (this.host === submission) await this.ruling.promise;
    if (!ruling) return;
    if ("error" in ruling) return run.stop("failed", `Nothing has landed, as ${ruling.error}`);

    const { run: winner } = ruling.winner.work;
    if (winner === run) return;
    run.apply({ type: "waiting", reason: `waits for ${winner.record.id} to land` });
    await untilAborted(winner.ended, run.decided).catch(() => {});
    if (winner.verdict !== "completed")
      return run.stop(
        "failed",
        `Nothing has landed, as ${winner.record.id} was picked, and did not complete.`,
      );

    run.note(note("course", `${winner.record.id} won the race.`));
    run.apply({ type: "outcome", outcome: answerIn(submission) });
  }

  private noteFinished(run: Run): void {
    this.atWork.delete(run);
    if (this.atWork.size > 0 || this.host) return;

    const finalists = this.finalists.filter(({ work }) => !work.run.decided.aborted);
    const [host] = finalists;
    this.host = host;
    if (!host) this.isOver = true;
    else
      void this.decide(finalists, host)
        .catch((error) => ({ error: `the judge could not be asked: ${messageOf(error)}` }))
        .then((ruling) => this.announce(ruling));
  }

  private async decide(finalists: Submission[], host: Submission): Promise<Ruling> {
    const absent = this.absentRivals();
    if (absent.length > 0)
      return {
        error: `it has yet to be judged against ${listSome(absent, 10)}. resume ${this.job.id} does that.`,
      };
    if (finalists.length === 1) return { winner: host };

    const { job, judge } = this;
    const on = digestOf(judge, finalists);
    const stored = job.progress.ruling;
    const picked = finalists.find(({ work }) => work.run.record.id === stored?.winner);
    if (picked && stored?.on === on) return { winner: picked, reason: stored.reason };

    const reason = `is being judged, by ${judge.role.name}`;
    for (const { work } of finalists) work.run.apply({ type: "waiting", reason });
    const ruling = await askJudge(judge, finalists, host);
    if ("winner" in ruling) {
      // It is paid for, and the winner may yet be cut off before it lands.
      job.progress.ruling = { on, winner: ruling.winner.work.run.record.id, reason: ruling.reason };
      this.jobs.save(job);
    }
    return ruling;
  }

  /** Nobody wins by default against those that a pause holds back, or that were cut off in an earlier round. */
  private absentRivals(): string[] {
    const { job, rivals } = this;
    const isAbsent = (index: number): boolean => {
      const run = job.runOf(index);
      if (!run) return job.statusOf(index) === "queued";
      const { status, isHandedIn, changes } = run.record;
      return (
        !rivals.has(run) &&
        (status === "lost" || isHandedIn === true) &&
        changes?.state !== "discarded"
      );
    };
    return [...job.stored.tasks.keys()].filter(isAbsent).map((index) => job.taskAt(index).place.id);
  }

  private announce(ruling: Ruling): void {
    this.ruling.resolve(ruling);
    if ("error" in ruling) {
      this.isOver = true;
      return;
    }

    const { run } = ruling.winner.work;
    if (ruling.reason) run.note(note("course", ruling.reason));
    this.isOver = run.decided.aborted;
    run.decided.addEventListener("abort", () => {
      this.isOver = true;
      const finalists = this.finalists.map(({ work }) => work.run);
      if (run.verdict === "completed") this.onWon(run, finalists);
    });
  }
}
