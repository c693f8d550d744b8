import { randomUUID } from "node:crypto";
import { type Assignment, wrapUpMessage } from "../briefing/prompt.ts";
import type { Child, ChildEvent, Listener, Order, Outcome, Started } from "../drivers/driver.ts";
import type { Drivers } from "../drivers/drivers.ts";
import type { CheckVerdict } from "../landing/change.ts";
import type { CommandKind, Plan, PlanningContext } from "../planning/plan.ts";
import type { Leftovers } from "../process/child-process.ts";
import { note } from "../protocol/notes.ts";
import type { CommandResult } from "../protocol/requests.ts";
import type { Providers } from "../providers/providers.ts";
import type { RemoteShells } from "../remote/remote-shells.ts";
import type { Store } from "../store/store.ts";
import { count, formatDuration, listSome, oneLine } from "../text/format.ts";
import { untilAborted } from "../util/abort.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Workspaces } from "../workspace/workspaces.ts";
import type { AnswerCollector } from "./answer-collector.ts";
import { Clock } from "./clock.ts";
import type { ConversationLog } from "./conversation-log.ts";
import type { Inbox } from "./inbox.ts";
import type { Limits, NearLimit } from "./limits.ts";
import type { ModelRequests } from "./model-requests.ts";
import type { ParentProxy } from "./parent-proxy.ts";
import type { Run } from "./run.ts";
import type { SlotNumbers } from "./slot-numbers.ts";

export interface Race {
  /** Hands in an answer that has passed its checks. Unless it wins, the run has its ending when this resolves. */
  enter(finalist: { work: Work; services: Services; order: Order; parts: string[] }): Promise<void>;
}

/** What outlasts one attempt of a run. */
export interface Work {
  run: Run;
  plan: Plan;
  limits: Limits;
  history: ConversationLog;
  inbox: Inbox;
  answer: AnswerCollector;
  proxy: ParentProxy;
  requests: ModelRequests;
  workspace: Workspace;
  slot: number;
  /** What the run's earlier rounds cost. */
  earlierCost: number;
  /** Set for a rival in a race that has a judge. */
  race?: Race;
  /** Lets another run begin in its place. */
  leaveSlot(): void;
  /** Takes a reviewer or a judge through the pipeline, in a workspace that it is lent. */
  performBelow(run: Run, plan: Plan, workspace: Workspace, assignment: Assignment): Promise<void>;
}

export interface Services extends PlanningContext {
  drivers: Drivers;
  providers: Providers;
  workspaces: Workspaces;
  store: Store;
  slots: SlotNumbers;
  remoteShells: RemoteShells;
  prestart: { reviewSoon(): void };
}

/** What has passed says nothing of the work that a child goes on to change. */
function forgetPasses(run: Run): void {
  const { verify, review } = run.record;
  if (verify?.passed) run.amend({ verify: { ...verify, passed: false } });
  if (review?.verdict === "PASS") run.amend({ review: { ...review, verdict: undefined } });
}

/** One child, from its start until it is out of the way. */
export class Attempt {
  hasClaimedChild = false;
  private readonly begun = Promise.withResolvers<void>();
  private readonly launched = Promise.withResolvers<Child>();

  constructor(
    private readonly work: Work,
    private readonly services: Services,
  ) {}

  /** Resolves when the child has begun on its prompt. */
  get started(): Promise<void> {
    return this.begun.promise;
  }

  /** Resolves to the child's outcome, or to nothing if the run was stopped first. */
  async perform(order: Order): Promise<Outcome | undefined> {
    const { inbox, workspace, limits } = this.work;
    workspace.beforeAttempt();
    forgetPasses(this.work.run);
    // This is set before the wait for a process, so that prestart does not boot a second one meanwhile.
    this.hasClaimedChild = true;
    const child = await this.services.drivers.start(order, this.listener());
    this.launched.resolve(child);
    inbox.forwardTo(child);
    limits.whenNear((limit) =>
      child.warn?.(wrapUpMessage(limit.resource), () => this.noteCutShort(limit)),
    );

    const deadline = this.startDeadline(child);
    return this.awaitOutcome(order, child, () => {
      deadline.stop();
      inbox.forwardTo(undefined);
    });
  }

  /** Runs shell commands in place of a model. */
  async runCommands(
    order: Order,
    kind: CommandKind,
    commands: readonly string[],
    signal: AbortSignal,
    runRemotely?: (
      commands: string[],
      onOutput: (text: string) => void,
    ) => Promise<CommandResult[]>,
  ): Promise<CheckVerdict> {
    const id = randomUUID();
    this.observe({
      type: "call",
      id,
      summary: oneLine(`${kind} ${commands.join(" && ")}`, 300),
      reach: "any",
    });

    try {
      const listener = this.listener();
      const showOutput = (text: string): void => listener.emit({ type: "callOutput", id, text });
      const check = await this.services.drivers.check({ ...order, signal }, commands, {
        ...listener,
        runRemotely: runRemotely && ((allowed) => runRemotely(allowed, showOutput)),
      });
      return (await this.awaitOutcome({ ...order, signal }, check)) ?? { kind: "stopped" };
    } catch (error) {
      if (signal.aborted) return { kind: "stopped" };
      throw error;
    } finally {
      this.observe({ type: "callEnd", id, changedFiles: [] });
    }
  }

  private async awaitOutcome<Result extends { kind: string }>(
    { config, signal }: Order,
    started: Started<Result>,
    onOutcome?: () => void,
  ): Promise<Result | undefined> {
    const { plan } = this.work;
    started.keep({
      patterns: [...plan.settings.keepProcesses, ...plan.role.keepProcesses],
      isConfined: config.isIsolated || config.sandbox !== undefined,
    });
    const outcome = await untilAborted(started.outcome, signal).catch(() => undefined);
    onOutcome?.();

    // Nothing may still write to files that are about to be read or judged.
    const mustBeGone = plan.isIsolated || plan.verify.length > 0;
    // An outside agent that is stuck is still at work.
    const isInterrupted = !outcome || outcome.kind === "stuck";
    if (isInterrupted) this.noteLeftovers(await started.stop("interrupted"));
    if (!isInterrupted || mustBeGone)
      this.noteLeftovers(await started.stop(mustBeGone ? "cleared" : "finished"));
    return outcome;
  }

  private noteCutShort({ name, resource }: NearLimit): void {
    const { run } = this.work;
    run.amend({ cutShort: name });
    run.note(
      note(
        "loss",
        `Cut short: it was told to stop and report, as its ${resource} ran out (${name}). Work may be left.`,
      ),
    );
  }

  restrictTools(only: string[]): void {
    void this.launched.promise.then((child) => child.restrictTools(only));
  }

  private listener(): Listener {
    const { proxy, limits } = this.work;
    return {
      world: proxy,
      emit: (event) => this.work.run.guarded(() => this.observe(event)),
      mayProceed: () => limits.allowsTurn(),
      holdSlot: (released) => this.services.slots.hold(released),
      askUser: this.services.host.user.isPresent ? (action) => proxy.askUser(action) : undefined,
    };
  }

  private observe(event: ChildEvent): void {
    const { run, history, limits } = this.work;
    if (!run.live) return;
    if (event.type === "started") this.begun.resolve();

    if (event.type === "message") this.work.answer.hear(event.message);
    history.write(event);
    this.work.workspace.observe(event);
    run.apply(event);
    // An answer that is already paid for is not thrown away.
    if (event.type === "usage" && !event.final) limits.checkCost();
  }

  private startDeadline(child: Child): Clock {
    const { run, plan } = this.work;
    const { startTimeoutMs } = plan.settings;
    const stuck = `The child did not start within ${formatDuration(startTimeoutMs)} (startTimeoutMs).`;
    const deadline = new Clock(startTimeoutMs, () =>
      run.stop("failed", stuck + child.stderrTail()),
    );
    void this.started.then(() => deadline.stop());
    return deadline;
  }

  private noteLeftovers({ stopped, kept, confined }: Leftovers): void {
    const say = (names: string[], sentence: (list: string) => string): void => {
      if (names.length > 0)
        this.work.run.note(note("course", sentence(listSome([...new Set(names)], 5))));
    };
    const amount = count(stopped.length, "leftover process", "leftover processes");

    say(stopped, (list) => `Stopped ${amount}: ${list}.`);
    say(kept, (list) => `Left running (keepProcesses): ${list}.`);
    say(
      confined,
      (list) =>
        `Not kept in spite of keepProcesses: ${list}. It saw this run's read-only or isolated files in place of the project.`,
    );
  }
}
