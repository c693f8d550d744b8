// The records and transcripts of one pi session's runs. The layout is described in docs/formats.md.

import * as fs from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isLive } from "../protocol/result.ts";
import { messageOf } from "../text/format.ts";
import { JobStore } from "./job-store.ts";
import { OwedMarkers } from "./owed-markers.ts";
import { isOtherLiveProcess, ownName } from "./owner.ts";
import type { RunRecord } from "./record.ts";
import { readRecord, writeRecord } from "./record-file.ts";
import { RunFolders } from "./run-folders.ts";
import { Transcript, transcriptPath } from "./transcript.ts";

export interface Stored {
  record: RunRecord;
  dir: string;
}

export class Store extends RunFolders {
  /** Why a record could not be opened, by the folder of its run, as of its latest reading. */
  readonly damage = new Map<string, string>();
  readonly jobs: JobStore;
  private readonly markers: OwedMarkers | undefined;
  private readonly unsaved = new Map<string, Stored>();
  /** By run folder. Those that the disk has not caught up with must outlast their round. */
  private readonly transcripts = new Map<string, Transcript>();
  constructor(root: string | undefined, projectJobs: string | undefined) {
    super(root);
    this.markers = root ? new OwedMarkers(root, (folder) => this.list(folder)) : undefined;
    this.jobs = new JobStore(
      projectJobs,
      () => (root && projectJobs) || join(this.dir, "jobs"),
      (folder) => this.list(folder),
    );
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

  override remove(dir: string): void {
    for (const [key, stored] of this.unsaved) if (stored.dir === dir) this.unsaved.delete(key);
    this.transcripts.delete(dir);
    super.remove(dir);
  }

  override close(): void {
    this.catchUp();
    super.close();
    this.markers?.release();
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
