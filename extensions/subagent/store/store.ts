// The files of one pi session's runs. The layout is described in docs/formats.md.

import * as fs from "node:fs";
import { devNull, tmpdir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onExit } from "signal-exit";
import { allRunsDir, namesIn } from "../config/paths.ts";
import { isLive } from "../protocol/result.ts";
import { messageOf } from "../text/format.ts";
import { JobStore } from "./job-store.ts";
import { OwedMarkers } from "./owed-markers.ts";
import { isOtherLiveProcess, ownName } from "./owner.ts";
import type { RunRecord } from "./record.ts";
import { readRecord, writeRecord } from "./record-file.ts";
import { Transcript, transcriptPath } from "./transcript.ts";

const PRIVATE_DIR = { recursive: true, mode: 0o700 };
const PRIVATE_FILE = { mode: 0o600 };

const isAnswerFile = (name: string): boolean => name.startsWith("answer-");

export interface Stored {
  record: RunRecord;
  dir: string;
}

export class Store {
  /** Records that could not be opened. They are reported, and never changed. */
  readonly problems = new Set<string>();
  /** The same, by the folder of their run, as of its latest reading. */
  readonly damage = new Map<string, string>();
  readonly jobs: JobStore;
  private scratch: string | undefined;
  private cancelExitHook: (() => void) | undefined;
  /** The runs of jobs that other sessions began: the folder of each, by its id in this session. */
  private readonly borrowed = new Map<string, string>();
  private readonly markers: OwedMarkers | undefined;
  private readonly unsaved = new Map<string, Stored>();
  /** The folders of runs that were deleted. Their records live on in memory, and can still change. */
  private readonly removed = new Set<string>();
  /** By run folder. Those that the disk has not caught up with must outlast their round. */
  private readonly transcripts = new Map<string, Transcript>();
  private readonly removeScratch = (): void => {
    if (this.scratch) fs.rmSync(this.scratch, { recursive: true, force: true });
  };

  /** Without a root, files go to a temporary folder that lasts as long as the session. */
  constructor(
    private readonly root: string | undefined,
    projectJobs: string | undefined,
  ) {
    this.markers = root ? new OwedMarkers(root, (folder) => this.list(folder)) : undefined;
    this.jobs = new JobStore(
      projectJobs,
      () => (root && projectJobs) || join(this.dir, "jobs"),
      (folder) => this.list(folder),
    );
  }

  /** Where this session's new runs go. */
  get dir(): string {
    return this.root ?? this.scratchDir();
  }

  get isLasting(): boolean {
    return this.root !== undefined;
  }

  /** Also stands in when the root is full or read-only. */
  private scratchDir(): string {
    if (!this.scratch) {
      this.scratch = fs.mkdtempSync(join(tmpdir(), "pi-delegate-"));
      this.cancelExitHook = onExit(this.removeScratch);
    }
    return this.scratch;
  }

  /** Makes the folder of a new run. Undefined if the id is taken, as by another pi on the same session. */
  claim(id: string, root = this.dir): string | undefined {
    const dir = join(root, id);
    if (fs.mkdirSync(dir, PRIVATE_DIR) === undefined) return undefined;
    this.removed.delete(dir);
    return dir;
  }

  /** Makes sure of the folder of a job's task. It was empty, or deleted, and may be gone. */
  restore(dir: string): void {
    fs.mkdirSync(dir, PRIVATE_DIR);
    this.removed.delete(dir);
  }

  claimInScratch(id: string): string {
    try {
      return this.claim(id, this.scratchDir()) ?? join(this.scratchDir(), id);
    } catch {
      // No disk takes anything. The run goes ahead, and its writes fail with a warning.
      return join(devNull, id);
    }
  }

  /** The folder of each run of this session, by id. */
  storedRuns(): Map<string, string> {
    const { root } = this;
    if (!root) return new Map();
    const ids = this.list(root).filter((name) => /-\d+$/.test(name));
    for (const id of ids) {
      const path = join(root, id);
      if (fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink())
        this.borrowed.set(id, resolve(root, fs.readlinkSync(path)));
    }
    return new Map(ids.map((id) => [id, this.dirOf(id)]));
  }

  /** Gives a run in another session's folder an id in this one. False if that id is taken. */
  borrow(dir: string, id: string): boolean {
    try {
      if (this.root) {
        fs.mkdirSync(this.root, PRIVATE_DIR);
        fs.symlinkSync(relative(this.root, dir), join(this.root, id));
      }
    } catch (error) {
      // On a disk that takes nothing, the id lasts as long as this pi.
      if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    }
    this.borrowed.set(id, dir);
    return true;
  }

  private dirOf(id: string): string {
    return this.borrowed.get(id) ?? join(this.root ?? "", id);
  }

  /** Whether a later pi can find the run in this folder. */
  outlastsSession(dir: string): boolean {
    return dirname(dir) === this.root || dirname(dirname(dir)) === allRunsDir();
  }

  transcriptOf({ record, dir }: Stored): Transcript {
    const transcript =
      this.transcripts.get(dir) ?? new Transcript(transcriptPath(dir), record.setup.cwd);
    this.transcripts.set(dir, transcript);
    return transcript;
  }

  /** Whether memory holds some of a run's conversation that the disk lacks. */
  holdsRestOf(dir: string): boolean {
    return this.transcripts.get(dir)?.isBehind ?? false;
  }

  releaseTranscript(dir: string): void {
    if (!this.holdsRestOf(dir)) this.transcripts.delete(dir);
  }

  /** The number for a follow-up. Another pi on this session may have made rounds that this one has not seen. */
  claimRound({ record, dir }: Stored): number {
    const taken = this.list(dir).map((name) =>
      Number(/^(?:record|claim)-(\d+)/.exec(name)?.[1] ?? 0),
    );
    const round = Math.max(record.round, ...taken) + 1;
    try {
      fs.symlinkSync(ownName(), join(dir, `claim-${round}`));
    } catch (error) {
      // On a disk that takes nothing, no other pi can write a round either.
      if ((error as NodeJS.ErrnoException).code === "EEXIST")
        return this.claimRound({ record, dir });
    }
    return round;
  }

  /** Rounds share one transcript, so a round waits for one that another pi is still at. */
  async afterEarlierRounds({ record, dir }: Stored, signal: AbortSignal): Promise<void> {
    const isBusyElsewhere = (name: string): boolean => {
      const round = Number(/^claim-(\d+)$/.exec(name)?.[1]);
      if (!(round < record.round) || !isOtherLiveProcess(fs.readlinkSync(join(dir, name))))
        return false;
      const stored = this.read(dir, `record-${round}.json`, record.id);
      return !stored || isLive(stored.record);
    };
    while (record.round > 1 && this.list(dir).some(isBusyElsewhere))
      await sleep(100, undefined, { signal });
  }

  /** Takes in a copy of a run that another session stored. `adapt` gives each record its new form. */
  copyIn(source: string, adapt: (record: RunRecord) => RunRecord): void {
    const id = basename(source);
    const dir = this.root && this.claim(id);
    if (!dir) return;

    fs.cpSync(source, dir, {
      recursive: true,
      filter: (path) => !/^claim-\d+$/.test(basename(path)),
    });
    for (const { record } of this.readRounds(dir, id)) this.save({ record: adapt(record), dir });
  }

  /** A record that the disk refuses is tried again after the next one that it takes, and at the end. */
  save(stored: Stored): void {
    if (this.removed.has(stored.dir)) return;
    const key = join(stored.dir, String(stored.record.round));
    this.unsaved.set(key, stored);
    this.write(stored);
    this.unsaved.delete(key);
    this.catchUp();
  }

  private catchUp(): void {
    this.jobs.catchUp();
    for (const [key, stored] of this.unsaved) {
      try {
        this.write(stored);
        this.unsaved.delete(key);
      } catch {
        // Its result has the warning already.
        return;
      }
    }
  }

  private write({ record, dir }: Stored): void {
    if (!this.outlastsSession(dir)) return;
    // Only the session that knows a run by this id can owe its result.
    const markers = dir === this.dirOf(record.id) ? this.markers : undefined;
    markers?.addIfOwed(record);
    writeRecord(dir, record);
    markers?.removeIfSettled(record);
  }

  /** Takes over the runs that an earlier pi still owed. */
  adoptOwed(): Stored[] {
    const read = (id: string, round: string): Stored | undefined =>
      this.read(this.dirOf(id), `record-${round}.json`, id);
    return this.markers?.adopt(read) ?? [];
  }

  /** The runs with this id that owe nothing. */
  readSettled(id: string): Stored[] {
    return this.readRounds(this.dirOf(id), id).filter(({ record }) => record.delivery !== "owed");
  }

  isHeldElsewhere(id: string): boolean {
    return this.markers?.isHeldElsewhere(id) ?? false;
  }

  /** A file that the parent was pointed to for a long answer stays. */
  remove(dir: string): void {
    this.removed.add(dir);
    for (const [key, stored] of this.unsaved) if (stored.dir === dir) this.unsaved.delete(key);
    this.transcripts.delete(dir);
    const names = namesIn(dir);
    const doomed = names.filter((name) => !isAnswerFile(name));
    for (const path of doomed.length === names.length
      ? [dir]
      : doomed.map((name) => join(dir, name))) {
      fs.rmSync(path, { recursive: true, force: true });
    }
  }

  /** Writes text that a report points to, and returns its path. */
  saveAnswer(dir: string, name: string, text: string): string {
    const write = (path: string): string => {
      fs.writeFileSync(path, text, PRIVATE_FILE);
      return path;
    };
    try {
      return write(join(dir, `answer-${name}.md`));
    } catch {
      return write(join(this.scratchDir(), `${basename(dir)}-answer-${name}.md`));
    }
  }

  close(): void {
    this.catchUp();
    this.cancelExitHook?.();
    this.removeScratch();
    this.markers?.release();
  }

  /** A folder that cannot be read is reported, and stops nothing. */
  private list(folder: string): string[] {
    try {
      return namesIn(folder);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      this.problems.add(
        `The folder ${folder} cannot be read (${code}), so what is stored there is left out.`,
      );
      return [];
    }
  }

  /** The rounds in this folder, oldest first, under the id that they are to have here. */
  readRounds(dir: string, id: string): Stored[] {
    this.damage.delete(dir);
    return this.list(dir)
      .filter((name) => /^record-\d+\.json$/.test(name))
      .flatMap((name) => this.read(dir, name, id) ?? [])
      .sort((a, b) => a.record.round - b.record.round);
  }

  private read(dir: string, name: string, id: string): Stored | undefined {
    try {
      const record = readRecord(join(dir, name));
      return record && { record: { ...record, id }, dir };
    } catch (error) {
      this.problems.add(messageOf(error));
      this.damage.set(dir, messageOf(error));
      return undefined;
    }
  }
}
