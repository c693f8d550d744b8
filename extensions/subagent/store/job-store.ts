// The jobs of one pi session. The layout is described in docs/formats.md.

import * as fs from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { namesIn, owedDir } from "../config/paths.ts";
import { slug } from "../text/names.ts";
import { Failure } from "../util/errors.ts";
import { type Job, jobSchema } from "./job.ts";
import { isOtherLiveProcess, ownName } from "./owner.ts";

const MARKER = /^(.+)\.job@(.+)$/;

const jobPath = (runsDir: string, name: string): string =>
  join(runsDir, "jobs", `${slug(name)}.json`);

export function readJob(runsDir: string, name: string): Job {
  const path = jobPath(runsDir, name);
  try {
    return jobSchema.parse(JSON.parse(fs.readFileSync(path, "utf8")));
  } catch (cause) {
    const text = `${path} is missing, damaged or from a newer pi-delegate`;
    throw new Failure("ERR_DELEGATE_STORE", text, { cause });
  }
}

/** A job holds the text of its tasks, so it goes with the last of its runs. */
export function removeJobWithoutRuns(runsDir: string, name: string): void {
  // The file of a cut answer outlasts its run.
  const isGone = (dir: string): boolean =>
    !fs.existsSync(dir) || (namesIn(dir).length > 0 && namesIn(dir).every(isAnswerFile));
  try {
    const { tasks } = readJob(runsDir, name);
    if (tasks.toReversed().every(({ id }) => isGone(join(runsDir, slug(id)))))
      fs.rmSync(jobPath(runsDir, name));
  } catch {
    // What cannot be read is left alone.
  }
}

export const isAnswerFile = (name: string): boolean => name.startsWith("answer-");

export class JobStore {
  /** Those that the disk has not taken. */
  private readonly unsaved = new Map<string, Job>();

  /** `lastingDir` is unset in a session that cannot be resumed. */
  constructor(
    private readonly lastingDir: string | undefined,
    private readonly scratchDir: () => string,
  ) {}

  get(name: string): Job {
    return this.unsaved.get(name) ?? readJob(this.dir, name);
  }

  /** A disk that fails is reported by the job's runs, which cannot be saved either. */
  save(job: Job): void {
    try {
      fs.mkdirSync(join(this.dir, "jobs"), { recursive: true, mode: 0o700 });
      const options = { mode: 0o600, fsync: false };
      writeFileAtomic.sync(jobPath(this.dir, job.name), JSON.stringify(job), options);
      this.unsaved.delete(job.name);
    } catch {
      this.unsaved.set(job.name, job);
    }
  }

  removeIfUnused(name: string): void {
    removeJobWithoutRuns(this.dir, name);
  }

  /** Marks a job that has tasks without a record. Returns the function that takes the mark away. */
  markUnfinished(name: string): () => void {
    const marker = this.markerOf(name);
    if (!this.lastingDir || this.unsaved.has(name)) return () => {};
    try {
      fs.mkdirSync(owedDir(this.lastingDir), { recursive: true, mode: 0o700 });
      fs.writeFileSync(marker, "", { mode: 0o600 });
    } catch {
      // As in `save`.
    }
    return () => {
      if (fs.existsSync(marker)) fs.rmSync(marker);
    };
  }

  /** Calls back for each job that a dead pi left unfinished. The rename lets only one of two rivals win it. */
  adoptUnfinished(markers: string[], finish: (name: string) => void): void {
    for (const marker of markers) {
      const [, name, owner = ""] = MARKER.exec(marker) ?? [];
      if (!name || isOtherLiveProcess(owner)) continue;
      try {
        fs.renameSync(join(owedDir(this.dir), marker), this.markerOf(name));
      } catch {
        continue;
      }
      finish(name);
      fs.rmSync(this.markerOf(name), { force: true });
    }
  }

  /** Tries again to save what the disk has refused. */
  catchUp(): void {
    for (const job of [...this.unsaved.values()]) this.save(job);
  }

  private get dir(): string {
    return this.lastingDir ?? this.scratchDir();
  }

  private markerOf(name: string): string {
    return join(owedDir(this.lastingDir ?? ""), `${name}.job@${ownName()}`);
  }
}
