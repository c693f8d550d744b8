// The files of one pi session's runs. The layout is described in docs/formats.md.

import * as fs from "node:fs";
import { devNull, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onExit } from "signal-exit";
import writeFileAtomic from "write-file-atomic";
import { namesIn, owedDir } from "../config/paths.ts";
import { isLive, runKey } from "../protocol/result.ts";
import { slug } from "../text/names.ts";
import { isAnswerFile, JobStore, readJob } from "./job-store.ts";
import { isOtherLiveProcess, NOBODY, ownName } from "./owner.ts";
import { RECORD_VERSION, type RunRecord, recordSchema } from "./record.ts";
import { Transcript, transcriptPath } from "./transcript.ts";

const PRIVATE_DIR = { recursive: true, mode: 0o700 };
const PRIVATE_FILE = { mode: 0o600 };

export interface Stored {
  record: RunRecord;
  dir: string;
}

export class Store {
  /** Records that could not be opened. They are reported, and never changed. */
  readonly problems = new Set<string>();
  readonly jobs: JobStore;
  private scratch: string | undefined;
  private cancelExitHook: (() => void) | undefined;
  private readonly copiedJobs = new Set<string>();
  private readonly marked = new Set<string>();
  private readonly unsaved = new Map<string, Stored>();
  /** The folders of runs that were deleted. Their records live on in memory, and can still change. */
  private readonly removed = new Set<string>();
  /** By run folder. Those that the disk has not caught up with must outlast their round. */
  private readonly transcripts = new Map<string, Transcript>();
  private readonly removeScratch = (): void => {
    if (this.scratch) fs.rmSync(this.scratch, { recursive: true, force: true });
  };

  /** Without a root, files go to a temporary folder that lasts as long as the session. */
  constructor(private readonly root: string | undefined) {
    this.jobs = new JobStore(root, () => this.scratchDir());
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
  claim(id: string, root = this.root ?? this.scratchDir()): string | undefined {
    const dir = join(root, id);
    if (fs.mkdirSync(dir, PRIVATE_DIR) === undefined) return undefined;
    this.removed.delete(dir);
    return dir;
  }

  claimInScratch(id: string): string {
    try {
      return this.claim(id, this.scratchDir()) ?? join(this.scratchDir(), id);
    } catch {
      // No disk takes anything. The run goes ahead, and its writes fail with a warning.
      return join(devNull, id);
    }
  }

  storedIds(): string[] {
    return this.root ? this.list(this.root).filter((name) => /-\d+$/.test(name)) : [];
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
      const stored = this.read(record.id, `record-${round}.json`);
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
    const records = this.readRounds(id).map(({ record }) => adapt(record));
    for (const record of records) this.save({ record, dir });
    const job = records.at(-1)?.job;
    if (job !== undefined && !this.copiedJobs.has(job)) {
      this.copiedJobs.add(job);
      this.jobs.save(readJob(dirname(source), job));
    }
  }

  /** A record that the disk refuses is tried again after the next one that it takes, and at the end. */
  save(stored: Stored): void {
    if (this.removed.has(stored.dir)) return;
    const key = runKey(stored.record);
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
    // Nothing can resume from a temporary folder.
    if (!this.root || dir !== join(this.root, record.id)) return;
    const key = runKey(record);
    const marker = join(owedDir(this.root), `${key}@${ownName()}`);
    if (record.delivery === "owed" && !this.marked.has(key)) {
      fs.mkdirSync(owedDir(this.root), PRIVATE_DIR);
      fs.writeFileSync(marker, "", PRIVATE_FILE);
      this.marked.add(key);
    }
    // No fsync: it would cost each run milliseconds, and only matters when the machine itself goes down.
    const options = { ...PRIVATE_FILE, fsync: false };
    writeFileAtomic.sync(join(dir, `record-${record.round}.json`), JSON.stringify(record), options);
    if (record.delivery !== "owed" && this.marked.delete(key)) fs.rmSync(marker, { force: true });
  }

  /** Takes over the runs that an earlier pi still owed. The rename lets only one of two rivals win each. */
  adoptOwed(): Stored[] {
    if (!this.root) return [];
    const folder = owedDir(this.root);
    return this.list(folder).flatMap((marker) => {
      const [, id = "", round = "", owner = ""] = /^(.+)\.(\d+)@(.+)$/.exec(marker) ?? [];
      const stored = isOtherLiveProcess(owner) ? undefined : this.read(id, `record-${round}.json`);
      if (!stored) return [];
      try {
        fs.renameSync(join(folder, marker), join(folder, `${id}.${round}@${ownName()}`));
      } catch (error) {
        // On a read-only disk the result is still owed.
        if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
      }
      this.marked.add(runKey(stored.record));
      return [stored];
    });
  }

  /** The runs with this id that owe nothing. */
  readSettled(id: string): Stored[] {
    return this.readRounds(id).filter(({ record }) => record.delivery !== "owed");
  }

  /** The folder of a run that was asked for, and never got as far as a record. */
  unusedDir(id: string): string | undefined {
    const dir = join(this.root ?? "", slug(id));
    const isUsed = (name: string): boolean => name.startsWith("record-") || isAnswerFile(name);
    return fs.existsSync(dir) && !this.list(dir).some(isUsed) ? dir : undefined;
  }

  markers(): string[] {
    return this.root ? this.list(owedDir(this.root)) : [];
  }

  isHeldElsewhere(id: string): boolean {
    return this.markers().some(
      (marker) => marker.startsWith(`${id}.`) && isOtherLiveProcess(marker.split("@")[1] ?? ""),
    );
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

  /** Frees what is still owed for the next pi that opens the session. */
  close(): void {
    this.catchUp();
    this.cancelExitHook?.();
    this.removeScratch();
    for (const key of this.marked) {
      const marker = join(owedDir(this.root ?? ""), key);
      try {
        fs.renameSync(`${marker}@${ownName()}`, `${marker}@${NOBODY}`);
      } catch {
        // A marker that keeps this process as its owner is free once the process has exited.
      }
    }
  }

  /** A folder that cannot be read is reported, and stops nothing. */
  private list(folder: string): string[] {
    try {
      return namesIn(folder);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      this.problems.add(
        `The folder ${folder} cannot be read (${code}), so results stored there are not delivered.`,
      );
      return [];
    }
  }

  private readRounds(id: string): Stored[] {
    const names = this.root ? this.list(join(this.root, id)) : [];
    return names
      .filter((name) => /^record-\d+\.json$/.test(name))
      .flatMap((name) => this.read(id, name) ?? []);
  }

  private read(id: string, name: string): Stored | undefined {
    const dir = join(this.root ?? "", id);
    const path = join(dir, name);
    if (!fs.existsSync(path)) return undefined;
    let cause = "is damaged";
    try {
      const data = JSON.parse(fs.readFileSync(path, "utf8"));
      if (data.version > RECORD_VERSION) cause = "was written by a newer version of pi-delegate";
      const record = recordSchema.parse(data);
      if (record.id === id) return { record, dir };
    } catch {
      // Reported below.
    }
    this.problems.add(`The record of ${id} ${cause}, and was left alone: ${path}`);
    return undefined;
  }
}
