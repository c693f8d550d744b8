import { basename } from "node:path";
import { projectJobsDir, sessionRunsDir } from "../config/paths.ts";
import { TIMINGS, type Timings } from "../config/timings.ts";
import { Ledger } from "../delivery/ledger.ts";
import { Pusher } from "../delivery/pusher.ts";
import { type DriverOptions, Drivers } from "../drivers/drivers.ts";
import { Facets } from "../host/facets.ts";
import type { Host } from "../host/host.ts";
import { CleanUp } from "../jobs/clean-up.ts";
import { Jobs } from "../jobs/jobs.ts";
import { abandonedJobs, adoptOwedRuns, recoverJobs } from "../jobs/recovery.ts";
import { forgetApplied } from "../landing/change-store.ts";
import { fileNamedIn } from "../pi-internals/tool-paths.ts";
import { Prestart } from "../prestart/prestart.ts";
import { Processes } from "../process/processes.ts";
import { Sandbox } from "../process/sandbox.ts";
import { DELEGATION_TOOLS, reachOf } from "../protocol/tool-policy.ts";
import { Providers } from "../providers/providers.ts";
import { RemoteShells } from "../remote/remote-shells.ts";
import { copyNamedRuns } from "../runs/clone.ts";
import { refreshChanges } from "../runs/refresh-changes.ts";
import type { Run } from "../runs/run.ts";
import { SlotNumbers } from "../runs/slot-numbers.ts";
import { Scheduler } from "../scheduling/scheduler.ts";
import { Supervisor } from "../scheduling/supervisor.ts";
import { logSpending } from "../store/spending.ts";
import { Store } from "../store/store.ts";
import { inert, messageOf } from "../text/format.ts";
import { Workspaces } from "../workspace/workspaces.ts";

/** What tests pass in. */
export interface EngineOptions extends DriverOptions {
  timings?: Partial<Timings>;
}

/** All that one pi session keeps about its runs. It outlives `/reload`, and ends with the session. */
export class Engine {
  readonly sandbox: Sandbox;
  readonly drivers: Drivers;
  readonly providers: Providers;
  readonly store: Store;
  readonly slots: SlotNumbers;
  readonly workspaces: Workspaces;
  readonly remoteShells: RemoteShells;
  readonly supervisor: Supervisor;
  readonly jobs: Jobs;
  readonly scheduler: Scheduler;
  readonly ledger: Ledger;
  readonly pusher: Pusher;
  readonly prestart: Prestart;
  /** Each moves one blocking call to the background. */
  readonly detachers = new Set<() => void>();
  /** A run that started after the close would never be stopped, so none may. */
  isClosed = false;
  private recovery: Promise<void>;
  private readonly processes: Processes;

  constructor(
    readonly host: Host,
    options: EngineOptions,
  ) {
    host.complete(Facets);
    const { conversation, inherited } = host;
    const timings = { ...TIMINGS, ...options.timings };
    this.sandbox = new Sandbox(timings.probeMs);
    this.processes = new Processes(host.depth, timings);
    this.drivers = new Drivers(host, this.processes, timings, options);
    this.remoteShells = new RemoteShells(this.processes, timings);
    this.providers = new Providers(host, timings);
    this.slots = new SlotNumbers(host);
    this.store = new Store(
      conversation.isSaved ? sessionRunsDir(conversation.id) : inherited?.runsDir,
      inherited ? undefined : projectJobsDir(host.projectDir),
    );
    this.workspaces = new Workspaces(
      host,
      this.sandbox,
      timings.gatherMs,
      (news) => void host.user.tell(inert(news), "warning"),
    );
    if (conversation.isCopy) copyNamedRuns(conversation.entries(), this.store);
    this.supervisor = new Supervisor(this, this.store);
    this.ledger = new Ledger(conversation, this.supervisor.registry);
    const session = conversation.isSaved ? conversation.id : undefined;
    this.jobs = new Jobs(this.store, this.supervisor.registry, session);
    const { supervisor, jobs, ledger } = this;
    this.scheduler = new Scheduler({ supervisor, jobs, ledger, services: this });
    this.pusher = new Pusher(host, this.ledger, this.jobs, this.store);
    this.prestart = new Prestart(this, this.supervisor);

    const cleanUp = new CleanUp(supervisor.registry, jobs, this.store);
    this.supervisor.observe((run, { type }) => {
      if (type === "settle") cleanUp.onSettled(run);
    });
    adoptOwedRuns(this.store, supervisor.registry);
    this.pusher.noteRecovered(this.supervisor.registry.loaded());
    this.ledger.reconcile(true);
    this.supervisor.observe((run, event) => {
      // What a nested run spends reaches the top as its ancestor's.
      if (event.type === "usage" && !inherited && this.store.outlastsSession(run.dir))
        logSpending({ ...run.record, id: basename(run.dir) }, event);
      if (event.type === "begin") void host.announce("subagent:started", run.result());
      if (event.type === "end") void host.announce("subagent:ended", run.result());
      if (event.type === "end" && run.record.background && ledger.isOpen(run))
        void this.pusher.schedule();
    });
    this.recovery = this.recover(supervisor.registry.loaded());
  }

  /** Resolves once what crashes left is put in order. Another pi may crash with a job at any time. */
  recovered(): Promise<void> {
    this.recovery = this.recovery.then(() => {
      if (abandonedJobs(this.store).length > 0) return this.recover([]);
    });
    return this.recovery;
  }

  private async recover(adopted: Run[]): Promise<void> {
    const { jobs, workspaces, store } = this;
    try {
      const abandoned = abandonedJobs(store);
      // Inside a checkout, the paths of the project lead elsewhere.
      if (!this.host.inherited) await workspaces.mendCrashes();
      refreshChanges(adopted);
      recoverJobs(abandoned, jobs, store);
      jobs.openOwn();
    } catch (error) {
      store.problems.add(messageOf(error));
    }
    void this.pusher.schedule();
  }

  /** Whether nothing would be lost if a newer version took over now. */
  get isAtRest(): boolean {
    return this.store.isLasting && this.supervisor.liveCount === 0;
  }

  /** Tells the parent's own changes from those of runs that work in place. */
  noteParentCall(id: string, tool: string, input?: unknown): void {
    const reach = DELEGATION_TOOLS.includes(tool) ? "none" : reachOf(tool);
    if (reach === "none") return;
    const file = reach === "named" ? fileNamedIn(input, this.host.workingDir) : undefined;
    this.workspaces.parentCalls.begin(id, file === undefined ? undefined : [file]);
  }

  noteParentCallEnd(id: string, isError: boolean): void {
    this.ledger.onCallEnd(id, isError);
    if (isError) void this.pusher.schedule();
    this.prestart.forget(id);
    this.workspaces.parentCalls.end(id);
  }

  async close(reason: string): Promise<void> {
    const { supervisor } = this;
    this.isClosed = true;
    this.pusher.close();
    this.prestart.forget();
    this.drivers.prestart([]);

    this.scheduler.pauseAll(reason);
    await Promise.all(supervisor.live().map((run) => supervisor.stop(run, reason)));
    await this.processes.reapAll();

    try {
      // pi aborts a blocking call before it says that the session ends, just as it does at Esc.
      this.jobs.noteCutOff(this.lastPromptAt(), reason);
      this.ledger.reconcile(true);
    } finally {
      await this.workspaces.close().finally(() => this.store.close());
    }
    // The runs of a session without a file end with it, so nothing could undo their changes.
    for (const { dir, changeSetName } of supervisor.registry.loaded())
      if (!this.store.outlastsSession(dir)) forgetApplied(changeSetName);
  }

  private lastPromptAt(): number {
    const prompt = this.host.conversation
      .entries()
      .findLast((entry) => entry.type === "message" && entry.message.role === "user");
    return prompt ? Date.parse(prompt.timestamp) : 0;
  }
}
