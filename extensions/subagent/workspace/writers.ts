// Tells a tree's timeline of the calls that could change its files.

import { existsSync, realpathSync } from "node:fs";
import { relative } from "node:path";
import { isWithin } from "../config/paths.ts";
import { rawName } from "../git/git.ts";
import { Survey } from "../git/spelling.ts";
import type { Act, Timeline } from "./timeline.ts";

/** Follows the calls of one writer: a run, or the parent itself. */
export class Writer {
  private readonly open = new Map<string, Act>();

  constructor(
    private readonly timeline: Timeline,
    private readonly root: string,
  ) {}

  /** `files` are absolute, and unset for a call that could change any, or does not say yet. */
  begin(callId: string, from: number, files?: string[]): void {
    if (this.open.has(callId)) return;
    const act = this.timeline.begin(this, from);
    act.names = this.namesOf(files);
    this.open.set(callId, act);
  }

  end(callId: string, files?: string[]): void {
    const act = this.open.get(callId);
    if (!act) return;
    this.open.delete(callId);
    act.names ??= this.namesOf(files);
    this.timeline.end(act);
  }

  private namesOf(files: string[] | undefined): string[] | undefined {
    // A tool can write a file by another spelling than the one that snapshots have.
    const survey = new Survey(this.root);
    return files?.map((file) => {
      const path = existsSync(file) ? realpathSync.native(file) : file;
      const name = rawName(relative(this.root, path));
      return isWithin(this.root, path) ? survey.spell(name) : name;
    });
  }

  endAll(): void {
    for (const callId of this.open.keys()) this.end(callId);
  }
}

/** The parent is a writer in every tree, also in one that is first looked at during its call. */
export class ParentCalls {
  private readonly writers: Writer[] = [];
  private readonly open = new Map<string, { from: number; files: string[] | undefined }>();

  reportTo(timeline: Timeline, root: string): void {
    const writer = new Writer(timeline, root);
    for (const [callId, { from, files }] of this.open) writer.begin(callId, from, files);
    this.writers.push(writer);
  }

  begin(callId: string, files: string[] | undefined): void {
    const from = Date.now();
    this.open.set(callId, { from, files });
    for (const writer of this.writers) writer.begin(callId, from, files);
  }

  end(callId: string): void {
    this.open.delete(callId);
    for (const writer of this.writers) writer.end(callId);
  }
}
