// The files of a project's jobs. The layout is described in docs/formats.md.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { devNull } from "node:os";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { z } from "zod";
import { unfinishedDir } from "../config/paths.ts";
import { Failure } from "../util/errors.ts";
import { type JobProgress, progressSchema, type StoredJob, storedJobSchema } from "./job.ts";
import { type JobTurn, latestTurn, takeTurn } from "./job-turns.ts";
import { isGone, isOtherLiveProcess, NOBODY, ownName } from "./owner.ts";

export const JOB_ID = /^job-(\d+)$/;
const JOB_FILE = "job.json";
const PROGRESS_FILE = "progress.json";
/** Holds the latest job's number, so that the id of a deleted job never means another. */
const COUNTER_FILE = "latest";

const PRIVATE_DIR = { recursive: true, mode: 0o700 };

const numberOf = (id: string): number => Number(JOB_ID.exec(id)?.[1] ?? 0);

export class JobStore {
  /** The text of each file that the disk has not taken, by its path. */
  private readonly unsaved = new Map<string, string>();
  /** The folder of each job that this session began. */
  private readonly own = new Map<string, string>();
  private latestNumber = 0;

  constructor(
    /** The project's jobs. A child that delegates sees none of them. */
    private readonly projectDir: string | undefined,
    /** Where new jobs go. It differs from the project's folder if the session does not last. */
    private readonly dirForNew: () => string,
    /** The names in a folder. One that cannot be read is reported, and has none. */
    private readonly list: (folder: string) => string[],
  ) {}

  /** Makes the folder of a new job. Its name is the job's id. */
  allot(): string {
    const counted = this.projectDir && this.textOf(join(this.projectDir, COUNTER_FILE));
    this.latestNumber = Math.max(this.latestNumber, Number(counted) || 0) + 1;
    const id = `job-${this.latestNumber}`;

    let dir = join(devNull, id);
    try {
      dir = join(this.dirForNew(), id);
      if (fs.mkdirSync(dir, PRIVATE_DIR) === undefined) return this.allot();
    } catch {
      // The job lives in memory. Its runs report the disk, as they cannot be saved either.
    }
    this.write(join(dirname(dir), COUNTER_FILE), String(this.latestNumber));
    this.own.set(id, dir);
    return dir;
  }

  /** Undefined if there is no such job. */
  dirOf(id: string): string | undefined {
    const stored = this.projectDir && JOB_ID.test(id) ? join(this.projectDir, id) : undefined;
    const dir = this.own.get(id) ?? stored;
    return dir && this.holdsJob(dir) ? dir : undefined;
  }

  /** Newest first. */
  ids(): string[] {
    const stored = this.projectDir ? this.list(this.projectDir) : [];
    return [...new Set([...this.own.keys(), ...stored])]
      .filter((id) => JOB_ID.test(id))
      .sort((a, b) => numberOf(b) - numberOf(a));
  }

  holdsJob(dir: string): boolean {
    return this.unsaved.has(join(dir, JOB_FILE)) || fs.existsSync(join(dir, JOB_FILE));
  }

  /** A single run has its call in its own folder, in the same form. */
  read(dir: string): StoredJob {
    return this.parse(join(dir, JOB_FILE), storedJobSchema);
  }

  save(dir: string, job: StoredJob): void {
    this.write(join(dir, JOB_FILE), JSON.stringify(job));
  }

  readProgress(dir: string): JobProgress {
    return this.parse(join(dir, PROGRESS_FILE), progressSchema);
  }

  saveProgress(dir: string, progress: JobProgress): void {
    this.write(join(dir, PROGRESS_FILE), JSON.stringify(progress));
  }

  /** The job that this job file began most recently. */
  idOfFile(file: string): string | undefined {
    const folders = [this.dirForNew(), this.projectDir ?? []].flat();
    return folders.map((dir) => this.textOf(entryOfFile(dir, file))).find(Boolean);
  }

  /** Only one pi at a time turns a file into a job. Undefined if another is at it. */
  aloneWithFile<Result>(file: string, start: () => Result): Result | undefined {
    const dir = `${entryOfFile(this.dirForNew(), file)}-turns`;
    try {
      fs.mkdirSync(dir, PRIVATE_DIR);
    } catch {
      // On a disk that takes nothing, no other pi can store the job either.
      return start();
    }
    const { number, owner } = latestTurn(dir);
    const turn = isOtherLiveProcess(owner) ? undefined : takeTurn(dir, number, ownName());
    if (turn === undefined) return undefined;
    try {
      return start();
    } finally {
      takeTurn(dir, turn, NOBODY);
    }
  }

  noteFile(dir: string, file: string): void {
    this.write(entryOfFile(dirname(dir), file), basename(dir));
  }

  /** Oldest first. */
  unfinished(): string[] {
    const marked = this.projectDir ? this.list(unfinishedDir(this.projectDir)) : [];
    return marked.sort((a, b) => numberOf(a) - numberOf(b));
  }

  /** A pi that died while the job had no marker had nothing running, so the job is free at once. */
  turnOf(dir: string): JobTurn {
    const turn = latestTurn(dir);
    const isFree = !fs.existsSync(markerOf(dir)) && isGone(turn.owner);
    return isFree ? { ...turn, owner: NOBODY } : turn;
  }

  markUnfinished(dir: string): void {
    this.write(markerOf(dir), "");
  }

  markFinished(dir: string): void {
    this.unsaved.delete(markerOf(dir));
    try {
      fs.rmSync(markerOf(dir));
    } catch {
      // It had no marker, or the next session names it once more.
    }
  }

  remove(dir: string): void {
    this.markFinished(dir);
    for (const path of this.unsaved.keys()) if (dirname(path) === dir) this.unsaved.delete(path);
    fs.rmSync(dir, { recursive: true, force: true });
  }

  /** Tries again to save what the disk has refused. */
  catchUp(): void {
    for (const [path, text] of [...this.unsaved]) this.write(path, text);
  }

  private write(path: string, text: string): void {
    try {
      fs.mkdirSync(dirname(path), PRIVATE_DIR);
      writeFileAtomic.sync(path, text, { mode: 0o600, fsync: false });
      this.unsaved.delete(path);
    } catch {
      this.unsaved.set(path, text);
    }
  }

  private textOf(path: string): string | undefined {
    try {
      return this.unsaved.get(path) ?? fs.readFileSync(path, "utf8");
    } catch {
      return undefined;
    }
  }

  private parse<Value>(path: string, schema: z.ZodType<Value>): Value {
    try {
      return schema.parse(JSON.parse(this.textOf(path) ?? ""));
    } catch (cause) {
      const text = `${path} is missing, damaged or from a newer pi-delegate`;
      throw new Failure("ERR_DELEGATE_STORE", text, { cause });
    }
  }
}

const markerOf = (dir: string): string => join(unfinishedDir(dirname(dir)), basename(dir));

function entryOfFile(jobsDir: string, file: string): string {
  return join(jobsDir, "files", createHash("sha256").update(file).digest("hex").slice(0, 16));
}
