// The folders of one pi session's runs: where each lies, and what stands in when the disk fails.

import * as fs from "node:fs";
import { devNull, tmpdir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { onExit } from "signal-exit";
import { allRunsDir, namesIn } from "../config/paths.ts";

const PRIVATE_DIR = { recursive: true, mode: 0o700 };
const PRIVATE_FILE = { mode: 0o600 };

const isAnswerFile = (name: string): boolean => name.startsWith("answer-");

export class RunFolders {
  /** What could not be opened. It is reported, and never changed. */
  readonly problems = new Set<string>();
  /** The folders of runs that were deleted. Their records live on in memory, and can still change. */
  protected readonly removed = new Set<string>();
  private scratch: string | undefined;
  private cancelExitHook: (() => void) | undefined;
  /** The runs of jobs that other sessions began: the folder of each, by its id in this session. */
  private readonly borrowed = new Map<string, string>();
  private readonly removeScratch = (): void => {
    if (this.scratch) fs.rmSync(this.scratch, { recursive: true, force: true });
  };

  /** Without a root, files go to a temporary folder that lasts as long as the session. */
  constructor(protected readonly root: string | undefined) {}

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

  protected dirOf(id: string): string {
    return this.borrowed.get(id) ?? join(this.root ?? "", id);
  }

  /** Whether a later pi can find the run in this folder. */
  outlastsSession(dir: string): boolean {
    return dirname(dir) === this.root || dirname(dirname(dir)) === allRunsDir();
  }

  /** A file that the parent was pointed to for a long answer stays. */
  remove(dir: string): void {
    this.removed.add(dir);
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
    this.cancelExitHook?.();
    this.removeScratch();
  }

  /** A folder that cannot be read is reported, and stops nothing. */
  protected list(folder: string): string[] {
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
}
