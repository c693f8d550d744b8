// Pushes background results to the parent. It never uses pi's message queues: Esc in the TUI empties
// them silently while an abort over RPC keeps them, so a queued result would be lost or doubled.

import { setImmediate as nextTick } from "node:timers/promises";
import type { BoundaryResult } from "@earendil-works/pi-coding-agent";
import { loadSettings } from "../config/settings.ts";
import type { Host } from "../host/host.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { RESULT_MESSAGE, type RunDetails } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import type { Store } from "../store/store.ts";
import { listSome, withoutControls } from "../text/format.ts";
import { detailsOfOnly, pushedResults } from "./job-report.ts";
import type { Ledger } from "./ledger.ts";
import { report } from "./report.ts";

interface Push {
  customType: string;
  content: string;
  details: RunDetails;
  display: boolean;
}

/** A steady trickle of endings delays a push by at most this many debounce periods. */
const MAX_DEBOUNCES = 10;
const BUSY_RETRY_MS = 250;

export class Pusher {
  /** `held`: the user pressed Esc, so nothing may restart the parent before the next prompt. */
  private state: "open" | "held" | "interrupting" | "closed" = "open";
  private timer: NodeJS.Timeout | undefined;
  private debounce: { of: Run; until: number } | undefined;
  private isSteering = false;
  private readonly recovered = new WeakSet<Run>();
  private readonly toldOf = new WeakSet<Run>();

  constructor(
    private readonly host: Host,
    private readonly ledger: Ledger,
    private readonly jobs: Jobs,
    private readonly store: Store,
  ) {}

  /** Whether due results stay where they are until the user writes again. */
  get waitsForPrompt(): boolean {
    return this.state === "held" || loadSettings().settings.delivery === "backlog";
  }

  /** What an earlier pi left is shown, but starts no turn: the user has not asked for one yet. */
  noteRecovered(runs: Run[]): void {
    for (const run of runs) this.recovered.add(run);
  }

  /** Call whenever a result may have become due. */
  async schedule(): Promise<void> {
    await this.host.ready;
    if (this.state === "closed") return;
    this.ledger.skipSilent();
    this.tellOfOtherBranches();
    const [oldest] = this.ledger.due();
    if (!oldest) return;
    const { delivery, deliveryDebounceMs } = loadSettings().settings;
    // Without a UI, as in a child, a stopped turn would be the last.
    if (delivery === "steer" || (delivery === "interrupt" && !this.host.user.isPresent))
      this.steerAtTurnEnd();
    // A wait can take the result that began the debounce.
    if (!this.debounce || !this.ledger.due().includes(this.debounce.of))
      this.debounce = { of: oldest, until: Date.now() + MAX_DEBOUNCES * deliveryDebounceMs };
    this.tryAfter(Math.min(deliveryDebounceMs, this.debounce.until - Date.now()));
  }

  /** Results that waited go along with the user's prompt. */
  onPrompt(): Push | undefined {
    const oneEach = loadSettings().settings.delivery === "followup" && this.state === "open";
    this.resume();
    return oneEach ? undefined : this.take(false);
  }

  /** The user has asked for something, so results may wake the parent again. */
  resume(): void {
    if (this.state === "held") this.state = "open";
  }

  onSettled(aborted: boolean): void {
    this.ledger.reconcile(true);
    const interrupted = this.state === "interrupting";
    if (this.state !== "closed") this.state = aborted && !interrupted ? "held" : "open";
    if (interrupted) this.wake();
    else void this.schedule();
  }

  /** In print and JSON mode pi exits once it settles, so it is kept here until the results are in. */
  async beforeExit(): Promise<BoundaryResult | undefined> {
    const { promise: signalled, resolve } = Promise.withResolvers<void>();
    // On these, pi waits for this handler before it shuts down.
    process.once("SIGTERM", resolve).once("SIGHUP", resolve);
    const ended = Promise.all(this.ledger.unfinished().map((run) => run.ended)).then(() =>
      nextTick(true),
    );
    // In a child, a message from its own parent ends the wait too. pi then goes on with that.
    const waiting = new AbortController();
    const steered = this.host.inherited?.takeSteering(waiting.signal) ?? signalled;
    const goOn = await Promise.race([ended, signalled, steered]);
    waiting.abort();
    process.off("SIGTERM", resolve).off("SIGHUP", resolve);
    return goOn && this.state === "open" ? this.appendAtBoundary() : undefined;
  }

  /** Handlers of the old `pi` are gone after a reload. */
  onReload(): void {
    this.isSteering = false;
    void this.schedule();
  }

  close(): void {
    this.state = "closed";
    clearTimeout(this.timer);
  }

  private tellOfOtherBranches(): void {
    const runs = this.ledger.onOtherBranches().filter((run) => !this.toldOf.has(run));
    if (runs.length === 0) return;
    for (const run of runs) this.toldOf.add(run);

    const ids = listSome(
      runs.map(({ record }) => record.id),
      5,
    );
    void this.host.user.tell(
      `The result of ${ids} waits for the branch that asked for it. Go back there with /tree, or read it with /subagents log.`,
    );
  }

  private tryAfter(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.tryNow(), Math.max(0, ms));
  }

  private async tryNow(): Promise<void> {
    await this.host.ready;
    if (this.state !== "open" || this.waitsForPrompt || this.ledger.due().length === 0) return;
    const { conversation, user } = this.host;
    const interrupts = user.isPresent && loadSettings().settings.delivery === "interrupt";
    // A parent without a UI is idle only before its prompt, and takes its results along with that.
    if (conversation.isIdle && user.isPresent) {
      this.wake();
    } else if (interrupts && conversation.isInTurn) {
      this.state = "interrupting";
      conversation.interrupt();
    } else {
      // A compaction ends without an event that says pi is idle.
      this.tryAfter(BUSY_RETRY_MS);
    }
  }

  private wake(): void {
    const isOldNews = this.ledger.due().every((run) => this.recovered.has(run));
    const push = this.take(!isOldNews);
    if (!push) return;
    if (!isOldNews) {
      this.host.conversation.wake(push);
      return;
    }
    this.host.conversation.append(push);
    this.ledger.reconcile(false);
  }

  private steerAtTurnEnd(): void {
    if (this.isSteering) return;
    this.isSteering = true;
    this.host.conversation.afterNextTurn(() => {
      this.isSteering = false;
      return this.appendAtBoundary();
    });
  }

  /** At a boundary, pi writes this message to its transcript as soon as the handler returns. */
  private appendAtBoundary(): BoundaryResult | undefined {
    const push = this.take();
    if (push) this.host.conversation.append(push);
    return push && { continue: true };
  }

  private take(mayTakeOne = true): Push | undefined {
    const { delivery, deliveryCap } = loadSettings().settings;
    const runs = this.ledger.due().slice(0, mayTakeOne && delivery === "followup" ? 1 : undefined);
    if (runs.length === 0) return undefined;
    this.debounce = undefined;
    this.ledger.hand(runs, "pushed");
    // pi's /tree prints a message's text as it is.
    const jobs = this.jobs.among(runs);
    const text = withoutControls(report(runs, this.store, { cap: deliveryCap, jobs }));
    return {
      customType: RESULT_MESSAGE,
      content: `Results from background subagents, not a message from the user:\n\n${text}`,
      details: { results: pushedResults(runs, jobs), ...detailsOfOnly(jobs) },
      display: true,
    };
  }
}
