// Who changed what in the user's own tree. A file is put down to a writer if, each time that it
// changed, that writer and no other had a call under way that could have done it.

import { onDisk } from "../git/git.ts";
import { foldersAbove } from "../git/repository.ts";
import type { ShadowRepository, Tree } from "../git/shadow-repository.ts";
import { type Snapshot, Snapshotter } from "../git/snapshot.ts";
import { Survey, statsOf } from "../git/spelling.ts";
import { MB } from "../text/format.ts";
import { Mutex } from "../util/mutex.ts";

/** Larger files are not followed: each version would have to be stored. */
const MAX_FILE_BYTES = 20 * MB;

/** The kernel stamps files from a clock that can be this far behind. */
const CLOCK_TICK_MS = 10;

/** One call that could change files. */
export interface Act {
  writer: object;
  from: number;
  to?: number;
  /** When the tree had next been looked at. Until then, a later change can hide this one's. */
  seenAt?: number;
  /** The files that it changed, where that is known. */
  names?: string[];
}

/** When a file changed. That is one moment, except for a file that is gone. */
interface Span {
  from: number;
  to: number;
}

export type Blame = "own" | "contested" | "foreign";

export class Timeline {
  private readonly snapshots: Snapshotter;
  private readonly looks = new Mutex();
  private readonly watchers = new Set<object>();
  private acts: Act[] = [];
  /** For each file, the times at which it was seen to have changed. */
  private readonly changedAt = new Map<string, Span[]>();
  private latest: { tree: Tree; at: number } | undefined;
  private nextLook: Promise<Snapshot> | undefined;

  constructor(
    private readonly shadow: ShadowRepository,
    private readonly root: string,
  ) {
    this.snapshots = new Snapshotter(shadow, root, MAX_FILE_BYTES);
  }

  watch(writer: object): void {
    this.watchers.add(writer);
  }

  unwatch(writer: object): void {
    this.watchers.delete(writer);
    if (this.watchers.size === 0) this.forgetPast();
  }

  begin(writer: object, from: number): Act {
    const act = { writer, from };
    this.acts.push(act);
    return act;
  }

  end(act: Act): void {
    // The clock has whole milliseconds, and file times have less.
    act.to = Date.now() + 1;
    if (this.watchers.size === 0) {
      this.forgetPast();
      return;
    }
    // A look that fails is made up for by the last one, which reports it.
    this.look().then(
      () => {
        act.seenAt = Date.now();
      },
      () => {},
    );
  }

  /** Those who ask while a look waits for its turn share it. */
  look(signal?: AbortSignal): Promise<Snapshot> {
    this.nextLook ??= this.looks.run(async () => {
      this.nextLook = undefined;
      const at = Date.now();
      const snapshot = await this.snapshots.take(signal);

      const { latest = { tree: snapshot.tree, at } } = this;
      const survey = new Survey(this.root);
      for (const { name } of await this.shadow.compare(latest.tree, snapshot.tree)) {
        this.changedAt.set(name, [
          ...(this.changedAt.get(name) ?? []),
          this.timeOf(name, latest.at, survey),
        ]);
      }
      this.latest = { tree: snapshot.tree, at };
      return snapshot;
    });
    return this.nextLook;
  }

  /** Resolves when no look is under way. */
  rest(): Promise<void> {
    return this.looks.run(async () => {});
  }

  /** How many changes of each file have been seen, for `blame` to start from. */
  mark(): Map<string, number> {
    return new Map([...this.changedAt].map(([name, times]) => [name, times.length]));
  }

  blame(name: string, writer: object, mark: Map<string, number>): Blame {
    const times = this.changedAt.get(name)?.slice(mark.get(name) ?? 0) ?? [];
    const verdicts = new Set(times.map((time) => this.blameAt(time, name, writer)));
    const named = this.acts.some((act) => act.writer === writer && act.names?.includes(name));
    if (!named && !verdicts.has("own") && !verdicts.has("contested")) return "foreign";
    return verdicts.has("foreign") || verdicts.has("contested") ? "contested" : "own";
  }

  /** A call that is still under way may yet overlap the next run. */
  private forgetPast(): void {
    this.acts = this.acts.filter(({ to }) => to === undefined);
    this.changedAt.clear();
    this.latest = undefined;
  }

  private blameAt(time: Span, name: string, writer: object): Blame {
    const able = this.acts.filter(
      ({ from, names }) => from <= time.to + CLOCK_TICK_MS && (names?.includes(name) ?? true),
    );
    const isOpenAt = (end: number | undefined): boolean => end === undefined || time.from <= end;
    const own = able.filter(
      (act) => act.writer === writer && isOpenAt(act.to) && (act.names || act.from <= time.to),
    );
    const rivals = able.filter((act) => act.writer !== writer && isOpenAt(act.seenAt));

    if (own.length === 0) return "foreign";
    // A call that is known to have written this file explains the change better than any command.
    const [isOwnKnown, isRivalKnown] = [own, rivals].map((acts) => acts.some(({ names }) => names));
    if (isOwnKnown !== isRivalKnown) return isOwnKnown ? "own" : "foreign";
    return rivals.length > 0 ? "contested" : "own";
  }

  /**
   * A file that is gone went after the last look, and no later than its folder last changed. So did
   * one that came with a folder that was renamed, which leaves the file's own time as it was.
   */
  private timeOf(name: string, lastLook: number, survey: Survey): Span {
    const changedAt = (entry: string): number | undefined =>
      survey.spell(entry) === entry ? statsOf(onDisk(this.root, entry))?.ctimeMs : undefined;
    const isRecent = (time: number): boolean => time >= lastLook - CLOCK_TICK_MS;

    const own = changedAt(name);
    if (own !== undefined && isRecent(own)) return { from: own, to: own };

    const folders = [...foldersAbove(name).reverse(), ""].flatMap((one) => changedAt(one) ?? []);
    const moved = folders.find(isRecent);
    if (moved === undefined && own !== undefined) return { from: own, to: own };
    return { from: lastLook, to: moved ?? folders[0] ?? Date.now() };
  }
}
