import { relative } from "node:path";
import { isWithin } from "../config/paths.ts";
import { changeSetName } from "../landing/change-store.ts";
import { type Note, note } from "../protocol/notes.ts";
import { isLive, type RunResult, type Status } from "../protocol/result.ts";
import { type RunRecord, toResult } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { transcriptPath } from "../store/transcript.ts";
import { messageOf, oneLine } from "../text/format.ts";
import { debugError } from "../util/debug.ts";
import {
  type Amendment,
  advance,
  initialState,
  type RunEvent,
  type RunState,
  type Stop,
  snapshot,
} from "./state.ts";

const CHECKPOINT_MS = 250;
/** After these the record is saved at once. Streaming text waits for the next checkpoint. */
const MILESTONES: RunEvent["type"][] = ["started", "callEnd", "detach"];

/** A fresh error would hold on to its callers, and so keep the whole pipeline of each run alive. */
const DECIDED = new DOMException("The run has been stopped.", "AbortError");

/** Stands in once a run has ended, as the listeners of its own signal would keep its pipeline alive. */
const ENDED = new AbortController();
ENDED.abort(DECIDED);

export interface RunContext {
  store: Store;
  /** Changed files are shown relative to this. */
  projectDir: string;
  changed(run: Run, event: RunEvent): void;
}

/** One run's state, kept in step with its record on disk. */
export class Run {
  readonly ended: Promise<void>;

  /** While it is queued, its row in the stored job says all that there is to say. */
  isRow = false;

  private current: RunState;
  private wasWithdrawn = false;
  private readonly ending = Promise.withResolvers<void>();
  private stopper = new AbortController();
  private checkpoint: NodeJS.Timeout | undefined;

  constructor(
    record: RunRecord,
    readonly dir: string,
    private readonly context: RunContext,
  ) {
    this.current = initialState(record);
    this.ended = this.ending.promise;

    if (!isLive(record)) this.ending.resolve();
  }

  get record(): RunRecord {
    return this.current.record;
  }

  get live(): boolean {
    return isLive(this.record) && !this.wasWithdrawn;
  }

  /** Its job paused before it began. It stays `queued`, but nothing will start it. */
  get isWithdrawn(): boolean {
    return this.wasWithdrawn;
  }

  /** The name under which this round's changes are stored. */
  get changeSetName(): string {
    return changeSetName(this.record, this.dir);
  }

  get waitsForUser(): boolean {
    return this.current.waitsForUser ?? false;
  }

  /** Set if it failed because its provider is down or out of credit: the cause. */
  get outage(): string | undefined {
    return this.verdict === "failed" ? this.current.outage : undefined;
  }

  /** Whether no card in the chat shows it at work. */
  get hasNoCard(): boolean {
    return this.record.background || (this.current.isUnseen ?? false);
  }

  get openCalls(): RunState["openCalls"] {
    return this.current.openCalls;
  }

  get streaming(): string {
    return this.current.streaming;
  }

  /** Aborts at the first reason to stop, the child's own outcome included. */
  get decided(): AbortSignal {
    return this.stopper.signal;
  }

  apply(event: RunEvent): void {
    if (this.wasWithdrawn) return;
    const before = this.current;
    this.current = advance(before, event);
    if (this.current === before) return;
    if (!this.live || MILESTONES.includes(event.type)) this.save();
    else this.checkpoint ??= setTimeout(() => this.save(), CHECKPOINT_MS).unref();
    if (this.current.verdict) this.stopper.abort(DECIDED);
    if (!this.live) {
      this.stopper = ENDED;
      this.ending.resolve();
    }
    this.context.changed(this, event);
  }

  /** Gives the run its verdict, unless it has one. */
  stop(status: Stop, reason: string): void {
    this.apply({ type: "stop", status, reason });
  }

  /** Ends a run of an earlier pi, unless it has ended. */
  lose(reason: string): void {
    this.stop("lost", reason);
    this.apply({ type: "end", at: this.record.endedAt ?? this.record.createdAt });
  }

  withdraw(): void {
    this.wasWithdrawn = true;
    this.stopper.abort(DECIDED);
    this.ending.resolve();
  }

  /** A fault in our own code must neither leave the run hanging nor go unmentioned. */
  guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      debugError("fault", error);
      const text = `A fault in pi-delegate: ${oneLine(messageOf(error), 500)}`;
      if (this.verdict) this.note(note("loss", text));
      else this.stop("failed", text);
    }
  }

  /** Changes facts of the record that are no part of the lifecycle. */
  amend(facts: Amendment): void {
    this.apply({ type: "amend", facts });
  }

  note(...notes: readonly Note[]): void {
    for (const added of notes) this.apply({ type: "note", note: added });
  }

  save(): void {
    clearTimeout(this.checkpoint);
    this.checkpoint = undefined;
    if (this.record.status === "queued" && this.isRow) return;
    // A live record ends at its last checkpoint, should it turn out lost.
    const record = this.live ? { ...snapshot(this.current), endedAt: Date.now() } : this.record;
    this.onDisk(() => this.context.store.save({ record, dir: this.dir }));
  }

  /** A disk that fails costs durability, with a warning, and never the run. */
  onDisk(write: () => void): void {
    try {
      write();
    } catch (error) {
      this.current = advance(this.current, { type: "note", note: diskWarning(error) });
    }
  }

  /** The ending that it has, or will have once its child is out of the way. */
  get verdict(): Status | undefined {
    return this.live ? this.current.verdict?.status : this.record.status;
  }

  result(record = snapshot(this.current)): RunResult {
    const { projectDir } = this.context;
    const result = toResult(record, transcriptPath(this.dir));
    const changedFiles = result.changedFiles.map((file) =>
      isWithin(projectDir, file) ? relative(projectDir, file) : file,
    );
    const waitsForUser = this.current.waitsForUser || undefined;
    return { ...result, changedFiles, waitsForUser, activity: this.activity() };
  }

  /** The result without its text, for frequent updates. */
  summary(): RunResult {
    return this.result({ ...snapshot(this.current), output: "" });
  }

  private activity(): string | undefined {
    const { record, openCalls, streaming, waiting } = this.current;
    if (record.status !== "running") return undefined;
    const doing = openCalls.at(-1)?.summary ?? waiting ?? (streaming ? "writing" : "thinking");
    return this.current.waitsForUser ? `waits for the user: ${doing}` : doing;
  }
}

export function diskWarning(error: unknown): Note {
  const cause = (error as NodeJS.ErrnoException).code ?? oneLine(messageOf(error));
  const text = `Warning: this run could not be saved to disk (${cause}), so it will not outlast this pi session.`;
  return note("loss", text);
}
