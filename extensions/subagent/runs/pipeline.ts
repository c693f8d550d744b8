// The story of one run, from its slot to its verdict:
//
//   prepare -> attempt -> checks -> landing -> collect
//                 ^----------'---------'   an objection, or the next model

import { type Assignment, paragraphs } from "../briefing/prompt.ts";
import type { Access } from "../checkout/access.ts";
import type { Expected, ModelChoice, Order, Outcome } from "../drivers/driver.ts";
import { modelName } from "../host/models.ts";
import type { Plan } from "../planning/plan.ts";
import { backgroundCeiling } from "../planning/tools.ts";
import { note } from "../protocol/notes.ts";
import { childsCost } from "../store/record.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { debugError } from "../util/debug.ts";
import { Refusal } from "../util/errors.ts";
import type { Collected } from "../workspace/collected.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { AnswerCollector } from "./answer-collector.ts";
import { Attempt, type Race, type Services, type Work } from "./attempt.ts";
import { type AttemptInput, bootIn, prepareOrder } from "./briefing.ts";
import type { Objection, Submission } from "./checks/check.ts";
import { firstObjection } from "./checks/checks.ts";
import { conflictOf } from "./checks/merge.ts";
import { keepAsPartial } from "./checks/shape.ts";
import { commandRunner, objectionTo } from "./checks/verify.ts";
import { ConversationLog } from "./conversation-log.ts";
import { escalate, modelsToEscalateTo } from "./escalation.ts";
import { Inbox } from "./inbox.ts";
import { land } from "./landing.ts";
import { type Budget, Limits } from "./limits.ts";
import { ModelRequests } from "./model-requests.ts";
import { ParentProxy } from "./parent-proxy.ts";
import type { Run } from "./run.ts";
import { areChangesGone, workspaceRequest } from "./starting-point.ts";

export class Pipeline {
  /** Resolves if the run gives up its slot before it ends. */
  readonly slotLeft = Promise.withResolvers<void>();
  private readonly inbox = new Inbox();
  private attempt: Attempt | undefined;
  private access: Access | undefined;
  private readonly ending = new AbortController();

  constructor(
    readonly run: Run,
    readonly plan: Plan,
    private readonly services: Services,
    /** The run's earlier rounds, oldest first. */
    private readonly earlier: Run[],
    /** Set for a reviewer or a judge, which opens none of its own. */
    private readonly lentWorkspace?: Workspace,
  ) {}

  /** The child that it is about to need, if it has its slot and is getting ready for its first. */
  get expectedChild(): Expected | undefined {
    const { run, plan, access } = this;
    if (run.record.status !== "running" || this.attempt?.hasClaimedChild) return undefined;
    if (!plan.isIsolated) return { role: plan.role, boot: plan.boot, isUnderWay: true };
    return access && { role: plan.role, boot: bootIn(access, plan.boot) };
  }

  /** Resolves once the run has its verdict, its child is out of the way and its changes are stored. */
  async perform(assignment: Assignment, budget?: Budget, race?: Race): Promise<void> {
    const { run, plan } = this;
    const limits = new Limits(run, plan.limits, budget);
    let work: Work | undefined;

    try {
      work = await this.prepare(limits, race);
      if (await this.setUp(work)) await this.attemptUntilAccepted(work, assignment);
    } catch (error) {
      debugError(run.record.id, error);
      run.stop(
        "failed",
        `${work ? "The run could not go on" : "Its workspace could not be set up"}: ${messageOf(error)}`,
      );
    }

    limits.release();
    if (work) await this.collect(work);
    this.ending.abort();
  }

  /** Resolves to whether the child took the message before the run ended. */
  steer(text: string): Promise<boolean> {
    const taken = this.inbox.add(text).then(
      () => true,
      (why: string) => {
        throw new Refusal(`${this.run.record.id} ${why}. Send this once it ends.`);
      },
    );
    return Promise.race([taken, this.run.ended.then(() => false)]);
  }

  moveToBackground(): void {
    const ceiling = backgroundCeiling(this.plan.settings, this.plan.tools);
    if (ceiling) this.attempt?.restrictTools(ceiling);
  }

  private async prepare(limits: Limits, race: Race | undefined): Promise<Work> {
    const { run, plan, inbox, earlier, services } = this;
    await services.store.afterEarlierRounds(run, run.decided);
    const history = new ConversationLog(run, plan, services.store.transcriptOf(run), earlier);
    const slot = await services.slots.hold(this.ending.signal);
    const workspace =
      this.lentWorkspace ??
      (await services.workspaces.open({
        ...workspaceRequest(run, plan, earlier),
        onAccess: (access) => {
          this.access = access;
          services.prestart.reviewSoon();
        },
      }));
    const requests = new ModelRequests(run, plan, limits, services, () =>
      workspace.observe({ type: "replied" }),
    );
    const proxy = new ParentProxy(run, limits, services.host, requests);
    const earlierCost = earlier.reduce((sum, { record }) => sum + childsCost(record), 0);
    return {
      run,
      plan,
      inbox,
      limits,
      proxy,
      requests,
      workspace,
      slot,
      earlierCost,
      history,
      answer: new AnswerCollector(),
      race,
      leaveSlot: this.slotLeft.resolve,
      performBelow: (referee, itsPlan, lent, assignment) =>
        new Pipeline(referee, itsPlan, services, [], lent).perform(assignment),
    };
  }

  /** Resolves to whether the run can go on. */
  private async setUp(work: Work): Promise<boolean> {
    const { run, plan, services } = this;
    if (plan.setup.length === 0) return true;

    const input = { assignment: { task: "" }, choice: plan.choice, isFirst: false };
    const { order } = await prepareOrder(work, input, services);
    const runner = commandRunner({ work, services, order, checkedBefore: 0 });
    const verdict = await work.workspace.isolated?.setUp(runner);
    const objection = verdict && objectionTo(work, "setup", verdict);
    if (objection) run.stop("failed", objection.error);
    return !run.decided.aborted;
  }

  private async attemptUntilAccepted(work: Work, first: Assignment): Promise<void> {
    const { run, plan } = this;
    const fallbacks = [...plan.fallbacks];
    const stronger = modelsToEscalateTo(plan, this.earlier);
    let retriesLeft = plan.retries;
    let objection: Objection | undefined;
    // A follow-up's kept changes may conflict with what the tree has become.
    const opening = { ...first, task: paragraphs(first.task, conflictOf(work.workspace)?.message) };
    let input: AttemptInput = { assignment: opening, choice: plan.choice, isFirst: true };

    do {
      work.requests.hasFallback = fallbacks.length > 0;
      const { outcome, order } =
        (await this.earlierAnswer(work, input)) ?? (await this.makeAttempt(work, input));
      if (!outcome) return;

      const fallback = outcome.kind === "failure" && outcome.isProvidersFault && fallbacks.shift();
      if (fallback) {
        this.switchModel(fallback, outcome.error);
        input = { assignment: { task: "" }, choice: fallback, isFirst: false };
        continue;
      }

      const isStuck = outcome.kind === "stuck";
      objection = isStuck
        ? { error: outcome.error, message: paragraphs(objection?.message, outcome.error) }
        : await this.takeOutcome(work, order, outcome);
      if (!objection) return;

      const isAtWitsEnd = isStuck || retriesLeft-- === 0;
      const next = isAtWitsEnd ? stronger.shift() : undefined;
      if (isAtWitsEnd && !next) return run.stop(isStuck ? "killed" : "failed", objection.error);
      if (!work.limits.allowsTurn()) return run.note(note("course", objection.error));

      work.answer.sendBack();
      const task = next ? await escalate(work, next, objection, this.earlier) : objection.message;
      input = { assignment: { task }, choice: next ?? input.choice, isFirst: false };
      if (next) retriesLeft = plan.retries;
    } while (!run.decided.aborted);
  }

  /** Ends the run as its child did, unless that was with an answer to which there is an objection. */
  private async takeOutcome(
    work: Work,
    order: Order,
    outcome: Outcome,
  ): Promise<Objection | undefined> {
    const { run, services } = this;
    // To say nothing more after an answer is no failure.
    const hasAnswer =
      outcome.kind === "answer" ||
      (outcome.kind === "failure" && outcome.isSilence && work.answer.exists);
    if (!hasAnswer) return void run.apply({ type: "outcome", outcome });

    const parts = work.answer.parts(outcome.kind === "answer" ? outcome.text : "");
    const checkedBefore = run.record.verify?.attempts ?? 0;
    const submission = { work, services, order, parts, checkedBefore };
    keepAsPartial(submission);
    return this.checkAndLand(submission);
  }

  /** Completes the run, unless there is an objection. */
  private async checkAndLand(submission: Submission): Promise<Objection | undefined> {
    const { run } = this;
    const { isolated } = submission.work.workspace;
    try {
      await isolated?.keeper.save();
      run.amend({ isHandedIn: true });
      if (isolated) run.save();

      let objection = await firstObjection(submission);
      if (!objection && !run.decided.aborted) objection = await land(submission);
      if (objection) run.amend({ isHandedIn: undefined });
      return objection;
    } catch (error) {
      if (!isolated) throw error;
      debugError(run.record.id, error);
      const cause = messageOf(error);
      run.stop("failed", `Its changes could not be applied, and the tree is untouched: ${cause}`);
      return undefined;
    } finally {
      run.apply({ type: "waiting", reason: undefined });
    }
  }

  /** A resumed run that had answered, and was cut off before it landed, is not paid for again. */
  private async earlierAnswer(
    work: Work,
    input: AttemptInput,
  ): Promise<{ outcome: Outcome; order: Order } | undefined> {
    const { run, services } = this;
    const { isHandedIn, output: text } = run.record;
    if (!isHandedIn) return undefined;
    if (conflictOf(work.workspace) || areChangesGone(this.earlier))
      return void run.amend({ isHandedIn: undefined, output: "" });

    work.workspace.isolated?.takeUpEarlierRound();
    const withoutTask = { ...input, assignment: { task: "" }, isFirst: false };
    const { order } = await prepareOrder(work, withoutTask, services);
    return { outcome: { kind: "answer", text }, order };
  }

  private async makeAttempt(
    work: Work,
    input: AttemptInput,
  ): Promise<{ outcome: Outcome | undefined; order: Order }> {
    const { services } = this;
    const attempt = new Attempt(work, services);
    this.attempt = attempt;

    // What was sent while the run had no child goes along with its task.
    const messages = work.inbox.empty();
    const sent = paragraphs(...messages.map(({ text }) => text));
    const task = paragraphs(input.assignment.task, sent);
    for (const { taken } of messages) void attempt.started.then(taken);

    const { order, notes, taskText } = await prepareOrder(
      work,
      { ...input, assignment: { ...input.assignment, task } },
      services,
    );
    work.run.note(...notes);
    work.history.expectInstruction(input.isFirst ? taskText : sent);
    await services.host.ready;
    return { order, outcome: await attempt.perform(order) };
  }

  private switchModel({ model, thinkingLevel }: ModelChoice, cause: string): void {
    const { run } = this;
    run.note(
      note(
        "course",
        `Went on with ${modelName(model)}, as ${run.record.model} failed. ${oneLine(cause, 300)}`,
      ),
    );
    run.amend({ model: modelName(model), setup: { thinkingLevel } });
  }

  private async collect({ run, proxy, requests, workspace }: Work): Promise<void> {
    await requests.settled();
    run.note(...proxy.notes());
    const { changes, files, notes } = await workspace.collect(run.record.changedFiles).catch(
      (error): Collected => ({
        notes: [note("loss", `Its changes could not be gathered: ${messageOf(error)}`)],
      }),
    );
    run.apply({ type: "changes", changes, files });
    run.note(...notes);
  }
}
