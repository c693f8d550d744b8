// The ids of one session's runs, and the folder that each stands for.

import { basename, dirname } from "node:path";
import type { Note } from "../protocol/notes.ts";
import type { Store } from "../store/store.ts";
import { slug } from "../text/names.ts";
import { diskWarning } from "./run.ts";

export interface RunPlace {
  id: string;
  dir: string;
  warnings: Note[];
}

function partsOf(id: string): { stem: string; number: number } {
  const [, stem = id, number = 0] = /^(.*)-(\d+)$/.exec(id) ?? [];
  return { stem, number: Number(number) };
}

export class RunIds {
  /** The highest number of each role. Case does not count, as it may not on the disk. */
  private readonly counters = new Map<string, number>();
  private readonly taken = new Set<string>();
  private readonly byDir = new Map<string, string>();

  constructor(
    private readonly store: Store,
    stored: Map<string, string>,
    mentioned: string[],
  ) {
    for (const [id, dir] of stored) this.take(id, dir);
    for (const id of mentioned) this.take(id);
  }

  of(dir: string): string | undefined {
    return this.byDir.get(dir);
  }

  /** Picks the next id for a role, and makes its folder. The runs of a job all lie in one `home`. */
  allot(role: string, home?: string): RunPlace {
    const name = this.next(slug(role));
    try {
      const dir = this.store.claim(name, home);
      return dir ? this.placeOf(dir) : this.allot(role, home);
    } catch (error) {
      const dir = this.store.claimInScratch(name);
      return { id: this.take(name, dir), dir, warnings: [diskWarning(error)] };
    }
  }

  /** Makes the folder for an id that was promised earlier, unless another run has got it since. */
  reclaim(id: string): RunPlace {
    const dir = this.store.claim(slug(id));
    return dir ? this.placeOf(dir) : this.allot(partsOf(id).stem);
  }

  /** Gives ids to the runs of a job. Each keeps the name of its folder, unless that is taken here. */
  placesOf(dirs: string[]): RunPlace[] {
    for (const dir of dirs) this.count(basename(dir));
    return dirs.map((dir) => this.placeOf(dir));
  }

  private placeOf(dir: string): RunPlace {
    return { id: this.of(dir) ?? this.take(this.idFor(dir), dir), dir, warnings: [] };
  }

  private idFor(dir: string): string {
    let id = basename(dir);
    if (dirname(dir) === this.store.dir) return id;
    while (this.taken.has(id.toLowerCase()) || !this.store.borrow(dir, id))
      id = this.next(partsOf(id).stem);
    return id;
  }

  private next(stem: string): string {
    const id = `${stem}-${(this.counters.get(stem.toLowerCase()) ?? 0) + 1}`;
    this.count(id);
    return id;
  }

  private count(id: string): void {
    const { stem, number } = partsOf(id.toLowerCase());
    this.counters.set(stem, Math.max(number, this.counters.get(stem) ?? 0));
  }

  private take(id: string, dir?: string): string {
    this.count(id);
    this.taken.add(id.toLowerCase());
    if (dir) this.byDir.set(dir, id);
    return id;
  }
}
