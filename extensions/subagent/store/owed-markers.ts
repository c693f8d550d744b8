// A marker for each result that a session still owes its parent. Its name says which pi is to give it.

import * as fs from "node:fs";
import { join } from "node:path";
import { owedDir } from "../config/paths.ts";
import { runKey } from "../protocol/result.ts";
import { isOtherLiveProcess, NOBODY, ownName } from "./owner.ts";
import type { RunRecord } from "./record.ts";

export class OwedMarkers {
  private readonly folder: string;
  private readonly marked = new Set<string>();

  constructor(
    root: string,
    private readonly list: (folder: string) => string[],
  ) {
    this.folder = owedDir(root);
  }

  /** Call before the record is written. */
  addIfOwed(record: RunRecord): void {
    const key = runKey(record);
    if (record.delivery !== "owed" || this.marked.has(key)) return;
    fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    fs.writeFileSync(this.pathOf(key), "", { mode: 0o600 });
    this.marked.add(key);
  }

  /** Call after the record is written. */
  removeIfSettled(record: RunRecord): void {
    const key = runKey(record);
    if (record.delivery !== "owed" && this.marked.delete(key))
      fs.rmSync(this.pathOf(key), { force: true });
  }

  /** Takes over what an earlier pi still owed. The rename lets only one of two rivals win each. */
  adopt<Found extends { record: RunRecord }>(
    read: (id: string, round: string) => Found | undefined,
  ): Found[] {
    return this.list(this.folder).flatMap((marker) => {
      const [, id = "", round = "", owner = ""] = /^(.+)\.(\d+)@(.+)$/.exec(marker) ?? [];
      if (isOtherLiveProcess(owner)) return [];
      const stored = read(id, round);
      if (!stored) return [];
      try {
        // Another session has taken its job over.
        if (stored.record.delivery !== "owed") {
          fs.rmSync(join(this.folder, marker));
          return [];
        }
        fs.renameSync(join(this.folder, marker), this.pathOf(`${id}.${round}`));
      } catch (error) {
        // On a read-only disk the result is still owed.
        if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
      }
      this.marked.add(runKey(stored.record));
      return [stored];
    });
  }

  isHeldElsewhere(id: string): boolean {
    return this.list(this.folder).some(
      (marker) => marker.startsWith(`${id}.`) && isOtherLiveProcess(marker.split("@")[1] ?? ""),
    );
  }

  /** Frees what is still owed for the next pi that opens the session. */
  release(): void {
    for (const key of this.marked) {
      try {
        fs.renameSync(this.pathOf(key), this.pathOf(key, NOBODY));
      } catch {
        // A marker that keeps this process as its owner is free once the process has exited.
      }
    }
  }

  private pathOf(key: string, owner = ownName()): string {
    return join(this.folder, `${key}@${owner}`);
  }
}
