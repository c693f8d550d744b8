// The one place where a run waits. Each call has a lane, and all lanes share the session's slots.

type Work = () => Promise<void>;

export interface Lane {
  readonly width: number;
  readonly waiting: Work[];
  running: number;
}

export class Queue {
  /** The lanes with waiting work, oldest first. */
  private readonly lanes = new Set<Lane>();
  private slots = 1;
  private running = 0;

  /** A lane for one call. The number of slots is a setting, so the latest call says what it is. */
  openLane(width: number, slots: number): Lane {
    this.slots = slots;
    return { width, waiting: [], running: 0 };
  }

  /** The work must not reject. */
  add(lane: Lane, work: Work): void {
    lane.waiting.push(work);
    this.lanes.add(lane);
    // Not at once, so that whoever adds the work can finish setting it up.
    queueMicrotask(() => this.fillSlots());
  }

  private fillSlots(): void {
    for (const lane of this.lanes) {
      while (this.running < this.slots && lane.running < lane.width) {
        const work = lane.waiting.shift();
        if (!work) break;
        void this.occupySlot(lane, work);
      }
      if (lane.waiting.length === 0) this.lanes.delete(lane);
    }
  }

  private async occupySlot(lane: Lane, work: Work): Promise<void> {
    this.running++;
    lane.running++;
    try {
      await work();
    } finally {
      this.running--;
      lane.running--;
      this.fillSlots();
    }
  }
}
